"""What every corpus comes down to."""

import zlib
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from edge_intox.audio import Samples
from edge_intox.audio.recording import load_recording
from edge_intox.errors import CorpusError

SPLITS = ("train", "dev", "test")
# The limit of the 2011 challenge. A level exactly on it is not intoxicated.
LIMIT_PERMILLE = 0.5


@dataclass(frozen=True)
class Occasion:
    """Who spoke, when, and in what state."""

    speaker: str
    name: str
    split: str = ""
    intoxicated: bool | None = None  # None: unlabelled, and taken to be sober
    enrolls: bool = True  # False after any drinking, and for prompts that are kept for testing
    control: bool = False  # a sober session recorded to measure false alarms on another day
    sex: str = ""
    style: str = ""
    unpaired: bool = False  # sober prompts that have no counterpart after drinking


# What is said in a recording: a transcript, or one of ALC's files of aligned phones.
Words = str | Path


class Recording(NamedTuple):
    occasion: Occasion
    path: Path
    words: Words = ""


@dataclass(frozen=True)
class Session:
    """The recordings of one occasion."""

    occasion: Occasion
    paths: tuple[Path, ...]
    words: Mapping[Path, Words] = field(default_factory=dict, repr=False, compare=False)

    def utterances(self) -> list[Samples]:
        return [load_recording(path) for path in self.paths]


def into_sessions(recordings: Iterable[Recording]) -> list[Session]:
    """Group recordings, and give a split to each speaker who has none."""
    paths: dict[Occasion, list[Path]] = defaultdict(list)
    words: dict[Path, Words] = {}
    for occasion, path, said in recordings:
        paths[occasion].append(path := path.resolve())
        words[path] = said
    splits: dict[str, str] = {}
    for occasion in paths:
        if occasion.split and splits.setdefault(occasion.speaker, occasion.split) != occasion.split:
            raise CorpusError(
                f'speaker "{occasion.speaker}" is in both {splits[occasion.speaker]} and '
                f"{occasion.split}. Keep each speaker in one split."
            )
    unplaced = sorted({occasion.speaker for occasion in paths} - splits.keys(), key=stable_seed)
    turns = ("train", "dev", "train", "test", "train")
    splits |= {speaker: turns[index % len(turns)] for index, speaker in enumerate(unplaced)}
    return [
        Session(
            replace(occasion, split=splits[occasion.speaker]),
            tuple(files),
            {path: words[path] for path in files},
        )
        for occasion, files in paths.items()
    ]


def by_speaker(sessions: Iterable[Session], split: str) -> list[list[Session]]:
    speakers: dict[str, list[Session]] = defaultdict(list)
    for session in sessions:
        if session.occasion.split == split:
            speakers[session.occasion.speaker].append(session)
    return list(speakers.values())


def stable_seed(name: str) -> int:
    return zlib.crc32(name.encode())
