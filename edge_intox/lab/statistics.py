"""Figures with 95% intervals. One speaker's trips are alike, so speakers are resampled."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

RESAMPLES = 2000

# A speaker's name, and one measurement of them.
Sample = tuple[str, float]


class Estimate(NamedTuple):
    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.value:.2f} ({self.low:.2f} to {self.high:.2f})"


def share(samples: Sequence[Sample]) -> Estimate:
    """The mean of zeros and ones. If all agree, the interval is the exact one for the speakers."""
    result = mean(samples)
    unseen = 1 - 0.05 ** (1 / len({speaker for speaker, _ in samples}))
    if result.value in (0, 1):
        return Estimate(result.value, max(result.value - unseen, 0), min(result.value + unseen, 1))
    return result


def upper_bound(samples: Sequence[Sample]) -> float:
    """A 95% upper bound on the mean of zeros and ones, for a new speaker. With no samples it is 1.

    Each speaker's mean is one observation between 0 and 1. The bound is Hoeffding's: the highest p
    with N KL(mean || p) <= ln 20. For a mean of 0 that is exact, and about 3 / N.
    """
    if not samples:
        return 1.0
    means = [each.mean() for each in _by_speaker(samples)[1]]
    found, rates = np.mean(means), np.arange(1, 1000) / 1000
    sides = (found, rates), (1 - found, 1 - rates)
    divergence = sum(seen * np.log(seen / true) for seen, true in sides if seen)
    excluded = rates[(rates > found) & (len(means) * divergence > math.log(20))]
    return float(excluded.min(initial=1))


def mean(samples: Sequence[Sample]) -> Estimate:
    return estimate(_means(samples))


def root_mean(squares: Sequence[Sample]) -> Estimate:
    return estimate(np.sqrt(_means(squares)))


def line(points: Sequence[tuple[str, float, float]]) -> tuple[Estimate, Estimate]:
    """The slope and the correlation of (speaker, x, y)."""
    x, y, xx, yy, xy = (
        _means([(speaker, x**p * y**q) for speaker, x, y in points])
        for p, q in ((1, 0), (0, 1), (2, 0), (0, 2), (1, 1))
    )
    with np.errstate(all="ignore"):  # a resample may hold one pair of sessions alone
        slope = (xy - x * y) / (xx - x * x)
        return estimate(slope), estimate(slope * np.sqrt((xx - x * x) / (yy - y * y)))


def uar(recalls: Sequence[Sample], rejections: Sequence[Sample]) -> Estimate:
    """Unweighted average recall: the mean of the two classes' shares that were right."""
    speakers, _ = _by_speaker([*recalls, *rejections])
    return estimate((_means(recalls, speakers) + _means(rejections, speakers)) / 2)


def median(samples: Sequence[Sample]) -> Estimate:
    speakers, values = _by_speaker(samples)
    everything, counts = np.concatenate(values), list(map(len, values))
    rows = _weights(len(speakers)).astype(int)
    return estimate(np.array([np.median(everything.repeat(row.repeat(counts))) for row in rows]))


def resampled_auc(
    higher: Sequence[Sample], lower: Sequence[Sample], weights: NDArray[np.float64] | float = 1.0
) -> NDArray[np.float64]:
    """The chance that one of `higher` exceeds one of `lower`: as it is, then in each resample.

    `weights` are those of `higher`.
    """
    speakers = np.unique([speaker for speaker, _ in (*higher, *lower)], return_inverse=True)[1]
    above, below = np.split(_weights(len(set(speakers)))[:, speakers], [len(higher)], axis=1)
    above = above * weights
    wins = (np.sign(np.subtract.outer([v for _, v in higher], [v for _, v in lower])) + 1) / 2
    pairs = above.sum(axis=1) * below.sum(axis=1)
    return np.asarray(((above @ wins) * below).sum(axis=1) / np.where(pairs, pairs, np.nan))


def estimate(resampled: NDArray[np.float64]) -> Estimate:
    low, high = np.nanpercentile(resampled[1:], [2.5, 97.5])
    return Estimate(float(resampled[0]), float(low), float(high))


def _means(samples: Sequence[Sample], speakers: Sequence[str] = ()) -> NDArray[np.float64]:
    speakers, values = _by_speaker(samples, speakers)
    weights = _weights(len(speakers))
    counts = weights @ list(map(len, values))
    return np.asarray(weights @ [each.sum() for each in values] / np.where(counts, counts, np.nan))


def _by_speaker(
    samples: Sequence[Sample], speakers: Sequence[str] = ()
) -> tuple[Sequence[str], list[NDArray[np.float64]]]:
    speakers = speakers or sorted({speaker for speaker, _ in samples})
    return speakers, [np.array([v for s, v in samples if s == name], float) for name in speakers]


def _weights(speakers: int) -> NDArray[np.float64]:
    """How often each speaker is drawn. The first row is the sample itself."""
    draws = np.random.default_rng(0).multinomial(speakers, [1 / speakers] * speakers, RESAMPLES)
    return np.vstack([np.ones(speakers), draws])
