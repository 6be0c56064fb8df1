"""Speakers and their sessions: the form into which every corpus is read."""

import zlib
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from edge_intox.audio import Channels, Samples
from edge_intox.audio.recording import load_channels, load_recording
from edge_intox.errors import CorpusError
from edge_intox.lab.corpus.splits import split_of

SPLITS = ("train", "dev", "test")
# The limit of the 2011 challenge. A level exactly on it is not intoxicated.
LIMIT_PERMILLE = 0.5
MOODS = ("angry", "happy", "sad")


@dataclass(frozen=True)
class Occasion:
    """Who spoke, when, and in what state."""

    speaker: str
    name: str
    split: str = ""
    intoxicated: bool | None = None  # None: unlabelled, and taken to be sober
    enrolls: bool = True  # False after any drinking, and for prompts that are kept for testing
    drank: bool = False  # at all, even if not to the limit
    control: bool = False  # a sober session recorded to measure false alarms on another day
    sex: str = ""
    style: str = ""
    unpaired: bool = False  # sober prompts that have no counterpart after drinking

    @property
    def mood(self) -> str | None:
        return next((mood for mood in MOODS if self.style.endswith(mood)), None)

    @property
    def can_enroll(self) -> bool:
        return self.enrolls and not self.mood


# What is said in a recording: a transcript, or one of ALC's files of aligned phones.
Words = str | Path


class Recording(NamedTuple):
    occasion: Occasion
    path: Path
    words: Words = ""
    time: datetime | None = None
    simulated: bool = False


@dataclass(frozen=True)
class Session:
    """The recordings of one occasion."""

    occasion: Occasion
    paths: tuple[Path, ...]
    words: Mapping[Path, Words] = field(default_factory=dict, repr=False, hash=False)
    time: datetime | None = None  # of the earliest
    simulated: bool = field(default=False, compare=False)  # its manifest says so

    def utterances(self) -> list[Samples]:
        return [load_recording(path) for path in self.paths]

    def blocks(self) -> list[Samples | Channels]:
        """With every channel, as the detector hears them."""
        return [block for path in self.paths for block in load_channels(path)]


def into_sessions(recordings: Iterable[Recording]) -> list[Session]:
    """Group recordings, and give a split to each speaker who has none."""
    grouped: dict[Occasion, list[Recording]] = defaultdict(list)
    for recording in recordings:
        grouped[recording.occasion].append(recording)
    splits: dict[str, str] = {}
    for occasion in grouped:
        if occasion.split and splits.setdefault(occasion.speaker, occasion.split) != occasion.split:
            raise CorpusError(
                f'speaker "{occasion.speaker}" is in both {splits[occasion.speaker]} and '
                f"{occasion.split}. Keep each speaker in one split."
            )
    return [
        Session(
            replace(occasion, split=splits.get(occasion.speaker) or split_of(occasion.speaker)),
            tuple(each.path for each in own),
            {each.path: each.words for each in own},
            min((each.time for each in own if each.time), key=_instant, default=None),
            any(each.simulated for each in own),
        )
        for occasion, own in grouped.items()
    ]


def by_speaker(sessions: Iterable[Session], split: str) -> list[list[Session]]:
    """Each speaker's sessions, in the order of their times, or without those in the corpus's."""
    speakers: dict[str, list[Session]] = defaultdict(list)
    for session in sessions:
        if session.occasion.split == split:
            speakers[session.occasion.speaker].append(session)
    for own in speakers.values():
        if all(session.time for session in own):
            own.sort(key=lambda session: _instant(session.time or datetime.min))
    return list(speakers.values())


def with_a_sober_trip(sessions: Sequence[Session]) -> list[Session]:
    """If a speaker was recorded sober only once, keep half of that for a trip."""
    sober = [session for session in sessions if not session.occasion.intoxicated]
    if len(sober) != 1 or len(sober[0].paths) < 2:
        return list(sessions)
    (only,) = sober
    half, place = (len(only.paths) + 1) // 2, sessions.index(only)
    enrollment = replace(only, paths=only.paths[:half])
    trip = replace(only, occasion=replace(only.occasion, enrolls=False), paths=only.paths[half:])
    return [*sessions[:place], enrollment, trip, *sessions[place + 1 :]]


def stable_seed(name: str) -> int:
    return zlib.crc32(name.encode())


def _instant(time: datetime) -> datetime:
    """Times without a zone are all taken to be in the same one."""
    return time.replace(tzinfo=time.tzinfo or UTC)
