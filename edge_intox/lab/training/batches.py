"""Draws what one training step sees."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.signal import lfilter

from edge_intox.errors import CorpusError
from edge_intox.lab.training.examples import SPEEDS, Examples, Take
from edge_intox.lab.training.fresh import FreshWindows

# The paper's batch is one speaker. A step holds several, or batch normalization would remove
# the speaker in training and fail to in use.
SPEAKERS = 5
REFERENCES = 4
QUERIES = 4
# Single windows of anybody teach what tells voices apart.
SINGLES = 48
# In a hard batch, this many of them are fresh, and half of the kept windows reverberate.
FRESH = 36
DISTRACTIONS = 8
REVERBERANT_SHARE = 0.5


class Batch(NamedTuple):
    """Rows are the references and then the queries, both as (window, speaker); then singles;
    then distractions. Fresh windows are the last of the singles."""

    features: NDArray[np.float32]
    voices: NDArray[np.int64]  # of every row but the distractions
    intoxicated: NDArray[np.float32]  # of the queries
    log_durations: NDArray[np.float32]  # of the references and queries
    fresh_log_durations: NDArray[np.float32]


@dataclass(frozen=True)
class _Person:
    """A speaker at one playback speed."""

    voice: int
    features: NDArray[np.float16]
    takes: list[Take]
    speech: NDArray[np.int16]


class Batches:
    def __init__(
        self,
        speakers: Sequence[Examples],
        distractions: Sequence[Examples],
        fresh: FreshWindows,
        *,
        simulated: bool,
    ) -> None:
        groups = [
            (speaker.features, takes, speaker.speech)
            for speaker in speakers
            for speed in SPEEDS
            if (takes := [take for take in speaker.takes if take.speed == speed])
        ]
        self._people = [_Person(voice, *group) for voice, group in enumerate(groups)]
        self._comparable = [person for person in self._people if _references(person)]
        if not any(take.intoxicated for person in self._comparable for take in person.takes):
            raise CorpusError(
                "no training speaker has both sober and intoxicated speech to compare. "
                "Give at least 40 s of speech for each, some of it sober."
            )
        self._recorded = [person for person in self._people if len(person.speech)]
        self._distractions, self._fresh = distractions, fresh
        self._simulated = simulated
        self.voices = len(self._people)

    def draw(self, frames: int, rng: Generator, *, hard: bool = True) -> Batch:
        speakers = _choose(self._comparable, SPEAKERS, rng)
        groups = [self._group(person, rng) for person in speakers]
        paired = [pair for row in zip(*groups, strict=True) for pair in row]
        singles = [
            (person, person.takes[rng.integers(len(person.takes))])
            for person in _choose(self._people, SINGLES - FRESH * hard, rng)
        ]
        windows = [
            person.features[take.start + rng.integers(take.count)]
            for person, take in paired + singles
        ]
        rows = [_varied(window, frames, rng, reverberant=hard) for window in windows]
        talkers, log_durations = _choose(self._recorded, FRESH * hard, rng), []
        for person in talkers:
            window, log_duration = self._fresh.draw(
                person.speech, person.takes[0].speed, frames, rng
            )
            rows.append(_varied(window, frames, rng, reverberant=False))
            log_durations.append(log_duration)
        for index in rng.integers(len(self._distractions), size=DISTRACTIONS):
            sounds = self._distractions[index].features
            rows.append(_varied(sounds[rng.integers(len(sounds))], frames, rng, reverberant=hard))
        return Batch(
            np.stack(rows),
            np.array([each.voice for each in [person for person, _ in paired + singles] + talkers]),
            np.array([t.intoxicated for _, t in paired[REFERENCES * SPEAKERS :]], np.float32),
            np.array([take.log_duration for _, take in paired], np.float32),
            np.array(log_durations, np.float32),
        )

    def _group(self, person: _Person, rng: Generator) -> list[tuple[_Person, Take]]:
        references = _references(person)
        reference = references[rng.integers(len(references))]
        # Only the vocoder makes simulated alcohol, so sober queries must have been through it
        # too. The reference may be either, which teaches that the vocoder means nothing.
        others = [
            take
            for take in person.takes
            if take.source != reference.source and (take.rendered or not self._simulated)
        ] or [reference]
        takes = [reference] * REFERENCES
        for index in range(QUERIES):
            pool = [take for take in others if take.intoxicated == bool(index % 2)] or others
            pool = [take for take in pool if take.session != reference.session] or pool
            takes.append(pool[rng.integers(len(pool))])
        return [(person, take) for take in takes]


def _references(person: _Person) -> list[Take]:
    if len({take.source for take in person.takes}) < 2:
        return []
    return [take for take in person.takes if take.enrolls and take.count > 2]


def _choose(people: list[_Person], count: int, rng: Generator) -> list[_Person]:
    """Favour those with more speech, but not so much that they crowd out the rest."""
    weights = np.sqrt([len(person.takes) for person in people])
    return [people[index] for index in rng.choice(len(people), count, p=weights / weights.sum())]


def _varied(
    window: NDArray[np.floating], frames: int, rng: Generator, *, reverberant: bool
) -> NDArray[np.float32]:
    start = rng.integers(max(len(window) - frames, 0) + 1)
    crop = window[start : start + frames].astype(np.float32)
    if reverberant and rng.random() < REVERBERANT_SHARE:
        crop = _reverberated(crop, rng)
    if rng.random() < 0.4:  # hide a few bands, as a noise or a notch in a microphone would
        low = rng.integers(crop.shape[1])
        crop[:, low : low + rng.integers(1, 7)] = 0
    return crop


def _reverberated(features: NDArray[np.float32], rng: Generator) -> NDArray[np.float32]:
    """Add a room's decay to the power in each band. It smears speech much as slurring does."""
    power = np.exp(features)
    decay = 10 ** (-6 * 0.01 / rng.uniform(0.06, 0.45))  # 60 dB in that many seconds
    tail = lfilter([1 - decay], [1, -decay], power, axis=0)
    gain_db = np.interp(np.linspace(0, 4, power.shape[1]), range(5), rng.normal(0, 3, 5))
    gain = 10 ** ((gain_db + rng.uniform(-10, 5)) / 10)
    # Reflections add at random phases, which matters most in the narrow bands at the bottom.
    ripple = rng.standard_normal(power.shape, np.float32) * np.linspace(0.7, 0.3, power.shape[1])
    reverberant = np.log(power + tail * gain * np.exp(ripple))
    return np.asarray(reverberant - reverberant.mean(axis=0) + features.mean(axis=0), np.float32)
