"""A driver's profile: what one model makes of their sober speech."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from edge_intox.errors import EnrollmentError, ProfileError
from edge_intox.kernels import Floats
from edge_intox.model.folder import Model
from edge_intox.network.head import length_normalized
from edge_intox.profile.baseline import Baseline, SoberSession

MAX_SESSIONS = 10


@dataclass(frozen=True, eq=False)
class Profile:
    """It never changes by itself, or it would learn a drunk voice as normal."""

    name: str
    model: str  # the fingerprint of the model that it was fitted for
    speaker_embedding: Floats
    narrowness: float
    baseline: Baseline

    @classmethod
    def fit(cls, name: str, sessions: Sequence[SoberSession], model: Model) -> Self:
        if not (windows := [window for session in sessions for window in session.windows]):
            raise ProfileError(
                f'this model finds no speech in the profile of "{name}". '
                "Enroll again with --replace."
            )
        return cls(
            name,
            model.fingerprint,
            length_normalized(np.sum([each.speaker_embedding for each in windows], axis=0)),
            float(np.mean([each.narrowness for each in windows])),
            Baseline.fit(sessions, model),
        )

    @property
    def windows(self) -> int:
        return self.baseline.windows


def require_addable(
    name: str, enrolled: Sequence[SoberSession], new: SoberSession, model: Model
) -> None:
    """Raise if a session does not belong with those of a profile."""
    known, other = (Profile.fit(name, each, model) for each in (enrolled, [new]))
    if other.speaker_embedding @ known.speaker_embedding < model.calibration.verification.cluster:
        raise EnrollmentError(
            f'this speech does not sound like "{name}". Check the name, or start again with '
            "--replace."
        )
