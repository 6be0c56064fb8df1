"""Draws what one training step sees."""

from collections.abc import Iterator, Sequence
from dataclasses import astuple, replace
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from edge_intox.errors import CorpusError
from edge_intox.lab.simulator import effects
from edge_intox.lab.simulator.effects import Effects
from edge_intox.lab.training.augmentation import SPEEDS, OnlineAugmenter, Scene
from edge_intox.lab.training.examples import DOSES, Examples, Take

# The paper's batch is one speaker. Batch normalization would then subtract the speaker in training,
# which it cannot do in use. So a batch has several, each z-normalized by its own references.
REFERENCES = 4
QUERIES = 4
# Of simulated queries, those that are as recorded but for their timing. Few excerpts go through the
# vocoder, and from those alone a network would learn their words.
RECORDED_QUERY_SHARE = 0.5
OTHER_STYLE_SHARE = 0.4
# Single windows of any speaker, at any tempo. Only those as recorded have a reference for F0.
RECORDED_SHARE = 0.6
MAX_LOG_DURATION = 0.25
NON_SPEECH = 5


class Mix(NamedTuple):
    groups: int
    singles: int


class Batch(NamedTuple):
    """Rows are the references and then the queries, both as (window, speaker); then singles;
    then non-speech."""

    features: NDArray[np.float32]
    targets: NDArray[np.float32]  # (window, frame, column)
    speakers: NDArray[np.int64]  # of every row but the non-speech
    log_durations: NDArray[np.float32]  # how far each of those was stretched
    intoxicated: NDArray[np.float32]  # of the queries
    effects: NDArray[np.float32]  # of the references and queries, as (window, speaker, effect)


class _Row(NamedTuple):
    speaker: int
    speed: int
    take: Take
    timing: Effects
    scene: Scene


class Batches:
    """If alcohol is `simulated`, its effects are drawn afresh where they can be."""

    def __init__(
        self, speakers: Sequence[Examples], augmenter: OnlineAugmenter, *, simulated: bool
    ) -> None:
        self.speakers, self.augmenter, self.simulated = speakers, augmenter, simulated
        # Favour those with more speech, but not so much that they crowd out the rest.
        self._weights = np.sqrt([len({take.source for take in each.takes}) for each in speakers])
        self._comparable = self._weights * [bool(_references(each)) for each in speakers]
        if not self._comparable @ [any(t.intoxicated for t in each.takes) for each in speakers]:
            raise CorpusError(
                "no training speaker has both sober and intoxicated speech to compare. "
                "Give at least 40 s of speech for each, some of it sober."
            )
        self.classes = len(speakers) * len(SPEEDS)

    def draw(self, mix: Mix, frames: int, rng: Generator, hardness: float = 1.0) -> Batch:
        groups = [self._group(i, rng, hardness) for i in _choose(self._comparable, mix.groups, rng)]
        paired = [row for rows in zip(*groups, strict=True) for row in rows]
        singles = [self._single(i, rng, hardness) for i in _choose(self._weights, mix.singles, rng)]
        rows = paired + singles
        windows = [
            self.augmenter.speech(
                self.speakers[who], take, SPEEDS[speed], timing, scene, frames, rng
            )
            for who, speed, take, timing, scene in rows
        ]
        windows += [self.augmenter.non_speech(frames, rng) for _ in range(NON_SPEECH)]
        features, targets = map(np.stack, zip(*windows, strict=True))
        return Batch(
            features,
            targets,
            np.array([row.speaker * len(SPEEDS) + row.speed for row in rows]),
            np.log([effects.factor(row.timing.speech_duration) for row in rows], dtype=np.float32),
            np.array(
                [row.take.intoxicated for row in paired[REFERENCES * mix.groups :]], np.float32
            ),
            np.array([astuple(row.timing) for row in paired], np.float32).reshape(
                REFERENCES + QUERIES, mix.groups, -1
            ),
        )

    def _single(self, speaker: int, rng: Generator, hardness: float) -> _Row:
        takes, rendered = self.speakers[speaker].takes, rng.random() > RECORDED_SHARE
        take = _any([each for each in takes if each.rendered == rendered], rng)
        # Pauses change on their own, since a speaking style changes them far more than alcohol.
        stretch = float(np.expm1(rng.uniform(-MAX_LOG_DURATION, MAX_LOG_DURATION)))
        timing = replace(effects.speaking_style(rng), speech_duration=stretch)
        speed = int(rng.integers(len(SPEEDS)))
        return _Row(speaker, speed, take, timing, self.augmenter.scene(rng, hardness))

    def _group(self, speaker: int, rng: Generator, hardness: float) -> Iterator[_Row]:
        speed, takes = int(rng.integers(len(SPEEDS))), self.speakers[speaker].takes
        reference = _any(_references(self.speakers[speaker]), rng)
        scene = self.augmenter.scene(rng, hardness)._replace(second=None)
        yield from [_Row(speaker, speed, reference, reference.timing, scene)] * REFERENCES
        others = [take for take in takes if take.source != reference.source]
        for index in range(QUERIES):
            pool, intoxicated = others, bool(index % 2)
            if self.simulated and rng.random() < RECORDED_QUERY_SHARE:
                pool = [replace(t, intoxicated=intoxicated) for t in others if not t.rendered]
            elif self.simulated:
                # Both classes, and any reference, may be rendered: the vocoder must mean nothing.
                pool = [take for take in others if take.rendered] or others
            pool = [take for take in pool if take.intoxicated == intoxicated] or pool
            take = _any([take for take in pool if take.session != reference.session] or pool, rng)
            timing = _retimed(take, rng) if self.simulated else take.timing
            yield _Row(speaker, speed, take, timing, self.augmenter.scene(rng, hardness))


def _retimed(take: Take, rng: Generator) -> Effects:
    """A take's effects, with another draw of those that are applied online."""
    drawn = effects.another_day(rng)
    if rng.random() < OTHER_STYLE_SHARE:
        drawn += effects.speaking_style(rng)
    if take.intoxicated:
        drawn += effects.alcohol(rng.uniform(*DOSES), rng)
    names = "speech_duration", "pause_length", "pause_count", "uneven_tempo"
    return replace(take.timing, **{name: getattr(drawn, name) for name in names})


def _references(speaker: Examples) -> list[Take]:
    if len({take.source for take in speaker.takes}) < 2:
        return []
    return [take for take in speaker.takes if take.enrolls]


def _choose(weights: NDArray[np.floating], count: int, rng: Generator) -> list[int]:
    chosen: list[int] = rng.choice(len(weights), count, p=weights / weights.sum()).tolist()
    return chosen


def _any(takes: list[Take], rng: Generator) -> Take:
    return takes[rng.integers(len(takes))]
