"""What to replay, from files, folders and manifests, and what is expected of each."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from functools import lru_cache, partial
from pathlib import Path

from edge_intox.audio.recording import is_recording
from edge_intox.errors import AudioError, ManifestError
from edge_intox.events import State, Summary
from edge_intox.files.manifest import Row, path_in, read_rows, time_in

MANIFEST_SUFFIXES = (".csv", ".tsv")
# What people and computers keep beside recordings. These are passed over without a word.
OTHER_SUFFIXES = {
    *MANIFEST_SUFFIXES,
    *(".txt", ".md", ".json", ".jsonl", ".xml", ".html", ".yaml", ".log", ".pdf", ".profile"),
    *(".jpg", ".jpeg", ".png", ".gpx", ".nmea", ".srt"),
}
MAC_PREFIXES = ("._", ".DS_Store")

OnSkipped = Callable[[Path, str], None]  # what in a folder was left out, and why


@dataclass(frozen=True)
class Case:
    file: str
    driver: str | None = None
    expected: tuple[State, ...] = ()  # any one of them
    time: datetime | None = None  # when it began

    @property
    def name(self) -> str:
        """A file's name need not be valid text."""
        return self.file.encode(errors="surrogateescape").decode(errors="replace")

    def shortfall(self, summary: Summary) -> str | None:
        """A false alarm is a failure even if it has cleared by the end."""
        wanted = f"expected {' or '.join(self.expected)}"
        if self.expected and summary.state not in self.expected:
            return f"{wanted}, and it ended as {summary.state}"
        if self.expected and summary.alarms and State.ALARM not in self.expected:
            return f"{wanted}, and it alarmed on the way"
        return None


@lru_cache  # a long manifest has few different ones
def states_in(text: str) -> tuple[State, ...]:
    names = [name for name in re.split(r"[\s,;|/]+", text.lower()) if name not in ("", "or")]
    if (text and not names) or not set(names) <= set(State):
        raise ValueError(f'"{text}" is not a state. Give one or more of {", ".join(State)}.')
    return tuple(map(State, names))


def gather(
    arguments: Iterable[str],
    driver: str | None,
    expected: tuple[State, ...],
    on_skipped: OnSkipped,
    *,
    in_time: bool = False,
) -> list[Case]:
    """`driver` and `expected` hold wherever a manifest does not say otherwise.

    `in_time` sorts them by their times: a manifest's, or else when each file was last changed.
    """
    given = (Case(argument, driver, expected) for argument in arguments)
    cases = [case for each in given for case in _cases_in(each, on_skipped, in_time)]
    cases = [replace(case, time=case.time or _changed_at(case.file)) for case in cases]
    if not in_time:
        return cases
    times = [case.time or datetime.now() for case in cases]  # a pipe is heard now
    ordered = sorted(zip(times, cases, strict=True), key=lambda pair: pair[0].timestamp())
    return [replace(case, time=time) for time, case in ordered]


def _changed_at(file: str) -> datetime | None:
    """A missing file gets its error when it is replayed."""
    is_file = file != "-" and os.path.isfile(file)  # noqa: PTH113 (never raises)
    return datetime.fromtimestamp(Path(file).stat().st_mtime) if is_file else None


def _cases_in(given: Case, on_skipped: OnSkipped, in_time: bool) -> list[Case]:
    path = Path(given.file)
    if given.file != "-" and os.path.isdir(given.file):  # noqa: PTH112 (never raises)
        if not (files := sorted(_recordings_under(path, on_skipped))):
            raise AudioError(f'there are no recordings in "{path}". Check the folder.')
        return [replace(given, file=str(file)) for file in files]
    if path.suffix.lower() not in MANIFEST_SUFFIXES:
        return [given]
    listed = partial(_listed, path.parent, given, in_time)
    if not (cases := list(read_rows(path, ["path"], listed))):
        raise ManifestError(f'"{path}" lists no recordings. Add a row for each.')
    return cases


def _recordings_under(folder: Path, on_skipped: OnSkipped) -> Iterator[Path]:
    for entry in sorted(folder.iterdir()):
        is_folder = os.path.isdir(entry)  # noqa: PTH112 (never raises)
        is_other = entry.suffix.lower() in OTHER_SUFFIXES and not is_folder
        if is_other or entry.name.startswith(MAC_PREFIXES):
            continue
        if entry.name.startswith("."):
            on_skipped(entry, "it is hidden. To replay it, give its own path")
        elif is_folder and entry.is_symlink():  # it could lead in a circle
            on_skipped(entry, "it is a link to a folder. To replay that, give its own path")
        elif is_folder:
            yield from _recordings_under(entry, on_skipped)
        elif is_recording(entry):
            yield entry
        else:
            on_skipped(entry, "no audio was found in it")


def _listed(folder: Path, manifest: Case, in_time: bool, row: Row) -> Case:
    # Or a misspelt column would make a test that cannot fail.
    only_dates = "time" in row and row.keys() <= {"path", "driver", "time"}
    if not ("expect" in row or manifest.expected or in_time or only_dates):
        raise ValueError('there is no column "expect". Add it, or keep only path, driver and time.')
    return Case(
        str(path_in(folder, row["path"])),
        row.get("driver") or manifest.driver,
        states_in(row.get("expect", "")) or manifest.expected,
        _time(row.get("time", ""), is_needed=in_time),
    )


def _time(text: str, *, is_needed: bool) -> datetime | None:
    """Unless it orders the recordings, a column of that name may be the user's own."""
    try:
        return time_in(text)
    except ValueError:
        if is_needed:
            raise
        return None
