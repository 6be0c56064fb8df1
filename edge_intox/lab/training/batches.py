"""Draws what one training step sees."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.signal import lfilter

from edge_intox.errors import CorpusError
from edge_intox.lab.training.augmentation import OnlineAugmenter
from edge_intox.lab.training.examples import SPEEDS, Examples, Excerpt

# The paper's batch is one speaker. Batch normalization would then subtract the speaker in training,
# which it cannot do in use. So a batch has several, each z-normalized by its own references.
SPEAKERS = 5
REFERENCES = 4
QUERIES = 4
# Single windows of any speaker, for the speaker embedding's loss.
SINGLES = 48
# In a hard batch, this many of them are augmented online, and half of the kept windows reverberate.
AUGMENTED = 36
NON_SPEECH = 8
REVERBERANT_SHARE = 0.5


class Batch(NamedTuple):
    """Rows are the references and then the queries, both as (window, speaker); then singles;
    then non-speech. Windows from online augmentation are the last of the singles."""

    features: NDArray[np.float32]
    speakers: NDArray[np.int64]  # of every row but the non-speech
    intoxicated: NDArray[np.float32]  # of the queries
    log_durations: NDArray[np.float32]  # of the references and queries
    augmented_log_durations: NDArray[np.float32]


@dataclass(frozen=True)
class _PseudoSpeaker:
    """A speaker at one playback speed. Each counts as a speaker of its own."""

    label: int
    features: NDArray[np.float16]
    excerpts: list[Excerpt]
    speech: NDArray[np.int16]


class Batches:
    def __init__(
        self,
        speakers: Sequence[Examples],
        non_speech: Sequence[Examples],
        augmenter: OnlineAugmenter,
        *,
        simulated: bool,
    ) -> None:
        groups = [
            (speaker.features, excerpts, speaker.speech)
            for speaker in speakers
            for speed in SPEEDS
            if (excerpts := [excerpt for excerpt in speaker.excerpts if excerpt.speed == speed])
        ]
        self._people = [_PseudoSpeaker(label, *group) for label, group in enumerate(groups)]
        self._comparable = [person for person in self._people if _references(person)]
        if not any(
            excerpt.intoxicated for person in self._comparable for excerpt in person.excerpts
        ):
            raise CorpusError(
                "no training speaker has both sober and intoxicated speech to compare. "
                "Give at least 40 s of speech for each, some of it sober."
            )
        self._recorded = [person for person in self._people if len(person.speech)]
        self._non_speech, self._augmenter = non_speech, augmenter
        self._simulated = simulated
        self.speakers = len(self._people)

    def draw(self, frames: int, rng: Generator, *, hard: bool = True) -> Batch:
        groups = [self._group(each, rng) for each in _choose(self._comparable, SPEAKERS, rng)]
        paired = [pair for row in zip(*groups, strict=True) for pair in row]
        singles = [
            (person, person.excerpts[rng.integers(len(person.excerpts))])
            for person in _choose(self._people, SINGLES - AUGMENTED * hard, rng)
        ]
        windows = [
            person.features[excerpt.start + rng.integers(excerpt.count)]
            for person, excerpt in paired + singles
        ]
        rows = [_varied(window, frames, rng, reverberant=hard) for window in windows]
        talkers, log_durations = _choose(self._recorded, AUGMENTED * hard, rng), []
        for person in talkers:
            window, log_duration = self._augmenter.draw(
                person.speech, person.excerpts[0].speed, frames, rng
            )
            rows.append(_varied(window, frames, rng, reverberant=False))
            log_durations.append(log_duration)
        for index in rng.integers(len(self._non_speech), size=NON_SPEECH):
            sounds = self._non_speech[index].features
            rows.append(_varied(sounds[rng.integers(len(sounds))], frames, rng, reverberant=hard))
        return Batch(
            np.stack(rows),
            np.array([each.label for each in [person for person, _ in paired + singles] + talkers]),
            np.array([t.intoxicated for _, t in paired[REFERENCES * SPEAKERS :]], np.float32),
            np.array([excerpt.log_duration for _, excerpt in paired], np.float32),
            np.array(log_durations, np.float32),
        )

    def _group(
        self, person: _PseudoSpeaker, rng: Generator
    ) -> list[tuple[_PseudoSpeaker, Excerpt]]:
        references = _references(person)
        reference = references[rng.integers(len(references))]
        # Only the vocoder makes simulated alcohol, so sober queries must have been through it
        # too. The reference may be either, which teaches that the vocoder means nothing.
        others = [
            excerpt
            for excerpt in person.excerpts
            if excerpt.source != reference.source and (excerpt.rendered or not self._simulated)
        ] or [reference]
        excerpts = [reference] * REFERENCES
        for index in range(QUERIES):
            pool = [
                excerpt for excerpt in others if excerpt.intoxicated == bool(index % 2)
            ] or others
            pool = [excerpt for excerpt in pool if excerpt.session != reference.session] or pool
            excerpts.append(pool[rng.integers(len(pool))])
        return [(person, excerpt) for excerpt in excerpts]


def _references(person: _PseudoSpeaker) -> list[Excerpt]:
    if len({excerpt.source for excerpt in person.excerpts}) < 2:
        return []
    return [excerpt for excerpt in person.excerpts if excerpt.enrolls and excerpt.count > 2]


def _choose(people: list[_PseudoSpeaker], count: int, rng: Generator) -> list[_PseudoSpeaker]:
    """Favour those with more speech, but not so much that they crowd out the rest."""
    weights = np.sqrt([len(person.excerpts) for person in people])
    return [people[index] for index in rng.choice(len(people), count, p=weights / weights.sum())]


def _varied(
    window: NDArray[np.floating], frames: int, rng: Generator, *, reverberant: bool
) -> NDArray[np.float32]:
    start = rng.integers(max(len(window) - frames, 0) + 1)
    crop = window[start : start + frames].astype(np.float32)
    if reverberant and rng.random() < REVERBERANT_SHARE:
        crop = _reverberated(crop, rng)
    if rng.random() < 0.4:  # frequency masking, as in SpecAugment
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
