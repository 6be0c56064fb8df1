"""The log-likelihood ratio (LLR) of two Gaussian mixtures, on a two-covariance model of sessions.

A sober driver's whole trip can lie off the baseline: another day, another road, another mood. So
windows are not independent, and their LLRs are not summed. The trip's deltas are averaged, and
the average x, less its bias in noise, is scored once:

    LLR = log p(x | alcohol) - log p(x | sober)
    p(x | H) = Σ w_k N(x; μ_k, S_k) / Σ w_k,  over the components k of hypothesis H
    S_k = C_k + B (1 + 1/D) + W (1/N + 1/n)

Component k has the weight w_k, mean μ_k and covariance C_k. B and W are the between-session and
within-session covariances. The baseline has D days and N windows, and the average n windows.
Only the last term shrinks as the trip goes on, so the LLR levels off.
"""

from typing import NamedTuple

import numpy as np

from edge_intox.kernels import Floats
from edge_intox.model.calibration import Calibration, SoberVariation
from edge_intox.profile.baseline import Baseline, Delta

# The average is exponentially weighted, so that sober hours do not hide a later change.
HALF_LIFE_WINDOWS = 30
DECAY = 0.5 ** (1 / HALF_LIFE_WINDOWS)
# Deltas are winsorized at this many standard deviations, so a laugh or a shout counts for little.
MAX_DEVIATIONS = 3.0
# Relative to the best component's. It bounds the LLR.
MIN_DENSITY = 1e-30


class MeanDelta(NamedTuple):
    """The average of a trip's deltas. `cues` may have a row for each of several trips."""

    windows: int
    cues: Floats
    noise_db: float


NO_WINDOWS = MeanDelta(0, np.zeros(()), 0.0)


class CueChange(NamedTuple):
    """How far a cue is from the baseline, and the standard deviation of that on a sober day."""

    change: float
    sober_deviation: float


class LlrScorer:
    """Scores the deltas of one driver."""

    def __init__(self, calibration: Calibration, baseline: Baseline) -> None:
        sober, components = calibration.sober, calibration.components
        self._cues, self._gains = calibration.cues, np.array(calibration.gains)
        self._bias, self._bias_per_db = np.array(sober.bias), np.array(sober.bias_per_db)
        # Scale the within-session covariance to this speaker's own. The between-session covariance
        # stays the population's: the two are uncorrelated across speakers.
        within = np.array(sober.within_session)
        ratios = baseline.window_std(np.diag(within)) / np.sqrt(np.diag(within))
        self.within = within * np.outer(ratios, ratios)
        # The covariance of an endless sober trip about the baseline: B (1 + 1/D) + W / N.
        between = floored_between(sober) * (1 + 1 / baseline.effective_days)
        self.trip_covariance = between + self.within / baseline.windows
        self._limit = MAX_DEVIATIONS * np.diag(self.trip_covariance + self.within) ** 0.5

        # Diagonalize W and each C_k + `trip_covariance` together. In component k's basis W is the
        # identity, so S_k is diagonal for every n, and scoring a window inverts no matrix.
        whitening = np.linalg.inv(np.linalg.cholesky(self.within))
        covariances = np.array([each.covariance for each in components]) + self.trip_covariance
        self._variances, rotations = np.linalg.eigh(whitening @ covariances @ whitening.T)
        bases = whitening.T @ rotations
        self._bases = np.hstack(list(bases))
        self._means = np.einsum("kc,kcb->kb", [each.mean for each in components], bases)
        self._weights = np.array([each.weight for each in components])
        self._min_noise_db = np.array([each.min_noise_db for each in components])
        intoxicated = np.array([each.intoxicated for each in components])
        self._hypotheses = np.array([intoxicated, ~intoxicated], float).T

    def update(self, mean: MeanDelta, delta: Delta) -> MeanDelta:
        rate = (1 - DECAY) / (1 - DECAY ** (mean.windows + 1))
        return MeanDelta(
            mean.windows + 1,
            mean.cues + rate * (delta.cues.clip(-self._limit, self._limit) - mean.cues),
            mean.noise_db + rate * (delta.noise_db - mean.noise_db),
        )

    def llr(self, mean: MeanDelta) -> Floats:
        variances = self._variances + 1 / effective_windows(mean.windows)
        projected = self.debiased(mean) @ self._bases
        residuals = projected.reshape(*mean.cues.shape[:-1], *variances.shape) - self._means
        log_densities = -(residuals**2 / variances + np.log(variances)).sum(axis=-1) / 2
        densities = np.exp(log_densities - log_densities.max(axis=-1, keepdims=True)) + MIN_DENSITY
        # A Lombard component's weight ramps up from 0 as the trip gets noisier than the baseline.
        noise_db = max(mean.noise_db, 1e-3)
        weights = self._weights * noise_db / np.maximum(noise_db, self._min_noise_db)
        likelihoods = (weights * densities) @ self._hypotheses / (weights @ self._hypotheses)
        intoxicated, sober = np.log(likelihoods).T
        return np.asarray(intoxicated - sober)

    def debiased(self, mean: MeanDelta) -> Floats:
        """The change in each cue, less what noise does to its measurement."""
        return np.asarray(mean.cues - self._bias - mean.noise_db * self._bias_per_db)

    def changes(self, mean: MeanDelta, windows: float) -> dict[str, CueChange]:
        """By cue, in the units of what it measures, beside a sober trip of so many windows."""
        deviations = np.diag(self.trip_covariance + self.within / windows) ** 0.5
        pairs = np.column_stack([self.debiased(mean), deviations]) / self._gains[:, None]
        return {
            name: CueChange(*pair) for name, pair in zip(self._cues, pairs.tolist(), strict=True)
        }


def floored_between(sober: SoberVariation) -> Floats:
    """The B that is scored with: as measured, with each variance raised to its floor."""
    between = np.array(sober.between_session)
    np.fill_diagonal(between, np.maximum(between.diagonal(), sober.variance_floor))
    return between


def effective_windows(windows: int) -> float:
    """The n for which a plain mean has the variance of the exponentially weighted one."""
    faded: float = DECAY**windows
    return float((1 + DECAY) * (1 - faded) / ((1 - DECAY) * (1 + faded)))
