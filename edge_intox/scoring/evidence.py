"""A trip's evidence on each enrolled speaker who has talked in it."""

import math
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from typing import Annotated

import msgspec
import numpy as np
from msgspec import Meta
from msgspec.structs import replace

from edge_intox import reasons
from edge_intox.errors import ProfileError
from edge_intox.events import CuesTogether, Reason, Scored, Statistics
from edge_intox.features.cues import CUES, in_true_units
from edge_intox.model.calibration import Cause
from edge_intox.model.extractor import WindowFeatures
from edge_intox.model.folder import Model
from edge_intox.profile.baseline import Baseline
from edge_intox.profile.history import Number, PastTrip
from edge_intox.profile.profile import AnyProfile
from edge_intox.scoring.average import NO_WINDOWS, MeanDelta, effective_windows, parts_after, pooled
from edge_intox.scoring.llr import CueChange, LlrScorer
from edge_intox.scoring.past import as_past_trip, as_statistics, driver_scorer

# A cue is given as a reason once it has moved by this many of a sober trip's standard deviations.
MIN_REASON_DEVIATIONS = 0.5
# The precision of every LLR that is reported or compared with a threshold.
DECIMALS = 3


class BaselineId(msgspec.Struct, frozen=True):
    """Enough to tell one enrollment from another, and too little to tell a voice."""

    model: str
    windows: int
    cue_sum: float


class SavedMean(msgspec.Struct, frozen=True):
    """A `MeanDelta` with its cues named, so that it outlasts a change of model."""

    windows: Annotated[int, Meta(ge=1, le=10**9)]
    cues: dict[str, Number]
    noise_db: Annotated[float, Meta(gt=-1e3, lt=1e3)]
    weights: dict[str, Annotated[float, Meta(ge=0, lt=1e3)]] = {}
    ltas: dict[str, list[Number]] = {}  # by the name of the cue that measured it
    masking: Number = 0.0
    parts: tuple[SavedMean, ...] = ()  # the same without forgetting
    baseline: BaselineId | None = None  # that it was scored against; earlier releases do not say


