"""What the two ways of changing a voice have in common."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from edge_intox.audio import RATE_HZ, Samples
from edge_intox.lab.simulator.effects import Effects
from edge_intox.lab.simulator.pitch import HOP, centre_hz
from edge_intox.lab.simulator.timing import Track

# WORLD's working memory is gigabytes an hour, so long audio is taken in pieces.
MAX_PIECE = 40 * RATE_HZ


@dataclass(frozen=True)
class Piece:
    pitch_hz: Track  # 0 where unvoiced


class Engine[Analysed: Piece](ABC):
    """One speaker's utterances, analysed once and rendered any number of times."""

    def __init__(self, utterances: Iterable[Samples]) -> None:
        self._utterances = [list(map(self._analyse, _pieces(each))) for each in utterances]
        self._centre_hz = centre_hz(piece.pitch_hz for each in self._utterances for piece in each)

    def render(self, effects: Effects, rng: Generator) -> list[Samples]:
        """Return the utterances with the effects, at their original level."""
        return [
            np.concatenate([self._render(piece, effects, rng) for piece in utterance])
            for utterance in self._utterances
        ]

    @abstractmethod
    def _analyse(self, samples: Samples) -> Analysed: ...

    @abstractmethod
    def _render(self, piece: Analysed, effects: Effects, rng: Generator) -> Samples: ...


def _pieces(samples: Samples) -> Iterator[Samples]:
    """Cut long audio at its quietest moments."""
    while len(samples) > MAX_PIECE:
        tenths = samples[MAX_PIECE // 2 : MAX_PIECE * 3 // 4].reshape(-1, 10 * HOP)
        cut = MAX_PIECE // 2 + int(tenths.var(axis=1).argmin()) * 10 * HOP + 5 * HOP
        yield samples[:cut]
        samples = samples[cut:]
    yield samples
