"""A check at the daemon's microphone. However it goes, it ends in a summary at the outputs."""

import logging
from collections.abc import Callable, Iterator

from msgspec.structs import replace

from edge_intox.audio import Block
from edge_intox.check import Check
from edge_intox.config import Config
from edge_intox.daemon.lessons import dated
from edge_intox.daemon.runner import TripRunner
from edge_intox.errors import EdgeIntoxError, MicrophoneError, OutputError, ProfileError
from edge_intox.events import NoProfile, NotAsked, NotListening, Problem, Progress, State, Summary
from edge_intox.spoken.dialogue import RESULTS, Dialogue
from edge_intox.trip.saved import Verdict
from edge_intox.trip.summary import with_verdict
from edge_intox.trip_ids import new_trip, part_id

log = logging.getLogger(__name__)


class DaemonCheck:
    """The trip hears the speech too, so a check can sound the outputs and cannot mute them."""

    def __init__(self, runner: TripRunner, name: str | None, spoken: Config | None) -> None:
        """`spoken` has the speaker and the prompts. Without a name, a named driver is meant."""
        self._runner, self._resources, self._spoken = runner, runner.resources, spoken
        trip = runner.summary()
        self._name = name or (trip.driver if trip.identified == "named" else None)
        self._check = Check(self._resources.model)  # of nobody, until it is set up
        self._dialogue: Dialogue | None = None
        self.learned_for: list[str] = []

    def run(self, report: Callable[[Progress], None]) -> Summary:
        """Raise what went wrong, once the outputs and the driver have been told."""
        fault: EdgeIntoxError | OSError | None = None
        with self._runner.microphone.lent(to_enroll=False) as source:
            try:
                for progress in self._listen(source):
                    report(progress)
            except (EdgeIntoxError, OSError) as error:  # the latter if its client has gone
                fault = error
            self._runner.publish_check(answer := self._answer(fault))
            if self._dialogue and not isinstance(fault, OutputError):
                try:
                    self._dialogue.say(RESULTS[answer.state])
                except OutputError as error:
                    fault = error
        if not fault:  # it may be a pause, of which nothing is stored
            self._learn(answer)
        if isinstance(fault, OutputError):
            self._runner.report(Problem("check_failed", str(fault)))
        elif self._spoken:
            self._runner.mended("check_failed")
        if fault and answer.state is State.UNKNOWN:
            raise fault
        return answer

    def _listen(self, source: Iterator[Block]) -> Iterator[Progress]:
        resources, name = self._resources, self._name
        if self._spoken:
            self._dialogue = Dialogue.configured(self._spoken)
            self._runner.microphone.speaker = self._dialogue.speaker
        if name is not None and name not in resources.profiles:
            resources.store.load(name, resources.model)  # raises why not
        self._check = check = Check(
            resources.model,
            *resources.profiles_for(self._runner.trip),
            driver=name,
            config=resources.config,
            spoken=bool(self._spoken),
        )
        if cause := self._runner.why_closed:
            raise MicrophoneError(cause)
        if resources.profiles:
            dialogue = self._dialogue
            yield from dialogue.lead_check(check, source) if dialogue else check.listen(source)

    def _answer(self, fault: Exception | None) -> Summary:
        answer, trip = self._check.answer().ending_now(), self._runner.summary()
        answer = replace(answer, driver=answer.driver or self._name)
        if (driver := answer.driver or trip.driver) and (alarm := self._runner.alarm_of(driver)):
            answer = replace(answer, driver=driver, alarms=1, alarmed_drivers=(driver,))
            return with_verdict(answer, alarm)
        if answer.state is not State.UNKNOWN:
            return answer
        match fault:
            case OutputError():
                return with_verdict(answer, Verdict(State.UNKNOWN, (NotAsked(),)))
            case MicrophoneError():
                outage = NotListening("paused" if self._runner.why_closed else "no_audio")
                return with_verdict(answer, Verdict(State.UNKNOWN, (outage,)))
            case ProfileError():
                return with_verdict(answer, Verdict(State.UNKNOWN, (NoProfile(self._name),)))
        return answer

    def _learn(self, answer: Summary) -> None:
        for name, check in self._check.lessons() if answer.state is not State.ALARM else ():
            try:
                if check:
                    check_id = part_id(self._runner.trip, new_trip())
                    self._resources.store.learn_check(name, check_id, dated(check))
                    self.learned_for.append(name)
            except ProfileError as error:
                log.warning("a check was not learned from: %s", error)
