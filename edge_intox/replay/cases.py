"""What to replay, from files, folders and manifests, and what is expected of each."""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from edge_intox.errors import AudioError, ManifestError
from edge_intox.events import State, Summary
from edge_intox.files.manifest import Row, path_beside, read_rows

MANIFEST_SUFFIXES = (".csv", ".tsv")
# Those of the second line cannot be read. In a folder they must be reported, not passed over.
AUDIO_SUFFIXES = (
    *(".wav", ".w64", ".rf64", ".flac", ".ogg", ".oga", ".opus", ".mp3", ".aif", ".aiff", ".caf"),
    *(".m4a", ".aac", ".amr", ".wma", ".3gp", ".webm", ".mp4"),
)


@dataclass(frozen=True)
class Case:
    file: str
    driver: str | None = None
    expected: tuple[State, ...] = ()  # any one of them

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


def states_in(text: str) -> tuple[State, ...]:
    names = [name for name in re.split(r"[\s,;|/]+", text.lower()) if name not in ("", "or")]
    if (text and not names) or not set(names) <= set(State):
        raise ValueError(f'"{text}" is not a state. Give one or more of {", ".join(State)}.')
    return tuple(map(State, names))


def gather(arguments: Iterable[str], driver: str | None, expected: tuple[State, ...]) -> list[Case]:
    """`driver` and `expected` hold wherever a manifest does not say otherwise."""
    given = (Case(argument, driver, expected) for argument in arguments)
    return [case for each in given for case in _cases_in(each)]


def _cases_in(given: Case) -> list[Case]:
    path = Path(given.file)
    if given.file != "-" and os.path.isdir(given.file):  # noqa: PTH112 (never raises)
        if not (files := sorted(_recordings_under(path))):
            raise AudioError(f'there are no recordings in "{path}". Give WAV, FLAC, Ogg or MP3.')
        return [replace(given, file=str(file)) for file in files]
    if path.suffix.lower() not in MANIFEST_SUFFIXES:
        return [given]
    # Or a misspelt column would make a test that cannot fail.
    required = ["path"] if given.expected else ["path", "expect"]
    if not (cases := list(read_rows(path, required, partial(_listed, given)))):
        raise ManifestError(f'"{path}" lists no recordings. Add a row for each.')
    return cases


def _recordings_under(folder: Path) -> Iterator[Path]:
    for entry in folder.iterdir():
        if entry.name.startswith("."):  # such as the ._trip.wav that a Mac leaves on a card
            continue
        if entry.is_dir() and not entry.is_symlink():
            yield from _recordings_under(entry)
        elif entry.suffix.lower() in AUDIO_SUFFIXES:
            yield entry


def _listed(manifest: Case, row: Row) -> Case:
    return Case(
        str(path_beside(Path(manifest.file), row["path"])),
        row.get("driver") or manifest.driver,
        states_in(row.get("expect", "")) or manifest.expected,
    )
