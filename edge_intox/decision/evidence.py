"""How much a trip's speech says for intoxication.

A sober driver's whole trip can sit off the enrollment: another day, another road, another mood.
So windows are not independent votes. They are averaged, which removes only the noise between
windows, and the average is weighed against each explanation that the model has for it. Evidence
is the log-likelihood ratio of the intoxicated explanations to the sober ones. It levels off as
speech goes on, and it falls again for a change far beyond what alcohol does.
"""

from typing import Annotated, NamedTuple

import msgspec
import numpy as np
from msgspec import Meta

from edge_intox.drivers.profile import Profile
from edge_intox.model.head import Floats
from edge_intox.model.manifest import CUES, Calibration

# Speech counts half after this many more windows, so sober hours do not hide a later change.
HALF_LIFE_WINDOWS = 30
DECAY = 0.5 ** (1 / HALF_LIFE_WINDOWS)
# No single window (a laugh, a shout) counts as more than this many deviations.
MAX_DEVIATIONS = 3.0
SIZE = len(CUES) + 1


class Average(msgspec.Struct, frozen=True):
    """A fading average of `Profile.change`."""

    windows: int = 0
    change: Annotated[tuple[float, ...], Meta(min_length=SIZE, max_length=SIZE)] = (0.0,) * SIZE


class Cue(NamedTuple):
    """How far one of `CUES` is from the enrollment, and how far it is on a sober day."""

    change: float
    sober_deviation: float


class Scale:
    """Weighs changes in one driver's speech."""

    def __init__(self, calibration: Calibration, profile: Profile) -> None:
        sober, explanations = calibration.sober, calibration.explanations
        self._gains = np.array(calibration.gains)
        self._bias, self._bias_per_db = np.array(sober.bias), np.array(sober.bias_per_db)
        # A lively speaker's windows vary more than a flat one's. Their days do not.
        liveliness = profile.cue_deviation / np.sqrt(np.diag(sober.window))
        self._window = np.array(sober.window) * np.outer(liveliness, liveliness)
        days = np.array(sober.day) * (1 + 1 / profile.days)
        self.offset = days + self._window / profile.windows
        self._limit = np.append(MAX_DEVIATIONS * np.diag(self.offset + self._window) ** 0.5, np.inf)
        # Along an explanation's own axes, a window's variance is 1 and its spread is diagonal.
        whitening = np.linalg.inv(np.linalg.cholesky(self._window))
        spreads = np.array([each.spread for each in explanations]) + self.offset
        self._variances, rotations = np.linalg.eigh(whitening @ spreads @ whitening.T)
        axes = whitening.T @ rotations
        self._axes = np.hstack(list(axes))
        self._centres = np.einsum("ec,eca->ea", [each.shift for each in explanations], axes)
        self._priors = np.array([each.prior for each in explanations])
        self._needs_noise_db = np.array([each.needs_noise_db for each in explanations])
        intoxicated = np.array([each.intoxicated for each in explanations])
        self._sides = np.column_stack([intoxicated, ~intoxicated]).astype(float)

    def add(self, average: Average, change: Floats) -> Average:
        moved = self.moved(np.array(average.change), change, average.windows + 1)
        return Average(average.windows + 1, tuple(moved.tolist()))

    def moved(self, mean: Floats, change: Floats, windows: int) -> Floats:
        """Return the average once `change` has come as its last of `windows` windows."""
        weight = (1 - DECAY) / (1 - DECAY**windows)
        return np.asarray(mean + weight * (change.clip(-self._limit, self._limit) - mean))

    def unexplained(self, mean: Floats) -> Floats:
        """Return the change in each cue, less what noise does to its measurement."""
        return np.asarray(mean[..., :-1] - self._bias - mean[..., -1:] * self._bias_per_db)

    def cues(self, average: Average) -> dict[str, Cue]:
        """In the units of what they measure."""
        changes = self.unexplained(np.array(average.change)) / self._gains
        variances = np.diag(self.offset + self._window * _noise_share(average.windows))
        deviations = np.sqrt(variances) / self._gains
        return dict(zip(CUES, map(Cue, changes.tolist(), deviations.tolist()), strict=True))

    def weigh(self, mean: Floats, windows: int) -> Floats:
        """Return the evidence in an average over `windows` windows, or in each row of many."""
        variances = self._variances + _noise_share(windows)
        places = (self.unexplained(mean) @ self._axes).reshape(*mean.shape[:-1], *variances.shape)
        log_densities = -((places - self._centres) ** 2 / variances + np.log(variances)).sum(-1) / 2
        densities = np.exp(log_densities - log_densities.max(axis=-1, keepdims=True)) + 1e-30
        noise_db = np.maximum(mean[..., -1:], 1e-3)
        priors = self._priors * noise_db / np.maximum(noise_db, self._needs_noise_db)
        likelihoods = np.log((priors * densities) @ self._sides / (priors @ self._sides))
        return np.asarray(likelihoods[..., 0] - likelihoods[..., 1])


def _noise_share(windows: int) -> float:
    """How much of one window's variance a fading average keeps: 1 / n, at first."""
    faded: float = DECAY**windows
    return float((1 - DECAY) * (1 + faded) / ((1 + DECAY) * (1 - faded)))
