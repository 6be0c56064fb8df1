"""Turns each training speaker's sessions into windows of features, kept on disk.

A session is cut into takes of about 20 s. Each take is used as recorded, and is also rendered
through the vocoder several times, each time on a day of its own. In an unlabelled corpus half of
the renderings get alcohol; nothing else differs between the classes. Every version is then put in
a car at three playback speeds, each of which counts as another person.
"""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import msgspec
import numpy as np
import soxr
from numpy.random import Generator
from numpy.typing import NDArray

from edge_intox.audio import RATE_HZ, Samples
from edge_intox.lab.corpus.sessions import Session, stable_seed
from edge_intox.lab.shelf import Shelf, stamp
from edge_intox.lab.simulator import effects
from edge_intox.lab.simulator.cabin import drive, through_cabin
from edge_intox.lab.simulator.noise import Noise, looped
from edge_intox.lab.simulator.vocoder import Voice
from edge_intox.lab.workers import run_all
from edge_intox.speech.filterbank import Filterbank, FilterbankSettings
from edge_intox.speech.windows import WINDOW, speech_windows

# Raise this with any change to how examples are made, so that kept ones are made again.
RECIPE = 3

TAKE_S = 20
MIN_TAKE_S = 9  # a shorter one is repeated, or it would not fill a window
RENDERED_TAKES = 3  # of each session: the vocoder is most of the cost
RENDERINGS = 4
DOSES = (0.7, 2.0)
SPEEDS = (0.9, 1.0, 1.11)
WINDOWS_PER_DISTRACTION = 4
DISTRACTIONS_PER_FILE = 25


class Take(msgspec.Struct, frozen=True):
    """One version of a take: `count` windows of its file, from `start`."""

    start: int
    count: int
    speed: float
    session: str
    source: int  # versions of the same words share this
    intoxicated: bool
    rendered: bool
    enrolls: bool
    log_duration: float  # how much the vocoder stretched it


@dataclass(frozen=True)
class Examples:
    """One speaker's windows, as (window, frame, band); with no takes, windows without speech."""

    name: str  # differs if anything that went into them does
    features: NDArray[np.float16]
    takes: list[Take]
    speech: NDArray[np.int16]  # as recorded, sober, and without its long silences


@dataclass(frozen=True)
class Workshop:
    folder: Path
    noise: Path | None
    filterbank: FilterbankSettings
    simulate_alcohol: bool
    seed: int

    def speakers(self, speakers: Sequence[Sequence[Session]]) -> list[Examples]:
        files = run_all("making examples", self._speaker_file, speakers)
        return [examples for examples in map(_open, files) if examples.takes]

    def distractions(self, count: int) -> list[Examples]:
        files = run_all("making non-speech", self._distraction_file, range(max(count, 1)))
        return list(map(_open, files))

    def _speaker_file(self, sessions: Sequence[Session]) -> Path:
        stamps = [stamp(path) for session in sessions for path in session.paths]
        file = self._file(sessions, stamps)
        if not file.exists():
            rng = np.random.default_rng([self.seed, stable_seed(sessions[0].occasion.speaker)])
            windows: list[Samples] = []
            takes = []
            for make_take, speech in self._versions(sessions, rng):
                if found := self._features(speech):
                    takes.append(make_take(start=len(windows), count=len(found)))
                    windows += found
            _save(file, windows, takes, _sober_speech(sessions))
        return file

    def _versions(
        self, sessions: Sequence[Session], rng: Generator
    ) -> Iterator[tuple[partial[Take], list[Samples]]]:
        noise = Noise.load(self.noise, "train")
        sources = itertools.count()
        for session in sessions:
            takes = _takes(session.utterances())
            # A lone take has nothing to be compared with, and only teaches what a voice is.
            renderings = RENDERINGS if len(takes) * len(sessions) > 1 else 2
            for index, utterances in enumerate(takes):
                take = partial(
                    Take,
                    session=session.occasion.name,
                    source=next(sources),
                    intoxicated=bool(session.occasion.intoxicated),
                    rendered=False,
                    enrolls=session.occasion.enrolls,
                    log_duration=0.0,
                )
                versions = [(take, utterances, any_snr_db(rng))]
                if index < RENDERED_TAKES:
                    versions += self._renderings(take, Voice(utterances), renderings, rng)
                for (version, speech, snr_db), speed in itertools.product(versions, SPEEDS):
                    audio = _in_a_car(speech, speed, noise, snr_db + rng.uniform(-3, 3), rng)
                    windows = [window.samples for window in speech_windows(audio)]
                    yield partial(version, speed=speed), windows

    def _renderings(
        self, take: partial[Take], voice: Voice, count: int, rng: Generator
    ) -> Iterator[tuple[partial[Take], list[Samples], float]]:
        for index in range(count):
            changes, snr_db, ordinary = _sober_changes(rng)
            version = partial(take, rendered=True, enrolls=take.keywords["enrolls"] and ordinary)
            if self.simulate_alcohol and index % 2:
                changes += effects.alcohol(rng.uniform(*DOSES), rng)
                version = partial(version, intoxicated=True, enrolls=False)
            stretch = float(np.log(effects.factor(changes.speech_duration)))
            yield partial(version, log_duration=stretch), voice.render(changes, rng), snr_db

    def _distraction_file(self, index: int) -> Path:
        file = self._file(index)
        if not file.exists():
            rng, noise = np.random.default_rng([self.seed, index]), Noise.load(self.noise, "train")
            windows = []
            for _ in range(DISTRACTIONS_PER_FILE):
                sound = looped(noise.distraction(rng), WINDOWS_PER_DISTRACTION * WINDOW, rng)
                audio = drive(through_cabin([sound], rng), noise.varied(rng), any_snr_db(rng), rng)
                # What the voice detector lets through matters most; steady sounds give it nothing.
                heard = [window.samples for window in speech_windows(audio)]
                windows += self._features([*heard, audio[WINDOW : 2 * WINDOW]])
            _save(file, windows, [], np.zeros(0, np.int16))
        return file

    def _features(self, windows: list[Samples]) -> list[Samples]:
        return list(map(Filterbank(self.filterbank), windows))

    def _file(self, *inputs: object) -> Path:
        key = RECIPE, self.noise, self.filterbank, self.simulate_alcohol, self.seed, inputs
        return Shelf(self.folder).path(key, ".json")


