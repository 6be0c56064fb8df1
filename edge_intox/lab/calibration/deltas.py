"""Trials as the scorer sees them: how each window differs from the baseline."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Protocol, Self

import numpy as np

from edge_intox.kernels import Floats
from edge_intox.lab.outcomes import outcome
from edge_intox.lab.trials import Trial
from edge_intox.model.extractor import WindowFeatures
from edge_intox.model.folder import Model
from edge_intox.profile.baseline import Delta, weighted_residuals
from edge_intox.scoring.alarm import MIN_ALARM_WINDOWS
from edge_intox.scoring.average import MeanDelta
from edge_intox.scoring.llr import Enrolled


class Pairing(Protocol):
    """A trip, and the enrollment that it is compared with."""

    @property
    def speaker(self) -> str: ...
    @property
    def same_day(self) -> bool: ...
    @property
    def baseline(self) -> Enrolled: ...


@dataclass(frozen=True, eq=False)
class TripDeltas:
    """All that fitting a scorer needs of a trip. A van's summary can give it too."""

    trial: Pairing
    cues: Floats  # (window, cue)
    noise_db: Floats
    weights: Floats
    ltas: Floats
    masking: Floats

    @cached_property
    def mean(self) -> MeanDelta:
        """Of the whole trip, for fitting. The detector's own average forgets and winsorizes."""
        cues, _ = weighted_residuals(self.cues, self.weights)
        weights, ltas = self.weights.mean(axis=0), self.ltas.mean(axis=0)
        noise_db, masking = float(self.noise_db.mean()), float(self.masking.mean())
        return MeanDelta(len(self.cues), cues, noise_db, weights, ltas, masking)

    @property
    def residuals(self) -> Floats:
        return weighted_residuals(self.cues, self.weights)[1]

    def window(self, index: int) -> Delta:
        return Delta(*(getattr(self, name)[index] for name in Delta._fields))


@dataclass(frozen=True, eq=False)
class TrialDeltas(TripDeltas):
    trial: Trial
    windows: Sequence[WindowFeatures] = field(kw_only=True)

    @classmethod
    def of(cls, trial: Trial, windows: Sequence[WindowFeatures], model: Model) -> Self:
        deltas = [trial.baseline.delta(window, model) for window in windows]
        return cls(trial, *map(np.array, zip(*deltas, strict=True)), windows=windows)


def scored_deltas(trials: Iterable[Trial], model: Model) -> Iterator[TrialDeltas]:
    """Of the windows that the detector scores, in the trials that have enough for an alarm."""
    for trial in trials:
        times = {each.t for each in outcome(model, [trial.profile], trial.trip).scored}
        if len(times) >= MIN_ALARM_WINDOWS:
            yield TrialDeltas.of(trial, [w for w in trial.trip.windows if w.t in times], model)


def all_deltas(trials: Iterable[Trial], model: Model) -> Iterator[TrialDeltas]:
    """Of every window, verified or not, so that two renderings of the same words compare."""
    for trial in trials:
        if len(windows := trial.trip.windows) >= MIN_ALARM_WINDOWS:
            yield TrialDeltas.of(trial, windows, model)
