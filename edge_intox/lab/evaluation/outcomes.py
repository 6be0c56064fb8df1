"""Runs trips through the real `Detector`, and notes how each went."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from edge_intox.check import Check
from edge_intox.detector import Detector
from edge_intox.drivers.profile import Profile
from edge_intox.events import Scored, State, StateChanged, Summary
from edge_intox.lab.listening import Hearing, Pair
from edge_intox.model.folder import Model
from edge_intox.speech.windows import WINDOW_S


@dataclass(frozen=True, eq=False)
class Outcome:
    trip: Hearing
    summary: Summary
    assessed: bool  # it was something other than `unknown`, at any time
    scores: list[float]
    alarm_after_s: float | None  # of scored speech

    @property
    def speaker(self) -> str:
        return self.trip.speaker

    @property
    def alarmed(self) -> bool:
        return self.alarm_after_s is not None


def outcome(model: Model, profiles: Sequence[Profile], trip: Hearing) -> Outcome:
    detector = Detector(model, *profiles)
    scores: list[float] = []
    assessed, alarm_after_s = False, None
    for event in detector.judge(trip.heard):
        if isinstance(event, Scored):
            scores.append(event.score)
        elif isinstance(event, StateChanged):
            assessed |= event.state is not State.UNKNOWN
            if event.state is State.ALARM and alarm_after_s is None:
                alarm_after_s = len(scores) * WINDOW_S
    return Outcome(trip, detector.summary(), assessed, scores, alarm_after_s)


def checked(model: Model, pair: Pair) -> Outcome:
    """The start of the trip, as `edge-intox check` would have heard it."""
    check = Check(detector := Detector(model, pair.profile))
    for heard in pair.trip.heard:
        check.note(detector.judge([heard]))
        if check.is_over(heard.t):
            break
    answer = check.answer()
    alarm_after_s = check.speech_s if answer.state is State.ALARM else None
    return Outcome(pair.trip, answer, answer.state is not State.UNKNOWN, [], alarm_after_s)


def outcomes(model: Model, pairs: Iterable[Pair]) -> list[Outcome]:
    return [outcome(model, [pair.profile], pair.trip) for pair in pairs]
