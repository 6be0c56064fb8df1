"""A trip's evidence on each enrolled speaker who has talked in it."""

import math
from collections.abc import Collection, Iterable, Mapping
from typing import Annotated

import msgspec
import numpy as np
from msgspec import Meta

from edge_intox import reasons
from edge_intox.errors import ProfileError
from edge_intox.events import CuesTogether, Reason, Scored
from edge_intox.features.cues import CUES
from edge_intox.model.calibration import Cause
from edge_intox.model.extractor import WindowFeatures
from edge_intox.model.folder import Model
from edge_intox.profile.profile import Profile
from edge_intox.scoring.llr import NO_WINDOWS, CueChange, LlrScorer, MeanDelta, effective_windows

# A cue is given as a reason once it has moved by this many of a sober trip's standard deviations.
MIN_REASON_DEVIATIONS = 0.5
# The precision of every LLR that is reported or compared with a threshold.
DECIMALS = 3


class SavedMean(msgspec.Struct, frozen=True):
    """A `MeanDelta` with its cues named, so that it outlasts a change of model."""

    windows: Annotated[int, Meta(ge=1, le=10**9)]
    cues: dict[str, Annotated[float, Meta(gt=-1e6, lt=1e6)]]
    noise_db: Annotated[float, Meta(gt=-1e3, lt=1e3)]


class Evidence:
    def __init__(self, model: Model, profiles: Iterable[Profile]) -> None:
        self.model = model
        self.profiles = {profile.name: profile for profile in profiles}
        for name, profile in self.profiles.items():
            if profile.model != model.fingerprint:
                raise ProfileError(f'"{name}" was loaded for another model. Load it again.')
        self.means: dict[str, MeanDelta] = {}
        self._dormant: dict[str, SavedMean] = {}  # of speakers whose profile is missing
        self._scorers: dict[str, LlrScorer] = {}

    def __contains__(self, name: str | None) -> bool:
        return name in self.means

    def add(self, name: str, window: WindowFeatures) -> Scored:
        scorer, delta = self._scorer(name), self.profiles[name].baseline.delta(window, self.model)
        self.means[name] = scorer.update(self.means.get(name, NO_WINDOWS), delta)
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

    def moved_cues(self, name: str) -> list[Reason]:
        """The cues that have moved the way alcohol moves them, the clearest first."""
        calibration = self.model.calibration
        changes = self._scorer(name).changes(self.means[name], math.inf)
        alcohol = [each for each in calibration.components if each.causes == (Cause.ALCOHOL,)]
        signs = np.sign(
            sum((np.multiply(e.mean, e.weight) for e in alcohol), np.zeros(len(changes)))
        )
        z = {
            cue: sign * change / std
            for (cue, (change, std)), sign in zip(changes.items(), signs, strict=True)
            if CUES[cue].words and sign * change > 0
        }
        least = min(MIN_REASON_DEVIATIONS, max(z.values(), default=0))
        moved = sorted((cue for cue in z if z[cue] >= least), key=lambda cue: -z[cue])
        return [reasons.cue_moved(CUES[c], changes[c].change) for c in moved] or [CuesTogether()]

    def save(self) -> dict[str, SavedMean]:
        cues = self.model.calibration.cues
        return self._dormant | {
            name: SavedMean(windows, dict(zip(cues, values.tolist(), strict=True)), noise_db)
            for name, (windows, values, noise_db) in self.means.items()
        }

    def restore(self, saved: Mapping[str, SavedMean], names: Collection[str | None]) -> None:
        """Take up the evidence on these speakers. A cue that it lacks starts at the baseline."""
        for name, mean in saved.items():
            if name in names and name in self.profiles:
                values = [mean.cues.get(cue, 0.0) for cue in self.model.calibration.cues]
                self.means[name] = MeanDelta(mean.windows, np.array(values), mean.noise_db)
            elif name in names:
                self._dormant[name] = mean

    def forget(self, name: str) -> None:
        self.means.pop(name, None)
        self._dormant.pop(name, None)

    def _scorer(self, name: str) -> LlrScorer:
        """Made when it is first needed: most of a fleet's drivers are never heard."""
        if name not in self._scorers:
            self._scorers[name] = LlrScorer(self.model.calibration, self.profiles[name].baseline)
        return self._scorers[name]
