"""A driver's profile: what one model makes of their sober speech."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Self

import numpy as np

from edge_intox.errors import EnrollmentError, ProfileError
from edge_intox.features.quality import same_bandwidth
from edge_intox.kernels import Floats
from edge_intox.model.calibration import Verification
from edge_intox.model.folder import Model
from edge_intox.network.head import length_normalized
from edge_intox.profile import similarity
from edge_intox.profile.baseline import Baseline, SoberSession
from edge_intox.profile.history import History

MAX_SESSIONS = 10
# With fewer windows of the spoken check's task, the whole enrollment is the better baseline.
MIN_TASK_WINDOWS = 8


@dataclass(frozen=True, eq=False)
class Voiceprint:
    """All that it takes to tell who is talking."""

    name: str
    model: str  # the fingerprint of the model that it was fitted for
    speaker_embedding: Floats
    f0_semitones: float
    narrowness: float


@dataclass(frozen=True, eq=False)
class Profile(Voiceprint):
    """Only its `history` changes by itself, and only a driver who agreed has one."""

    baseline: Baseline
    history: History | None = None
    task: Baseline | None = None  # of the spoken check's task alone

    @classmethod
    def fit(cls, name: str, sessions: Sequence[SoberSession], model: Model) -> Self:
        sessions = _usable(sessions)
        if not (windows := [window for session in sessions for window in session.windows]):
            raise ProfileError(
                f'this model finds no speech in the profile of "{name}". If that has no audio, '
                "export it again with this model. Otherwise enroll again with --replace."
            )
        tasks = [each._replace(windows=each.task) for each in sessions]
        has_task = sum(len(each.task) for each in sessions) >= MIN_TASK_WINDOWS
        return cls(
            name,
            model.fingerprint,
            length_normalized(np.sum([each.speaker_embedding for each in windows], axis=0)),
            float(np.mean([each.f0_semitones for each in windows])),
            float(np.mean([each.narrowness for each in windows])),
            Baseline.fit(sessions, model),
            task=Baseline.fit(tasks, model) if has_task else None,
        )

    @property
    def windows(self) -> int:
        return self.baseline.windows

    def for_the_task(self) -> Self:
        """What a spoken check is compared with: the same task, and earlier checks."""
        history = self.history and self.history.of_checks()
        return replace(self, baseline=self.task or self.baseline, history=history)

    def whole(self) -> Profile:
        return self

    def changed(self, change: Callable[[Profile], Profile]) -> Profile:
        return change(self)


@dataclass(frozen=True, eq=False)
class DeferredProfile(Voiceprint):
    """Most of a fleet's drivers are never heard in a van. The rest is read once they are."""

    read: Callable[[], Profile]
    loaded: list[Profile] = field(default_factory=list)  # empty until then

    @classmethod
    def of(cls, voice: Voiceprint, read: Callable[[], Profile]) -> Self:
        return cls(
            **{each.name: getattr(voice, each.name) for each in fields(Voiceprint)}, read=read
        )

    def whole(self) -> Profile:
        """It raises `ProfileError` if the file has since gone, or is damaged."""
        if not self.loaded:
            self.loaded.append(self.read())
        return self.loaded[0]

    def changed(self, change: Callable[[Profile], Profile]) -> AnyProfile:
        if self.loaded:
            return change(self.whole())
        return self.of(self, lambda: change(self.whole()))


AnyProfile = Profile | DeferredProfile


def session_scores(profiles: Sequence[Profile], verification: Verification) -> Floats:
    """How alike the voices of these profiles are, each against each."""
    embeddings = np.array([each.speaker_embedding for each in profiles])
    rows = similarity.compensated(embeddings, verification.nuisance_axes)
    f0 = np.array([each.f0_semitones for each in profiles])
    return similarity.fused(rows @ rows.T, f0[:, None] - f0)


def require_addable(
    name: str, enrolled: Sequence[SoberSession], new: SoberSession, model: Model
) -> None:
    """Raise if a session does not belong with those of a profile."""
    known, other = (Profile.fit(name, each, model) for each in (enrolled, [new]))
    if not same_bandwidth(known.narrowness, other.narrowness):
        kind = "narrowband (8 kHz)" if other.narrowness > known.narrowness else "wideband"
        raise EnrollmentError(
            f'this speech is {kind}, and the profile of "{name}" is not. Use the same kind of '
            "microphone, or start again with --replace."
        )
    verification = model.calibration.verification
    score = session_scores([known, other], verification)[0, 1]
    if score < similarity.session_threshold(verification):
        raise EnrollmentError(
            f'this speech does not sound like "{name}". Check the name and the microphone, or '
            "start again with --replace."
        )


def _usable(sessions: Sequence[SoberSession]) -> list[SoberSession]:
    """Without copies, or sessions of another bandwidth. Release 0.2.0 let both be stored."""
    distinct: dict[bytes, SoberSession] = {}
    for session in (each for each in sessions if each.windows):
        distinct.setdefault(session.windows[0].speaker_embedding.tobytes(), session)
    kept = list(distinct.values())
    bands = [float(np.mean([window.narrowness for window in each.windows])) for each in kept]
    return [each for each, band in zip(kept, bands, strict=True) if same_bandwidth(band, bands[0])]