class Evidence:
    def __init__(self, model: Model, profiles: Iterable[AnyProfile]) -> None:
        self.model = model
        self.profiles = {profile.name: profile for profile in profiles}
        for name, profile in self.profiles.items():
            if profile.model != model.fingerprint:
                raise ProfileError(f'"{name}" was loaded for another model. Load it again.')
        self.means: dict[str, MeanDelta] = {}
        self._parts: dict[str, list[MeanDelta]] = {}  # the same without forgetting
        self._dormant: dict[str, SavedMean] = {}  # of speakers whose profile is missing
        self._scorers: dict[str, LlrScorer] = {}

    def __contains__(self, name: str | None) -> bool:
        return name in self.means

    def can_score(self, name: str) -> bool:
        with suppress(KeyError, ProfileError):
            return bool(self.baseline(name))
        return False

    def baseline(self, name: str) -> Baseline:
        return self.profiles[name].whole().baseline

    def is_outdated(self, name: str, saved: SavedMean) -> bool:
        """Whether it was scored against another baseline. Fitting the same speech again is none."""
        if not (old := saved.baseline) or not self.can_score(name):
            return False
        new = self._baseline_id(name)
        is_same = (old.model, old.windows) == (new.model, new.windows)
        return not (is_same and math.isclose(old.cue_sum, new.cue_sum, abs_tol=1e-3))

    def add(self, name: str, window: WindowFeatures) -> Scored:
        scorer, delta = self._scorer(name), self.baseline(name).delta(window, self.model)
        bounded = scorer.winsorized(delta)
        self.means[name] = self.means.get(name, NO_WINDOWS).after(bounded)
        self._parts[name] = parts_after(self._parts.get(name, ()), bounded)
        score = round(float(scorer.llr(MeanDelta(1, *delta))), DECIMALS)
        return Scored(window.t, name, score, self.llr(name), round(window.snr_db, 1))

    def llr(self, name: str) -> float:
        return round(float(self._scorer(name).llr(self.means[name])), DECIMALS)

    def windows(self) -> dict[str, int]:
        return {name: mean.windows for name, mean in self.means.items()}

    def changes(self, name: str) -> dict[str, CueChange]:
        if not (mean := self.means.get(name)):
            return {}
        return self._scorer(name).changes(mean, effective_windows(mean.windows))

    def mean_changes(self, name: str) -> dict[str, float]:
        """Over the whole trip, in true units, by each cue's key."""
        return in_true_units(self._scorer(name).measured_changes(pooled(self._parts[name])))

    def past_trip(self, name: str) -> PastTrip:
        return as_past_trip(pooled(self._parts[name]), self.baseline(name), self.model)

    def statistics(self, name: str) -> Statistics:
        return as_statistics(self._parts[name], self.baseline(name), self.model)

    def moved_cues(self, name: str) -> list[Reason]:
        """The cues that have moved the way alcohol moves them, the clearest first."""
        scorer = self._scorer(name)
        changes = scorer.changes(self.means[name], math.inf)
        signs = np.sign(scorer.mixtures.moments(Cause.ALCOHOL)[0])
        z = {
            cue: sign * change / std
            for (cue, (change, std)), sign in zip(changes.items(), signs, strict=True)
            if CUES[cue].words and sign * change > 0
        }
        least = min(MIN_REASON_DEVIATIONS, max(z.values(), default=0))
        moved = sorted((cue for cue in z if z[cue] >= least), key=lambda cue: -z[cue])
        return [reasons.cue_moved(CUES[c], changes[c].change) for c in moved] or [CuesTogether()]

    def save(self) -> dict[str, SavedMean]:
        return self._dormant | {
            name: replace(
                self._saved(name, mean),
                parts=tuple(self._saved(name, e) for e in self._parts[name]),
                baseline=self._baseline_id(name),
            )
            for name, mean in self.means.items()
        }

    def restore(self, saved: Mapping[str, SavedMean], names: Collection[str | None]) -> None:
        """Take up the evidence on these speakers. A cue that it lacks starts with no weight."""
        for name, mean in saved.items():
            if name in names and self.can_score(name):
                self.means[name] = self._restored(name, mean)
                self._parts[name] = [self._restored(name, each) for each in mean.parts or [mean]]
            elif name in names:
                self._dormant[name] = mean

    def forget(self, name: str) -> None:
        self.means.pop(name, None)
        self._parts.pop(name, None)
        self._dormant.pop(name, None)

    def _baseline_id(self, name: str) -> BaselineId:
        baseline = self.baseline(name)
        return BaselineId(self.model.fingerprint, baseline.windows, float(baseline.mean.sum()))

    def _saved(self, name: str, mean: MeanDelta) -> SavedMean:
        cues, weights = (
            dict(zip(self.model.calibration.cues, each.tolist(), strict=True))
            for each in np.broadcast_arrays(mean.cues, mean.weights)
        )
        ltas = self.baseline(name).ltas_cue
        shape = {ltas: np.ravel(mean.ltas).tolist()} if ltas else {}
        return SavedMean(mean.windows, cues, mean.noise_db, weights, shape, mean.masking)

    def _restored(self, name: str, saved: SavedMean) -> MeanDelta:
        names, baseline = self.model.calibration.cues, self.baseline(name)
        cues = np.array([saved.cues.get(cue, 0.0) for cue in names])
        weights = np.array([saved.weights.get(cue, float(cue in saved.cues)) for cue in names])
        ltas = baseline.stored_ltas(saved.ltas, default=np.zeros_like(baseline.ltas))
        return MeanDelta(saved.windows, cues, saved.noise_db, weights, ltas, saved.masking)

    def _scorer(self, name: str) -> LlrScorer:
        """Made when it is first needed: most of a fleet's drivers are never heard."""
        if name not in self._scorers:
            self._scorers[name] = driver_scorer(self.profiles[name].whole(), self.model)
        return self._scorers[name]
