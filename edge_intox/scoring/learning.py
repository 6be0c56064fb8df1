"""A baseline learned from a driver's own trips, by Gaussian process regression of each cue:

    a trip's mean = the driver's mean + their response to its noise + its microphone + its day

The enrollment is one more observation. A microphone is known by its LTAS. As in Bone et al.'s
iterative normalization, most trips are taken to be sober: each is scored against the other days,
and then counts by its probability of being sober.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from edge_intox.kernels import Floats
from edge_intox.model.calibration import Cause
from edge_intox.scoring.average import MeanDelta
from edge_intox.scoring.mixture import Mixtures

# A past trip's day, and its mean. Trips with equal days share the weight of one.
Dated = tuple[object, MeanDelta]

ITERATIONS = 4
# The share of impaired trips is estimated, from this prior, which counts as so many days.
IMPAIRED_SHARE, IMPAIRED_PRIOR_DAYS, MAX_IMPAIRED_SHARE = 0.2, 6, 0.5
# In a driver's own variance between days, the population's counts as so many days.
VARIANCE_PRIOR_DAYS = 10
# A variance from few days gives heavier tails than a Gaussian's, as in Student's t. So it is
# widened by this over the number of days, and kept within these ratios to the population's.
VARIANCE_DOUBT_DAYS, VARIANCE_RATIOS = 1, (0.6, 2.5)
# Whatever the trips show, the baseline moves towards alcohol by at most this share of its effect.
MAX_DRIFT, DRIFT_STEPS = 0.4, 5
# Trips whose LTAS differ by less (root mean square) are on one microphone. On dev speakers, that
# holds for nine in ten pairs of sessions.
MICROPHONE_DB = 2.5
# The calibration's Lombard speech is that in about this much more noise than the enrollment's.
LOMBARD_NOISE_DB = 10.0
# The prior variance of the driver's mean, in units of the enrollment's error: it says nothing.
FLAT = 100.0


class _Fit(NamedTuple):
    precision: Floats  # (cue, observation, observation)
    coefficients: Floats  # (cue, observation)
    slope_variance: Floats
    log_likelihood: float


class Microphones:
    """Groups trips by their LTAS, which is relative to the enrollment's. That is microphone 0."""

    def __init__(self, spectra: Sequence[Floats | float]) -> None:
        self.heard = [0]  # the microphone of the enrollment, and of each trip
        self._centres = np.zeros((1, np.size(spectra[0])))
        for ltas in spectra:
            if (found := self.known(ltas)) is None:
                found, self._centres = len(self._centres), np.vstack([self._centres, ltas])
            self.heard.append(found)
            self._centres[found] += (ltas - self._centres[found]) / self.heard.count(found)

    def known(self, ltas: Floats | float) -> int | None:
        distances = ((self._centres - ltas) ** 2).mean(axis=1)
        return int(distances.argmin()) if distances.min() < MICROPHONE_DB**2 else None


