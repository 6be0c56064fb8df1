"""Runs the cases, in one process or in several."""

import dataclasses
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from edge_intox.audio.blocks import paced
from edge_intox.audio.recording import read_channels
from edge_intox.audio.tag import is_tagged
from edge_intox.config import Config
from edge_intox.detector import Detector
from edge_intox.errors import AudioError
from edge_intox.events import Event, NotListening, State, StateChanged, Summary
from edge_intox.model.folder import Model
from edge_intox.profile.profile import AnyProfile, Profile
from edge_intox.replay.cases import Case
from edge_intox.replay.trace import Trace, TraceRecorder


class Verdict(StrEnum):
    MET = "met"
    NOT_MET = "not met"
    ERROR = "error"
    NO_EXPECTATION = "no expectation"


class Position(NamedTuple):
    """How far into a recording the replay has come."""

    t: float


@dataclass(frozen=True)
class Result:
    case: Case
    summary: Summary | None  # None if the recording could not be read
    fault: str | None  # why not, or how it fell short of what was expected
    trace: Trace | None = None

    @property
    def verdict(self) -> Verdict:
        if self.fault:
            return Verdict.NOT_MET if self.summary else Verdict.ERROR
        return Verdict.MET if self.case.expected else Verdict.NO_EXPECTATION


@dataclass(frozen=True)
class Replayer:
    model: Model
    profiles: Sequence[AnyProfile]
    config: Config
    traces: bool = False
    realtime: bool = False

    def run(self, cases: Sequence[Case], jobs: int) -> Iterator[Event | Position | Result]:
        """Each case's events end in its result. `jobs` changes only the speed."""
        if min(jobs, len(cases)) == 1:
            for case in cases:
                yield from self.replay(case, self.detector(case))
            return
        from edge_intox.replay.pool import in_parallel  # multiprocessing is slow to import

        for items in in_parallel(self._whole_replay, cases, jobs):
            yield from items

    def detector(self, case: Case) -> Detector:
        profiles = (each.changed(partial(_without_trip, case.time)) for each in self.profiles)
        return Detector(self.model, *profiles, driver=case.driver, config=self.config)

    def replay(self, case: Case, detector: Detector) -> Iterator[Event | Position | Result]:
        tracer = TraceRecorder(detector) if self.traces else None
        source = read_channels(case.file, self.config.audio.channel)
        heard = State.UNKNOWN
        try:
            for block in paced(source) if self.realtime else source:
                yield from (events := (tracer or detector).feed(block))
                heard = _heard_state(events, heard)
                yield Position(detector.last_tick.t)
        except AudioError as error:
            yield Result(case, None, str(error))
            return
        yield from (events := (tracer or detector).finish())
        summary = detector.summary(case.name).from_time(case.time)
        if _heard_state(events, heard) is not State.UNKNOWN and summary.state is State.UNKNOWN:
            # It ends in zeros, as where a recorder reserved space. They say nothing of the driver.
            last = detector.trip_summary()
            summary = replace(
                summary, state=last.state, reasons=last.reasons, reason_codes=last.reason_codes
            )
        if case.file != "-" and Path(case.file).is_file() and is_tagged(Path(case.file)):
            summary = replace(summary, simulated=True)
        yield summary
        yield Result(case, summary, case.shortfall(summary), tracer.trace() if tracer else None)

    def _whole_replay(self, case: Case) -> list[Event | Result]:
        return [
            each
            for each in self.replay(case, self.detector(case))
            if not isinstance(each, Position)
        ]


def _heard_state(events: Iterable[Event], state: State) -> State:
    """The state after these events, but for any that is due to a lack of audio."""
    for event in events:
        if isinstance(event, StateChanged) and NotListening("no_audio") not in event.reason_codes:
            state = event.state
    return state


def _without_trip(time: datetime | None, profile: Profile) -> Profile:
    """A recording that has been learned from must not be its own baseline."""
    if not (time and profile.history):
        return profile
    return dataclasses.replace(profile, history=profile.history.without_time(time))
