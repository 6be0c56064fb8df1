"""Turns each training speaker's sessions into windows of features.

A session is cut into excerpts of about 20 s. Each excerpt is used as recorded, and is also rendered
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
from edge_intox.frontend.fbank import Filterbank, FilterbankSettings
from edge_intox.frontend.segmenter import WINDOW, speech_windows
from edge_intox.lab.corpus.sessions import Session, stable_seed
from edge_intox.lab.simulator import effects
from edge_intox.lab.simulator.cabin import drive, through_cabin
from edge_intox.lab.simulator.noise import Noise, looped
from edge_intox.lab.simulator.vocoder import Voice

EXCERPT_S = 20
MIN_EXCERPT_S = 9  # a shorter one is repeated, or it would not fill a window
RENDERED_EXCERPTS = 3  # of each session: the vocoder is most of the cost
RENDERINGS = 4
DOSES = (0.7, 2.0)
SPEEDS = (0.9, 1.0, 1.11)
WINDOWS_PER_SOUND = 4
SOUNDS_PER_JOB = 25


class Excerpt(msgspec.Struct, frozen=True):
    """One version of an excerpt: `count` windows of the speaker's, from `start`."""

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
    """One speaker's windows, as (window, frame, band); with no excerpts, windows without speech."""

    features: NDArray[np.float16]
    excerpts: list[Excerpt]
    speech: NDArray[np.int16]  # as recorded, sober, and without its long silences


@dataclass(frozen=True)
class ExampleBuilder:
    noise: Path | None
    filterbank: FilterbankSettings
    simulate_alcohol: bool
    seed: int

    def speaker(self, sessions: Sequence[Session]) -> Examples:
        rng = np.random.default_rng([self.seed, stable_seed(sessions[0].occasion.speaker)])
        windows: list[Samples] = []
        excerpts = []
        for make_excerpt, speech in self._versions(sessions, rng):
            if found := self._features(speech):
                excerpts.append(make_excerpt(start=len(windows), count=len(found)))
                windows += found
        return Examples(np.array(windows, np.float16), excerpts, _sober_speech(sessions))

    def _versions(
        self, sessions: Sequence[Session], rng: Generator
    ) -> Iterator[tuple[partial[Excerpt], list[Samples]]]:
        noise = Noise.load(self.noise, "train")
        sources = itertools.count()
        for session in sessions:
            excerpts = _excerpts(session.utterances())
            # A lone excerpt has nothing to be compared with, and only teaches what a voice is.
            renderings = RENDERINGS if len(excerpts) * len(sessions) > 1 else 2
            for index, utterances in enumerate(excerpts):
                excerpt = partial(
                    Excerpt,
                    session=session.occasion.name,
                    source=next(sources),
                    intoxicated=bool(session.occasion.intoxicated),
                    rendered=False,
                    enrolls=session.occasion.enrolls,
                    log_duration=0.0,
                )
                versions = [(excerpt, utterances, any_snr_db(rng))]
                if index < RENDERED_EXCERPTS:
                    versions += self._renderings(excerpt, Voice(utterances), renderings, rng)
                for (version, speech, snr_db), speed in itertools.product(versions, SPEEDS):
                    audio = _in_a_car(speech, speed, noise, snr_db + rng.uniform(-3, 3), rng)
                    windows = [window.samples for window in speech_windows(audio)]
                    yield partial(version, speed=speed), windows

    def _renderings(
        self, excerpt: partial[Excerpt], voice: Voice, count: int, rng: Generator
    ) -> Iterator[tuple[partial[Excerpt], list[Samples], float]]:
        for index in range(count):
            changes, snr_db, ordinary = _sober_changes(rng)
            version = partial(
                excerpt, rendered=True, enrolls=excerpt.keywords["enrolls"] and ordinary
            )
            if self.simulate_alcohol and index % 2:
                changes += effects.alcohol(rng.uniform(*DOSES), rng)
                version = partial(version, intoxicated=True, enrolls=False)
            stretch = float(np.log(effects.factor(changes.speech_duration)))
            yield partial(version, log_duration=stretch), voice.render(changes, rng), snr_db

    def non_speech(self, index: int) -> Examples:
        rng, noise = np.random.default_rng([self.seed, index]), Noise.load(self.noise, "train")
        windows = []
        for _ in range(SOUNDS_PER_JOB):
            sound = looped(noise.non_speech(rng), WINDOWS_PER_SOUND * WINDOW, rng)
            audio = drive(through_cabin([sound], rng), noise.varied(rng), any_snr_db(rng), rng)
            # What passes the VAD matters most. A steady sound never does, so one window is added.
            passed = [window.samples for window in speech_windows(audio)]
            windows += self._features([*passed, audio[WINDOW : 2 * WINDOW]])
        return Examples(np.array(windows, np.float16), [], np.zeros(0, np.int16))

    def _features(self, windows: list[Samples]) -> list[Samples]:
        return list(map(Filterbank(self.filterbank), windows))


def _excerpts(recordings: list[Samples]) -> list[list[Samples]]:
    size = EXCERPT_S * RATE_HZ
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
    return speech * int(np.ceil(MIN_EXCERPT_S * RATE_HZ / sum(map(len, speech))))
