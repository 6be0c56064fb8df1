"""The log-likelihood ratio (LLR) of two Gaussian mixtures:

    LLR = log p(x | alcohol) - log p(x | sober)
    p(x | H) = Σ w_k N(x; μ_k, C_k + S) / Σ w_k,  over the components k of hypothesis H

Component k has the weight w_k, mean μ_k and covariance C_k. S is the covariance of x on an
ordinary sober day.
"""

from collections.abc import Sequence

import numpy as np

from edge_intox import kernels
from edge_intox.kernels import Floats
from edge_intox.model.calibration import Cause, MixtureComponent

# Relative to the best component's. It bounds the LLR.
MIN_DENSITY = 1e-30


class Mixtures:
    def __init__(self, components: Sequence[MixtureComponent]) -> None:
        self._components = components
        self._means = np.array([each.mean for each in components])
        self._covariances = np.array([each.covariance for each in components])
        self._weights = np.array([each.weight for each in components])
        self._min_noise_db = np.array([each.min_noise_db for each in components])
        self._quiet_shares = np.array([each.quiet_share for each in components])
        intoxicated = np.array([each.intoxicated for each in components])
        self._hypotheses = np.array([intoxicated, ~intoxicated], float).T

    def llr(self, x: Floats, covariance: Floats, noise_db: float) -> Floats:
        """`x` may have a row for each of several trips. `noise_db` is beyond the baseline's."""
        intoxicated, sober = self.log_likelihoods(x, covariance, noise_db)
        return np.asarray(intoxicated - sober).reshape(x.shape[:-1])

    def log_likelihoods(self, x: Floats, covariance: Floats, noise_db: float) -> Floats:
        """As (hypothesis, trip), alcohol's first, and up to a constant."""
        residuals = np.atleast_2d(x) - self._means[:, None]
        log_densities = kernels.gaussian_log_densities(self._covariances + covariance, residuals).T
        best = log_densities.max(axis=1, keepdims=True)
        densities = np.exp(log_densities - best) + MIN_DENSITY
        # A Lombard component's weight ramps up as the trip gets noisier than the baseline.
        noise_db = max(noise_db, 1e-3)
        ramp = noise_db / np.maximum(noise_db, self._min_noise_db)
        weights = self._weights * np.maximum(ramp, self._quiet_shares)
        likelihoods = (weights * densities) @ self._hypotheses / (weights @ self._hypotheses)
        return np.asarray(np.log(likelihoods) + best).T

    def moments(self, cause: Cause) -> tuple[Floats, Floats]:
        """The mean and the covariance of what this cause does by itself."""
        weights = self._weights * [each.causes == (cause,) for each in self._components]
        weights /= weights.sum() or 1
        mean = weights @ self._means
        spread = (self._means - mean).T * weights @ (self._means - mean)
        return mean, np.tensordot(weights, self._covariances, 1) + spread
