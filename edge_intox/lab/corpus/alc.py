"""The Alcohol Language Corpus, in any of the three layouts in which it is distributed."""

import csv
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import msgspec

from edge_intox.errors import CorpusError
from edge_intox.lab.corpus.sessions import LIMIT_PERMILLE, Occasion, Recording

# Speaker, session (whose first two digits are the block), prompt, channel and take.
STEM = re.compile(r"(\d{3})(\d{4})(\d{3})_([hm])_(\d\d)", re.IGNORECASE)
CHANNELS = {"headset": "h", "car": "m"}
DRINKING_BLOCKS = {"10", "11", "30"}
CONTROL_BLOCKS = {"50", "60"}
# Sober prompts that have no counterpart after drinking, so that enrolling on them spoils no test.
ENROLLMENT_PROMPTS = {
    *(2, 3, 4, 5, 6, 7, 9, 11, 16, 17, 18, 21, 22, 25, 27, 28),
    *(33, 35, 37, 39, 40, 43, 44, 45, 47, 52, 53, 54, 56, 57, 58),
}
SPOILED_TAKES = {"false", "false 2nd", "spont"}
CHALLENGE_SPLITS = {"train.tbl": "train", "d1.tbl": "dev", "test.tbl": "test"}


class _Label(msgspec.Struct):
    name: str
    value: str | float | None


class _Item(msgspec.Struct):
    labels: list[_Label] = []
    start: float = msgspec.field(default=0, name="sampleStart")
    duration: float = msgspec.field(default=0, name="sampleDur")


class _Level(msgspec.Struct):
    name: str = ""
    items: list[_Item] = []


class _Annotation(msgspec.Struct):
    levels: list[_Level] = []


def is_alc(files: Sequence[Path]) -> bool:
    return any(STEM.fullmatch(file.stem) and file.suffix.lower() == ".wav" for file in files)


def read_alc(files: Sequence[Path], channel: str) -> Iterator[Recording]:
    """The layouts differ only in their folders, and a file's name says all that those do."""
    named = {file.name.lower(): file for file in files}
    recordings = [
        (match, file)
        for name, file in named.items()
        if name.endswith(".wav") and (match := STEM.fullmatch(name.removesuffix(".wav")))
        if match[4] == CHANNELS[channel]
    ]
    if not recordings:
        raise CorpusError(f"this copy of ALC has no {channel} recordings. Try another --channel.")

    facts = _session_table(named.get("sessext.tbl"))
    for match, _ in recordings:
        if "bak" not in facts.setdefault(match[2], {}):
            facts[match[2]] |= _annotation(_beside(match, "_annot.json", named))
    splits = _challenge_splits(named)
    valid = _valid_takes([match for match, _ in recordings], named)

    for match, file in recordings:
        speaker, session, prompt = match[1], match[2], int(match[3])
        if match[0] not in valid:
            continue
        drank, control = session[:2] in DRINKING_BLOCKS, session[:2] in CONTROL_BLOCKS
        unpaired = not drank and not control and prompt in ENROLLMENT_PROMPTS
        yield Recording(
            Occasion(
                f"alc{speaker}",
                session,
                # The challenge left some speakers out. They may train, but not test.
                splits.get(speaker, "train" if splits else ""),
                intoxicated=drank and _permille(session, facts[session]) > LIMIT_PERMILLE,
                enrolls=unpaired,
                drank=drank,
                control=control,
                sex=facts[session].get("sex", "").lower()[:1],
                unpaired=unpaired,
            ),
            file,
            _beside(match, "_annot.json", named) or _beside(match, ".par", named) or "",
        )


def _permille(session: str, facts: dict[str, str]) -> float:
    try:
        # The files give a fraction. Rounding keeps a level of exactly 0.5 on the limit.
        return round(float(facts.get("bak", "")) * 1000, 6)
    except ValueError as error:
        raise CorpusError(
            f"ALC session {session} has no blood alcohol level. "
            "Include its _annot.json files, or TABLE/SESSEXT.TBL."
        ) from error


def _beside(match: re.Match[str], ending: str, named: dict[str, Path]) -> Path | None:
    """Only the headset channel may have been annotated."""
    return named.get(match[0] + ending) or named.get(match[0].replace("_m_", "_h_") + ending)


def aligned_phones(file: Path) -> list[tuple[str, int, int]]:
    """Return each phone's SAMPA label, first sample and end. Pauses and noises are in <>."""
    if file.suffix.lower() == ".par":
        rows = re.findall(r"^MAU:\s+(\d+)\s+(\d+)\s+\S+\s+(\S+)", _text(file), re.MULTILINE)
    else:
        items = [
            item for level in _levels(file) if level.name == "phonetic" for item in level.items
        ]
        rows = [(item.start, item.duration, item.labels[0].value) for item in items if item.labels]
    # Both formats count one sample less than a segment has.
    return [(str(label), int(start), int(start) + int(length) + 1) for start, length, label in rows]


def _annotation(file: Path | None) -> dict[str, str]:
    levels = _levels(file) if file else []
    labels = [label for level in levels[:1] for item in level.items[:1] for label in item.labels]
    return {label.name: str(label.value) for label in labels if label.value not in (None, "null")}


def _levels(file: Path) -> list[_Level]:
    try:
        return msgspec.json.decode(file.read_bytes(), type=_Annotation).levels
    except msgspec.DecodeError as error:
        raise CorpusError(f'cannot read "{file}": {error}. Copy it again.') from error


def _valid_takes(takes: Sequence[re.Match[str]], named: dict[str, Path]) -> set[str]:
    """Only a .par file says that a take is spoiled, and not every copy of ALC has those.

    But each prompt has one valid take: the one in the challenge's tables, or else the last.
    """
    tables = "".join(_text(named.get(name)) for name in CHALLENGE_SPLITS)
    in_challenge = {match.group(1, 2, 3, 5) for match in STEM.finditer(tables)}
    unspoiled = [take for take in takes if not _spoiled(_beside(take, ".par", named))]
    unspoiled.sort(key=lambda take: (take.group(1, 2, 3, 5) in in_challenge, take[5]))
    best = {take.group(1, 2, 3): take[0] for take in unspoiled}
    return {*best.values(), *(take[0] for take in unspoiled if _beside(take, ".par", named))}


def _spoiled(file: Path | None) -> bool:
    header = re.search(r"^ACO:(.*)$", _text(file), re.MULTILINE)
    return header is not None and header[1].strip().lower() in SPOILED_TAKES


def _session_table(file: Path | None) -> dict[str, dict[str, str]]:
    rows = csv.DictReader(_text(file).lower().splitlines(), delimiter="\t", restval="")
    return {
        row.get("ses", "").strip()[-4:]: {k: v for k, v in row.items() if v not in ("", "null")}
        for row in rows
    }


def _challenge_splits(named: dict[str, Path]) -> dict[str, str]:
    return {
        match[1]: split
        for name, split in CHALLENGE_SPLITS.items()
        for match in STEM.finditer(_text(named.get(name)))
    }


def _text(file: Path | None) -> str:
    """Only ASCII fields are read, and Latin-1 passes over any other bytes."""
    return file.read_text("latin-1") if file else ""
