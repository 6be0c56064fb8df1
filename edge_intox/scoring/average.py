"""The average of a trip's deltas, in which each window counts by how much of a cue it holds."""

from collections.abc import Sequence
from functools import reduce
from itertools import batched
from typing import NamedTuple

import numpy as np

from edge_intox.kernels import Floats
from edge_intox.profile.baseline import Delta

# Evidence is exponentially weighted, so that sober hours do not hide a later change.
HALF_LIFE_WINDOWS = 30
DECAY = 0.5 ** (1 / HALF_LIFE_WINDOWS)
MIN_WEIGHT = 1e-8
# A whole trip is also kept as the plain means of a few parts, which grow as it goes on.
MAX_PARTS, MIN_PART_WINDOWS = 8, 8


class MeanDelta(NamedTuple):
    """The fields of `Delta`, averaged. `cues` may have a row for each of several trips."""

    windows: int
    cues: Floats
    noise_db: float
    weights: Floats | float = 1.0
    ltas: Floats | float = 0.0
    masking: float = 0.0

    def after(self, delta: Delta) -> MeanDelta:
        windows = self.windows + 1
        return self._towards(delta, windows, (1 - DECAY) / (1 - DECAY**windows))

    def joined(self, other: MeanDelta) -> MeanDelta:
        """Without forgetting."""
        windows = self.windows + other.windows
        return self._towards(other, windows, other.windows / windows)

    def _towards(self, delta: Delta | MeanDelta, windows: int, rate: float) -> MeanDelta:
        weights = self.weights + rate * (delta.weights - self.weights)
        cue_rates = rate * delta.weights / np.maximum(weights, MIN_WEIGHT)
        return MeanDelta(
            windows,
            self.cues + cue_rates * (delta.cues - self.cues),
            self.noise_db + rate * (delta.noise_db - self.noise_db),
            weights,
            self.ltas + rate * (delta.ltas - self.ltas),
            self.masking + rate * (delta.masking - self.masking),
        )


NO_WINDOWS = MeanDelta(0, np.zeros(()), 0.0)


def pooled(parts: Sequence[MeanDelta]) -> MeanDelta:
    return reduce(MeanDelta.joined, parts)


def parts_after(parts: Sequence[MeanDelta], delta: Delta) -> list[MeanDelta]:
    """All but the last part are equally long. When there are too many, neighbours are pooled."""
    window = MeanDelta(1, *delta)
    if parts and parts[-1].windows < max(parts[0].windows, MIN_PART_WINDOWS):
        return [*parts[:-1], parts[-1].joined(window)]
    if len(parts) >= MAX_PARTS:
        parts = list(map(pooled, batched(parts, 2, strict=False)))
    return [*parts, window]


def effective_windows(windows: int) -> float:
    """The n for which a plain mean has the variance of the exponentially weighted one."""
    faded: float = DECAY**windows
    return float((1 + DECAY) * (1 - faded) / ((1 - DECAY) * (1 + faded)))


def sampling_covariance(within: Floats, windows: float, weights: Floats | float) -> Floats:
    """Of a mean of so many windows. A cue with no weight at all is as good as unknown."""
    scarcity = np.minimum(np.maximum(weights, MIN_WEIGHT), 1) ** -0.5
    return np.asarray(within * np.multiply.outer(scarcity, scarcity) / windows)
