"""Intervals over drivers, by the Bayesian bootstrap (Rubin 1981).

One driver's shifts are alike, so each resample gives every driver a random weight. A share also
gets Jeffreys's half of a hit and of a miss. With the plain bootstrap, 200 random tests without a
positive would prove that nothing is ever missed.
"""

from collections.abc import Iterable

import numpy as np

from edge_intox.kernels import Floats
from edge_intox.lab.statistics import Estimate

RESAMPLES, JEFFREYS = 2000, 0.5
# More drivers share this many weights, which leaves a sum's variance as it is.
MAX_WEIGHTS = 250

# So much of something, for each driver. A driver may come more than once.
Amounts = Iterable[tuple[str, float]]


class Bootstrap:
    """Its results hold the value in the data, and then that in each resample."""

    def __init__(self, drivers: Iterable[str]) -> None:
        self._places = {
            name: index % MAX_WEIGHTS for index, name in enumerate(sorted(set(drivers)))
        }
        self._rng, count = np.random.default_rng(0), min(len(self._places), MAX_WEIGHTS)
        # The weights have the variance 1 / shape. It widens intervals as Student's t would.
        freedom = max(count - 1, 1)
        shape = freedom / (freedom + 2) / (1 + 1.21 / freedom) ** 2
        self._weights = np.vstack(
            [np.ones(count), self._rng.gamma(shape, 1 / shape, (RESAMPLES, count))]
        )

    def total(self, amounts: Amounts) -> Floats:
        sums = np.zeros(self._weights.shape[1])
        for driver, amount in amounts:
            sums[self._places[driver]] += amount
        return np.asarray(self._weights @ sums.clip(0))

    def share(self, hits: Amounts, misses: Amounts) -> Floats:
        """A typical observation must have the amount 1."""
        halves = np.pad(self._rng.gamma(JEFFREYS, size=(2, RESAMPLES)), ((0, 0), (1, 0)))
        hit, missed = halves + np.array([self.total(hits), self.total(misses)])
        return np.asarray(hit / np.maximum(hit + missed, 1e-300))


def interval(values: Floats) -> Estimate:
    """It reaches an estimate of 0 or 1, which no resample does."""
    low, high = np.percentile(values[1:], [2.5, 97.5])
    return Estimate(*map(float, (values[0], min(low, values[0]), max(high, values[0]))))