def _takes(recordings: list[Samples]) -> list[list[Samples]]:
    size = TAKE_S * RATE_HZ
    pieces = [p for each in recordings for p in np.array_split(each, max(len(each) // size, 1))]
    lengths = np.array([len(piece) for piece in pieces])
    middles = (np.cumsum(lengths) - lengths / 2) / lengths.sum()
    places = (middles * max(lengths.sum() // size, 1)).astype(int)
    return [list(itertools.compress(pieces, places == place)) for place in np.unique(places)]


def _sober_changes(rng: Generator) -> tuple[effects.Effects, float, bool]:
    """Draw a trip's sober changes, its noise, and whether one could enroll like that."""
    changes = effects.another_day(rng) + effects.speaking_style(rng)
    kind = rng.random()
    if kind < 0.2:
        return changes + effects.lombard(rng.uniform(3, 18), rng), rng.uniform(6, 15), False
    if kind < 0.3:
        return changes + effects.mood(rng), any_snr_db(rng), False
    return changes, any_snr_db(rng), True


def any_snr_db(rng: Generator) -> float:
    return rng.uniform(20, 45) if rng.random() < 0.4 else rng.uniform(5, 20)


def _in_a_car(
    speech: list[Samples], speed: float, noise: Noise, snr_db: float, rng: Generator
) -> Samples:
    speech = [soxr.resample(each, RATE_HZ * speed, RATE_HZ, "MQ") for each in _long_enough(speech)]
    if rng.random() < 0.6:
        speech = through_cabin(speech, rng)
    return drive(speech, noise.varied(rng), snr_db, rng)


def _sober_speech(sessions: Sequence[Session]) -> NDArray[np.int16]:
    sober = [each.utterances() for each in sessions if not each.occasion.intoxicated]
    windows = [w for each in sober for w in speech_windows(np.concatenate(_long_enough(each)))]
    return np.array([window.pcm() for window in windows], np.int16).ravel()


def _long_enough(speech: list[Samples]) -> list[Samples]:
    return speech * int(np.ceil(MIN_TAKE_S * RATE_HZ / sum(map(len, speech))))


def _save(file: Path, windows: list[Samples], takes: list[Take], speech: NDArray[np.int16]) -> None:
    """The list of takes appears last and whole, so an interrupted file is made again."""
    np.save(file.with_suffix(".npy"), np.array(windows, np.float16))
    np.save(file.with_suffix(".speech.npy"), speech)
    file.with_suffix(".part").write_bytes(msgspec.json.encode(takes))
    file.with_suffix(".part").replace(file)


def _open(file: Path) -> Examples:
    takes = msgspec.json.decode(file.read_bytes(), type=list[Take])
    features, speech = (np.load(file.with_suffix(end), "r") for end in (".npy", ".speech.npy"))
    return Examples(file.stem, features, takes, speech)
