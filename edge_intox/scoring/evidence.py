"""A trip's evidence on each enrolled speaker who has talked in it."""

import math
from collections.abc import Collection, Iterable
from typing import Self

import numpy as np

from edge_intox import reasons
from edge_intox.errors import ProfileError
from edge_intox.events import Reason, Scored
from edge_intox.features.cues import CUES
from edge_intox.model.extractor import WindowFeatures
from edge_intox.model.folder import Model
from edge_intox.profile.profile import Profile
from edge_intox.scoring.llr import NO_WINDOWS, CueChange, LlrScorer, MeanDelta, effective_windows

# A cue is given as a reason once it has moved by this many of a sober trip's standard deviations.
MIN_REASON_DEVIATIONS = 0.5
# The precision of every LLR that is reported or compared with a threshold.
DECIMALS = 3


class Evidence:
    def __init__(self, model: Model, profiles: Iterable[Profile]) -> None:
        self.model = model
        self.profiles = {profile.name: profile for profile in profiles}
        for name, profile in self.profiles.items():
            if profile.model != model.fingerprint:
                raise ProfileError(f'"{name}" was loaded for another model. Load it again.')
        self.means: dict[str, MeanDelta] = {}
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
        """Those that have moved most for their sober variation come first. There is always one."""
        changes = self._scorer(name).changes(self.means[name], math.inf)
        z = {cue: abs(change) / std for cue, (change, std) in changes.items() if CUES[cue].words}
        least = min(MIN_REASON_DEVIATIONS, max(z.values(), default=0))
        moved = sorted((cue for cue in z if z[cue] >= least), key=lambda cue: -z[cue])
        return [reasons.cue_moved(CUES[cue], changes[cue].change) for cue in moved]

    def carry_over(self, old: Self, names: Collection[str]) -> None:
        """Take over the evidence on these speakers."""
        for name, mean in old.means.items():
            if name in names:
                self.restore(name, mean.windows, old.named_cues(name), mean.noise_db)

    def named_cues(self, name: str) -> dict[str, float]:
        return dict(zip(self.model.calibration.cues, self.means[name].cues.tolist(), strict=True))

    def restore(self, name: str, windows: int, cues: dict[str, float], noise_db: float) -> None:
        """`cues` may be another model's. One that it lacks starts at the baseline."""
        if name in self.profiles:
            values = np.array([cues.get(cue, 0.0) for cue in self.model.calibration.cues])
            self.means[name] = MeanDelta(windows, values, noise_db)

    def _scorer(self, name: str) -> LlrScorer:
        """Made when it is first needed: most of a fleet's drivers are never heard."""
        if name not in self._scorers:
            self._scorers[name] = LlrScorer(self.model.calibration, self.profiles[name].baseline)
        return self._scorers[name]
