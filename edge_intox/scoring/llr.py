"""Scores one driver's deltas, on a two-covariance model of sessions.

A sober driver's whole trip can lie off the baseline: another day, another road, another mood. So
windows are not independent, and their LLRs are not summed. The trip's deltas are averaged, and
the average, less what is expected of it, is scored once. On an ordinary day its covariance is

    S = B (1 + 1/D) + W (1/N + 1/n) + E m²

B and W are the between-session and within-session covariances. The baseline has D days and N
windows, and the average n windows. E is the error that masking m gives the cues. Only W/n shrinks
as the trip goes on, so the LLR levels off. A learned baseline moves what is expected, and replaces
the terms in B and N.
"""

import math
from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from edge_intox.kernels import Floats
from edge_intox.model.calibration import Calibration, Cause, SoberVariation
from edge_intox.network.head import SECOND_SOURCE
from edge_intox.network.normalization import map_std
from edge_intox.profile.baseline import Delta
from edge_intox.scoring.average import MeanDelta, effective_windows, sampling_covariance
from edge_intox.scoring.learning import Dated, LearnedBaseline
from edge_intox.scoring.mixture import Mixtures

# Deltas are winsorized at this many standard deviations, so a laugh or a shout counts for little.
MAX_DEVIATIONS = 3.0


class CueChange(NamedTuple):
    """How far a cue is from the baseline, and the standard deviation of that on a sober day."""

    change: float
    sober_deviation: float


class Enrolled(Protocol):
    """All that the scorer needs of a `Baseline`. None of it tells a voice."""

    @property
    def windows(self) -> int: ...
    @property
    def effective_days(self) -> float: ...
    @property
    def weights(self) -> Floats: ...
    @property
    def scatter(self) -> Floats: ...


class LlrScorer:
    def __init__(
        self, calibration: Calibration, baseline: Enrolled, past: Sequence[Dated] = ()
    ) -> None:
        sober, self.mixtures = calibration.sober, Mixtures(calibration.components)
        self._cues, self._gains = calibration.cues, np.array(calibration.gains)
        self._bias, self._bias_per_db = np.array(sober.bias), np.array(sober.bias_per_db)
        self._bias_per_masking = np.array(sober.bias_per_masking or 0.0)
        self._masking_covariance = np.array(sober.masking_covariance or 0.0)
        # Scale the within-session covariance to this speaker's own. The between-session covariance
        # stays the population's: the two are uncorrelated across speakers.
        within, between = np.array(sober.within_session), floored_between(sober)
        own_std = map_std(baseline.scatter, baseline.windows, np.diag(within))
        ratios = own_std / np.sqrt(np.diag(within))
        self.within = within * np.outer(ratios, ratios)
        # The covariance of the enrollment's mean about the driver's, and of an endless sober trip.
        error = sampling_covariance(self.within, baseline.windows, baseline.weights)
        error += between / baseline.effective_days
        self.trip_covariance = between + error
        self._limit = MAX_DEVIATIONS * np.diag(self.trip_covariance + self.within) ** 0.5
        self._is_enrolled = baseline.weights > 0
        self.learned = None
        if past:
            trips = [(day, mean._replace(cues=self._unbiased(mean))) for day, mean in past]
            errors = [self.error(mean, mean.windows) for _, mean in past]
            self.learned = LearnedBaseline(trips, errors, self.mixtures, between, error)

    def winsorized(self, delta: Delta) -> Delta:
        return delta._replace(cues=np.minimum(np.maximum(delta.cues, -self._limit), self._limit))

    def update(self, mean: MeanDelta, delta: Delta) -> MeanDelta:
        return mean.after(self.winsorized(delta))

    def llr(self, mean: MeanDelta) -> Floats:
        x, covariance = self._compared(mean, effective_windows(mean.windows))
        return self.mixtures.llr(x, covariance, mean.noise_db)

    def sober_log_likelihood(self, mean: MeanDelta) -> float:
        x, covariance = self._compared(mean, effective_windows(mean.windows))
        return float(self.mixtures.log_likelihoods(x, covariance, mean.noise_db)[1, 0])

    def debiased(self, mean: MeanDelta) -> Floats:
        """The change in each cue, less what is expected of a sober trip in these conditions."""
        return self._compared(mean, 1)[0]

    def changes(self, mean: MeanDelta, windows: float) -> dict[str, CueChange]:
        """By cue, in the units of what it measures, beside a sober trip of so many windows."""
        x, covariance = self._compared(mean, windows)
        x -= self._from_a_second_source(x)
        x *= self._is_enrolled & (np.asarray(mean.weights) > 0)
        pairs = np.column_stack([x, np.diag(covariance) ** 0.5]) / self._gains[:, None]
        return {
            name: CueChange(*pair) for name, pair in zip(self._cues, pairs.tolist(), strict=True)
        }

    def measured_changes(self, mean: MeanDelta) -> dict[str, float]:
        """Of the cues that both the enrollment and the trip hold."""
        changes = [each.change for each in self.changes(mean, math.inf).values()]
        return self._by_cue(changes, np.asarray(mean.weights) > 0)

    def drift(self) -> dict[str, float]:
        """How far learning has moved each cue's baseline, in the units of what it measures."""
        offset = self.learned.drift() if self.learned else np.zeros(len(self._cues))
        return self._by_cue((offset / self._gains).tolist())

    def error(self, mean: MeanDelta, windows: float) -> Floats:
        """The covariance of the measurement about the trip's true mean: W/n + E m²."""
        sampling = sampling_covariance(self.within, windows, mean.weights)
        return np.asarray(sampling + self._masking_covariance * mean.masking**2)

    def _by_cue(
        self, values: list[float], is_known: NDArray[np.bool_] | bool = True
    ) -> dict[str, float]:
        return dict(compress(zip(self._cues, values, strict=True), self._is_enrolled & is_known))

    def _compared(self, mean: MeanDelta, windows: float) -> tuple[Floats, Floats]:
        """Return x and S."""
        x, error = self._unbiased(mean), self.error(mean, windows)
        if not self.learned:
            return x, self.trip_covariance + error
        offset, covariance = self.learned.expected(mean)
        return x - offset, covariance + error

    def _from_a_second_source(self, x: Floats) -> Floats:
        """What one of that level does to the other cues, on average. The LLR has its own doubt."""
        is_level = np.equal(self._cues, SECOND_SOURCE)
        typical, _ = self.mixtures.moments(Cause.SECOND_SOURCE)
        share = x @ is_level / level if (level := typical @ is_level) > 0 else 0.0
        return np.asarray(typical * ~is_level * max(share, 0))

    def _unbiased(self, mean: MeanDelta) -> Floats:
        """Less what noise does to the measurement, for anybody."""
        noise = mean.noise_db * self._bias_per_db + mean.masking * self._bias_per_masking
        return np.asarray(mean.cues - self._bias - noise)


def floored_between(sober: SoberVariation) -> Floats:
    """The B that is scored with: as measured, with each variance raised to its floor."""
    between = np.array(sober.between_session)
    np.fill_diagonal(between, np.maximum(between.diagonal(), sober.variance_floor))
    return between