class LearnedBaseline:
    def __init__(
        self,
        trips: Sequence[Dated],
        errors: Sequence[Floats],
        mixtures: Mixtures,
        between: Floats,
        enrollment_error: Floats,
    ) -> None:
        self._mixtures, self._between, self._enrollment_error = mixtures, between, enrollment_error
        self._trips = means = [mean for _, mean in trips]
        days = np.array([object(), *(day for day, _ in trips)], object)
        self._same_day = days[:, None] == days
        self._shares = 1 / self._same_day[1:].sum(axis=1)
        self._errors = errors  # the covariance of each trip's measurement
        # Observation 0 is the enrollment, from which all deltas are measured.
        self._values = np.array([np.zeros(len(between)), *(each.cues for each in means)]).T
        self._noise_db = np.array([0, *(max(each.noise_db, 0) for each in means)])
        self._microphones = Microphones([each.ltas for each in means])

        (lombard, lombard_spread), (channel, channel_spread) = (
            mixtures.moments(cause) for cause in (Cause.LOMBARD, Cause.CHANNEL)
        )
        self._lombard_variance = (lombard**2 + np.diag(lombard_spread)) / LOMBARD_NOISE_DB**2
        self._microphone_variance = (channel**2 + np.diag(channel_spread)) / 2
        # A drift is measured by the linear discriminant of alcohol against the sober causes.
        self._alcohol, _ = mixtures.moments(Cause.ALCOHOL)
        sober = between + enrollment_error + np.outer(lombard, lombard) + lombard_spread
        direction = np.linalg.solve(sober + channel_spread, self._alcohol)
        self._discriminant = direction / (direction @ self._alcohol or 1)

        self.variance_ratios = np.ones(len(between))
        variances = np.broadcast_to(np.diag(enrollment_error)[:, None], self._values.shape)
        self.sober = self._sober(np.zeros_like(self._values), variances)
        for _ in range(ITERATIONS):
            self._refit()
        self._fit = self._best_fit()

    def expected(self, mean: MeanDelta) -> tuple[Floats, Floats]:
        """Return the mean and the covariance of an endless sober trip in these conditions."""
        offset, variance = self._predicted(mean)
        offset = offset - self._excess(offset, mean.noise_db) * self._alcohol
        return offset, self._covariance(variance)

    def drift(self) -> Floats:
        """From the enrollment, for a trip in the conditions of the last."""
        return self.expected(self._trips[-1])[0]

    @property
    def is_bounded(self) -> bool:
        """Whether that drift would be greater, but for `MAX_DRIFT`."""
        last = self._trips[-1]
        return self._excess(self._predicted(last)[0], last.noise_db) > 0

    def _excess(self, offset: Floats, noise_db: float) -> float:
        """The share of alcohol's effect that must be taken out of a predicted offset.

        On the linear discriminant, a fall in one cue makes room for a rise in the others. So the
        LLR bounds it too, but never takes the baseline past the enrollment.
        """
        if (drift := float(self._discriminant @ offset)) <= 0:
            return 0.0
        shares = np.linspace(max(drift - MAX_DRIFT, 0), drift, DRIFT_STEPS)
        offsets = np.vstack([MAX_DRIFT * self._alcohol, offset - np.outer(shares, self._alcohol)])
        limit, *llrs = self._mixtures.llr(offsets, self._between + self._enrollment_error, noise_db)
        return float(np.interp(-limit, -np.minimum.accumulate(llrs), shares))

    def _refit(self) -> None:
        """One step of expectation-maximization, predicting each day from all the others."""
        fit = self._best_fit()
        left_out = np.linalg.inv(fit.precision * self._same_day)
        residuals = np.vecdot(left_out, fit.coefficients[:, None])
        variances = np.maximum(left_out.diagonal(axis1=1, axis2=2) - self._noise_variances(), 0)
        offsets = self._values - residuals
        offsets -= np.outer(self._alcohol, np.maximum(self._discriminant @ offsets - MAX_DRIFT, 0))
        self.sober = self._sober(offsets, variances)

        day = np.diag(self._between)[:, None]
        unexplained = variances[:, 1:] + np.transpose([np.diag(each) for each in self._errors])
        ratios = (residuals[:, 1:] ** 2 - unexplained) / day
        # A day says little about the variance where most of its residual has another cause.
        weights = self._shares * self.sober * (day / (day + unexplained)) ** 2
        days = weights.sum(axis=1) + VARIANCE_PRIOR_DAYS
        pooled = ((weights * ratios).sum(axis=1) + VARIANCE_PRIOR_DAYS) / days
        self.variance_ratios = (pooled * (1 + VARIANCE_DOUBT_DAYS / days)).clip(*VARIANCE_RATIOS)

    def _sober(self, offsets: Floats, variances: Floats) -> Floats:
        """The probability of each trip, from predictions as (cue, observation)."""
        llrs = []
        for place, (trip, error) in enumerate(zip(self._trips, self._errors, strict=True), 1):
            covariance = self._covariance(variances[:, place]) + error
            llrs.append(
                self._mixtures.llr(trip.cues - offsets[:, place], covariance, trip.noise_db)
            )
        odds = np.exp(llrs)
        share = IMPAIRED_SHARE
        for _ in range(ITERATIONS):
            impaired = share * odds / (share * odds + 1 - share)
            seen = self._shares @ impaired + IMPAIRED_SHARE * IMPAIRED_PRIOR_DAYS
            share = min(seen / (self._shares.sum() + IMPAIRED_PRIOR_DAYS), MAX_IMPAIRED_SHARE)
        return np.asarray(np.maximum(1 - impaired, 1e-3))

    def _best_fit(self) -> _Fit:
        """Some drivers raise their voice over noise, and some do not. Take the likelier."""
        fits = (self._fitted(self._lombard_variance * responds) for responds in (0, 1))
        return max(fits, key=lambda fit: fit.log_likelihood)

    def _fitted(self, slope_variance: Floats) -> _Fit:
        kernel = self._kernel(self._noise_db, self._microphones.heard, slope_variance)
        kernel += self._noise_variances()[:, :, None] * np.eye(len(self._noise_db))
        precision = np.linalg.inv(kernel)
        coefficients = np.vecdot(precision, self._values[:, None])
        misfit = np.vdot(coefficients, self._values) + np.linalg.slogdet(kernel).logabsdet.sum()
        return _Fit(precision, coefficients, slope_variance, -float(misfit) / 2)

    def _predicted(self, mean: MeanDelta) -> tuple[Floats, Floats]:
        fit, noise_db = self._fit, max(mean.noise_db, 0)
        # A new one counts as the enrollment's. The scorer's own components allow for its effect.
        microphone = self._microphones.known(mean.ltas) or 0
        kernel = self._kernel(np.array([noise_db]), [microphone], fit.slope_variance)[:, 0]
        prior = FLAT * np.diag(self._enrollment_error) + self._microphone_variance
        prior = prior + fit.slope_variance * noise_db**2
        explained = np.vecdot(np.vecdot(fit.precision, kernel[:, None]), kernel)
        return np.vecdot(kernel, fit.coefficients), np.maximum(prior - explained, 0)

    def _kernel(self, noise_db: Floats, microphones: list[int], slope_variance: Floats) -> Floats:
        """Return the prior covariance of (cue, these conditions, each observation)."""
        is_shared = np.equal.outer(microphones, self._microphones.heard)
        kernel = np.multiply.outer(self._microphone_variance, is_shared)
        kernel += np.multiply.outer(slope_variance, np.outer(noise_db, self._noise_db))
        return np.asarray(kernel + FLAT * np.diag(self._enrollment_error)[:, None, None])

    def _noise_variances(self) -> Floats:
        """Of (cue, observation) about the regression. A trip of little weight has much."""
        day = np.diag(self._between) * self.variance_ratios
        trips = np.transpose([day + np.diag(each) for each in self._errors])
        return np.column_stack(
            [np.diag(self._enrollment_error), trips / (self._shares * self.sober)]
        )

    def _covariance(self, error_variance: Floats) -> Floats:
        """The driver's own days and the baseline's error, correlated as the population's days."""
        scale = np.sqrt(self.variance_ratios + error_variance / np.diag(self._between))
        return np.asarray(self._between * np.outer(scale, scale))
