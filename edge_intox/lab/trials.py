"""Trials: a profile, and a trip from another session. They use the detector's own enrollment."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from edge_intox.errors import EnrollmentError
from edge_intox.frontend.segmenter import WINDOW_S
from edge_intox.lab.features import ENROLLMENT, SessionFeatures
from edge_intox.model.folder import Model
from edge_intox.profile.baseline import Baseline, SoberSession
from edge_intox.profile.profile import MAX_SESSIONS, Profile, require_addable
from edge_intox.profile.selection import AIM_SPEECH_S, TASK_FROM_S, WindowSelection

TASK_WINDOWS = round((AIM_SPEECH_S - TASK_FROM_S) / WINDOW_S)


@dataclass(frozen=True, eq=False)
class Trial:
    profile: Profile
    enrollment: SessionFeatures
    trip: SessionFeatures

    @property
    def speaker(self) -> str:
        return self.trip.speaker

    @property
    def baseline(self) -> Baseline:
        return self.profile.baseline

    @property
    def intoxicated(self) -> bool:
        return bool(self.trip.occasion.intoxicated)

    @property
    def same_day(self) -> bool:
        """Without times, each session of the corpus is taken for a day of its own."""
        if self.enrollment.time and self.trip.time:
            return self.enrollment.time.date() == self.trip.time.date()
        return self.enrollment.occasion.name == self.trip.occasion.name

    @property
    def pair(self) -> tuple[str, int, int]:
        """Trials of the same two sessions share this, whatever their noise and condition."""
        return self.speaker, self.enrollment.order, self.trip.order


def enroll(sessions: Sequence[SessionFeatures], model: Model) -> Profile | None:
    """As `enroll` and then `enroll --add` would. A session that they would refuse is left out."""
    accepted: list[SoberSession] = []
    for session in sessions:
        selection = WindowSelection(model.calibration.verification)
        for item in session.stream:
            selection.add(item)
        with suppress(EnrollmentError):
            windows = [selection.candidates[index] for index in selection.chosen(session.speaker)]
            if accepted:
                require_addable(
                    session.speaker,
                    accepted,
                    SoberSession(session.time, windows, is_dated=True),
                    model,
                )
            accepted.append(SoberSession(session.time, windows, is_dated=True))
    return Profile.fit(sessions[0].speaker, accepted[:MAX_SESSIONS], model) if accepted else None


def with_task(trial: Trial, model: Model) -> Trial:
    """The end of its enrollment stands in for the spoken check's task."""
    windows = trial.enrollment.windows[-TASK_WINDOWS:]
    task = Baseline.fit([SoberSession(trial.enrollment.time, windows, is_dated=True)], model)
    return replace(trial, profile=replace(trial.profile, task=task))


def trials(
    sessions: Iterable[SessionFeatures], model: Model, condition: str, enrolled_as: str = ENROLLMENT
) -> Iterator[Trial]:
    """Each enrollment, with every other session of its speaker as a trip, in the order of time."""
    by_speaker = defaultdict(list)
    for session in sessions:
        by_speaker[session.speaker].append(session)
    for own in by_speaker.values():
        own.sort(key=lambda session: session.order)
        trips = [session for session in own if session.condition == condition]
        for enrollment in own:
            if enrollment.condition == enrolled_as and (profile := enroll([enrollment], model)):
                for trip in trips:
                    if trip.order != enrollment.order:
                        yield Trial(profile, enrollment, trip)
