"""Runs trials through the real `Detector`, and notes how each went."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from edge_intox.check import Check
from edge_intox.config import Config
from edge_intox.detector import Detector
from edge_intox.events import Scored, State, StateChanged, Summary
from edge_intox.frontend.segmenter import WINDOW_S
from edge_intox.lab.features import SessionFeatures
from edge_intox.lab.statistics import Sample
from edge_intox.lab.trials import Trial
from edge_intox.model.folder import Model
from edge_intox.profile.history import Lesson
from edge_intox.profile.profile import Profile


@dataclass(frozen=True, eq=False)
class Outcome:
    trip: SessionFeatures
    pair: object  # equal for outcomes that differ only in their noise
    summary: Summary
    assessed: bool  # it was something other than `unknown`, at any time
    scored: list[Scored]
    alarm_after_s: float | None  # of scored speech
    lessons: Sequence[Lesson] = ()
    ever_referred: bool = False

    @property
    def speaker(self) -> str:
        return self.trip.speaker

    @property
    def alarmed(self) -> bool:
        return self.alarm_after_s is not None

    @property
    def cues(self) -> dict[str, float]:
        return self.summary.cues or {}

    @property
    def referred(self) -> bool:
        """For a breath test."""
        return self.summary.state in (State.SUSPECT, State.ALARM)


def outcome(
    model: Model,
    profiles: Sequence[Profile],
    trip: SessionFeatures,
    pair: object = None,
    driver: str | None = None,
    config: Config = Config(),  # noqa: B008 (frozen)
) -> Outcome:
    detector = Detector(model, *profiles, driver=driver, config=config)
    scored: list[Scored] = []
    assessed, ever_referred, alarm_after_s = False, False, None
    for event in detector.process(trip.stream):
        if isinstance(event, Scored):
            scored.append(event)
        elif isinstance(event, StateChanged):
            assessed |= event.state is not State.UNKNOWN
            ever_referred |= event.state is State.SUSPECT  # the only way to an alarm
            if event.state is State.ALARM and alarm_after_s is None:
                alarm_after_s = len(scored) * WINDOW_S
    pair = pair or (trip.speaker, trip.order, *(profile.name for profile in profiles))
    summary, lessons = detector.summary(), detector.lessons()
    return Outcome(trip, pair, summary, assessed, scored, alarm_after_s, lessons, ever_referred)


def outcomes(model: Model, trials: Iterable[Trial]) -> list[Outcome]:
    return [outcome(model, [trial.profile], trial.trip, trial.pair) for trial in trials]


def check_outcome(model: Model, trial: Trial, *, spoken: bool = False) -> Outcome:
    """The start of the trip, as `edge-intox check` would have heard it."""
    check = Check(model, trial.profile, spoken=spoken)
    check.process(trial.trip.stream)
    answer = check.answer()
    alarm_after_s = check.speech_s if answer.state is State.ALARM else None
    assessed = answer.state is not State.UNKNOWN
    return Outcome(trial.trip, trial.pair, answer, assessed, [], alarm_after_s)


def final_evidence(trips: Sequence[Outcome], sober: Sequence[Outcome]) -> list[Sample]:
    """A trip with nothing scored ranks as the median sober one."""
    known = [trip.summary.evidence for trip in sober if trip.summary.evidence is not None]
    typical = float(np.median(known or [0]))
    return [
        (t.speaker, typical if t.summary.evidence is None else t.summary.evidence) for t in trips
    ]
