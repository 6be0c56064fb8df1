"""The trip in progress: audio and requests in, stamped messages out. Any thread may call it."""

import logging
import math
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence

import msgspec
from msgspec.structs import replace

from edge_intox.audio import Block, Gap, Samples, duration_s, main_samples
from edge_intox.clock import uptime_s
from edge_intox.daemon.erasure import erase_from_trips_on_disk
from edge_intox.daemon.keeper import Found, TripKeeper
from edge_intox.daemon.lessons import Lessons, Pending
from edge_intox.daemon.pause import why_closed
from edge_intox.daemon.recovery import Closed
from edge_intox.daemon.resources import Resources
from edge_intox.daemon.shared_microphone import SharedMicrophone
from edge_intox.daemon.shift import Moment
from edge_intox.daemon.trip_file import TripRecord
from edge_intox.detector import Detector
from edge_intox.errors import SavedTripError
from edge_intox.events import Event, Health, Problem, State, StateChanged, Summary
from edge_intox.outputs.disclosure import shared
from edge_intox.outputs.envelope import Envelope, Published
from edge_intox.outputs.outbox import erase_stored
from edge_intox.outputs.publisher import Publisher
from edge_intox.outputs.redaction import without_driver
from edge_intox.trip.saved import Verdict, read_saved
from edge_intox.trip_ids import new_trip

# A faulty driver can lose audio several times a second, so losses are added up.
REPORT_LOSSES_EVERY_S = 30
RECENT_BLOCKS = 3
OPENING = "opening the microphone"

log = logging.getLogger(__name__)


class TripRunner:
    def __init__(self, resources: Resources, publisher: Publisher, keeper: TripKeeper) -> None:
        self.resources, self._publisher, self._keeper = resources, publisher, keeper
        self.paused = False
        self.trip, self._sequence = "", 0
        self.health = Health(0.0, "starting", OPENING)
        self.recent: deque[Samples] = deque(maxlen=RECENT_BLOCKS)  # for `doctor` to measure
        self.microphone = SharedMicrophone()
        self.on_alarm: Callable[[], None] = lambda: None  # must not wait, nor call the runner
        self._lock = threading.Lock()
        self._lost_s, self._losses_reported_at = 0.0, -math.inf
        self._problems: dict[str, Problem] = {}  # by code, beside those of the profiles
        self._badge: str | None = None  # the last driver who was named to this process
        self._has_new_alarm = False  # likewise
        self._lessons = Lessons()
        self._detector = Detector(
            resources.model, *resources.profiles.values(), config=resources.config
        )
        found = keeper.find(resources.config)
        self._shift = found.shift
        events = self._detector.wait(self._restore(found), "starting", OPENING)
        events += self._use(resources)
        # After a restart only an alarm is published again. Any other state needs new speech.
        *_, state = (event for event in events if isinstance(event, StateChanged))
        opening = replace(state, previous=None, begins_trip=not self.trip)
        healths = [event for event in events if isinstance(event, Health)]
        self._publish([opening, *healths], owed=found.owed, save=True)
        self._has_new_alarm = False

    @property
    def is_stopped(self) -> bool:
        return self._shift.stopped is not None

    @property
    def why_closed(self) -> str | None:
        return why_closed(paused=self.paused, stopped=self.is_stopped)

    def wants_audio(self) -> bool:
        return not self.why_closed

    def hear(self, block: Block) -> None:
        with self._lock:
            self._end_after_a_long_stop()
            is_own_sound = self._publisher.is_sounding() or self.microphone.is_sounding()
            events = self._detect(block, is_own_sound=is_own_sound)
            self._publish([*events, *self._losses(REPORT_LOSSES_EVERY_S)])
            if isinstance(block, Gap) or self.why_closed:
                self.recent.clear()
            else:
                self.recent.append(main_samples(block))
            lent = Closed(0, self.why_closed) if self.why_closed else block
            self.microphone.put(lent, is_own_sound=is_own_sound)

    def summary(self) -> Summary:
        with self._lock:
            return self._detector.summary()

    def alarm_of(self, driver: str) -> Verdict | None:
        with self._lock:
            return self._detector.alarm_of(driver)

    def reset(self) -> None:
        """This also ends a pause, so that one that was forgotten does not last for ever."""
        with self._lock:
            self._end_after_a_long_stop()
            ended = self._shift.stopped
            self._open(ends_pause=True, starts=True)
            self._publish(self._detector.reset(), save=True, ended=ended)

    def stop_ignition(self) -> None:
        with self._lock:
            if not self.is_stopped:
                self._shift.stop()
                self._publish(self._detector.finish())
                self._detector.note_stop()
                self._close()

    def start_ignition(self) -> None:
        with self._lock:
            self._end_after_a_long_stop()
            if not self._shift.began:
                self._shift.began, self._shift.check_is_due = Moment.now(), True
            self._open(starts=True)

    def pause(self) -> None:
        with self._lock:
            self.paused = True
            self._close()

    def resume(self) -> None:
        with self._lock:
            self._open(ends_pause=True)

    def name_driver(self, name: str) -> None:
        with self._lock:
            self._end_after_a_long_stop()
            events = self._detector.name_driver(name)
            self._shift.check_is_due |= any(map(_begins_trip, events))
            self._badge = name
            self._shift.note_badge()
            self._problems.pop("unknown_driver", None)
            self._publish(events, save=True)

    def use(self, new: Resources) -> None:
        """A profile that has gone may only have been moved, so its driver's evidence stays."""
        with self._lock:
            self._publish(self._use(new), save=True)

    def report(self, problem: Problem) -> None:
        """It stands in `health` until it is `mended`, or replaced by another of its code."""
        with self._lock:
            self._problems[problem.code] = problem
            self._publish([])

    def mended(self, code: str) -> None:
        with self._lock:
            if self._problems.pop(code, None):
                self._publish([])

    def publish_check(self, answer: Summary) -> None:
        with self._lock:
            self._detector.note_check()
            self._publish([answer])

    def take_due_check(self) -> bool:
        """Whether a shift has begun, and can be heard. It says so once."""
        with self._lock:
            if is_due := self._shift.check_is_due and not (self.why_closed or self._is_opening):
                self._shift.check_is_due = False
                self._publish([], save=self.resources.config.check.at_shift_start)
            return is_due

    def lessons(self, *, now: bool = False) -> list[Pending]:
        """Hand over what is due to be stored. That is slow, so it is left to another thread."""
        with self._lock:
            self._lessons.add_present(self.trip, self._detector.lessons(), now=now)
            return self._lessons.take()

    def leave_out_of_learning(self, name: str) -> None:
        with self._lock:
            self._detector.leave_out_of_learning(name)
            self._lessons.drop(name)
            self._publish([], save=True)

    def forget(self, name: str) -> bool:
        """Keep nothing of a deleted driver, not even an alarm. Return whether anything was kept."""
        with self._lock:
            saved = read_saved(self._detector.save())
            was_kept = saved.without(name) != saved or self._publisher.mentions(name)
            self._problems = {k: v for k, v in self._problems.items() if v.driver != name}
            self._publisher.forget(name)
            self._keeper.forget(name)
            self._badge = None if self._badge == name else self._badge
            events = [without_driver(event, name) for event in self._detector.forget(name)]
            self._publish([event for event in events if event], save=True, erased=name)
            was_kept |= erase_from_trips_on_disk(self.resources.config, name)
        self._publisher.sync()
        # An outbox stays on disk even if MQTT is no longer configured.
        return erase_stored(self.resources.config, name) or was_kept

    def stop(self) -> None:
        """The daemon stops. The trip goes on if it is started again."""
        with self._lock:
            summary = self._detector.summary()
            stopping = self._detector.wait(0, "stopped", "the daemon was told to stop")
            self._publish([*self._losses(0), *stopping], save=True)
            self._publisher.publish(self._envelope(summary), only_at_the_device=True)

    def note_deliveries(self) -> None:
        """A summary that has been delivered since `stop` leaves the card."""
        with self._lock:
            self._publish([])

    @property
    def _is_opening(self) -> bool:
        return self.health.status in ("starting", "paused")

    def _use(self, new: Resources) -> list[Event]:
        self.resources = new
        return self._detector.use(new.model, *new.profiles_for(self.trip), config=new.config)

    def _close(self) -> None:
        self.microphone.put(Closed(0, self.why_closed))
        self._publish(self._detect(Closed(0, None)), save=True)

    def _open(self, *, ends_pause: bool = False, starts: bool = False) -> None:
        was_closed = self.why_closed
        if starts:
            self._shift.start()
        self.paused &= not ends_pause
        is_opened = was_closed and not self.why_closed
        self._publish(self._detector.wait(0, "starting", OPENING) if is_opened else [], save=True)

    def _end_after_a_long_stop(self) -> None:
        shift, long_s = self._shift, self.resources.config.trip.long_stop_s
        # An alarm that has come since the cut is about this shift, and must not end with the last.
        if (cut := shift.take_long_cut(long_s)) and cut.is_in_trip and not self._has_new_alarm:
            self.paused = False
            self._publish(self._detector.reset(), ended=Moment(None, cut.began))
            if self._badge in self.resources.profiles:
                self._publish(self._detector.name_driver(self._badge), save=True)
        if shift.is_long_stop(long_s) and (shift.began or self._badge):
            self.paused, self._badge = False, None
            self._publish(self._detector.reset(), save=True)

    def _detect(self, block: Block, *, is_own_sound: bool = False) -> list[Event]:
        detector, seconds = self._detector, duration_s(block)
        if self.why_closed:
            command = "start" if self.is_stopped else "resume"
            detail = f"the microphone is closed until `trip {command}`"
            return detector.wait(seconds, "paused", detail)
        if isinstance(block, Closed):
            return detector.wait(seconds, "no_audio" if block.cause else None, block.cause or "")
        if self.microphone.is_enrolling:
            return detector.wait(seconds, "paused", "a driver is enrolling")
        if is_own_sound:
            return detector.wait(seconds)
        if not isinstance(block, Gap):
            return detector.feed(block)
        self._lost_s += seconds
        return detector.gap(seconds)[:-1]  # the last, `audio_lost`, is reported by `_losses`

    def _losses(self, every_s: float) -> list[Event]:
        if not self._lost_s or uptime_s() - self._losses_reported_at < every_s:
            return []
        lost_s, self._lost_s, self._losses_reported_at = self._lost_s, 0.0, uptime_s()
        return [Health.lost(self._detector.t, lost_s)]

    def _restore(self, found: Found) -> float:
        """Return for how long nobody listened."""
        if not (saved := found.trip):
            return 0.0
        # A driver with no file may have been deleted, so they are not spoken of.
        enrolled = None if "" in self.resources.problems else self.resources.stamps
        try:
            self._detector.restore(bytes(saved.detector), enrolled=enrolled)
        except SavedTripError as error:
            log.warning("a new trip begins: %s", error)
            return 0.0
        self.trip, self._sequence, self.paused = saved.trip, saved.sequence, saved.paused
        if not (self._shift.began or self.is_stopped):  # release 0.2.0 saved it
            self._shift.began = Moment(None)
        if found.after_power_cut:
            self._detector.note_stop(may_be_long=found.unheard_s is None)
        return found.unheard_s or 0.0

    def _publish(
        self,
        events: Sequence[Event],
        *,
        save: bool = False,
        owed: Sequence[Envelope] = (),
        ended: Moment | None = None,
        erased: str | None = None,
    ) -> None:
        """If a trip ends in these events, it does so at `ended`, and says nothing of `erased`."""
        messages = [*owed, *(m for e in events for m in self._stamped(e, ended, erased))]
        if self.health.problems != self._all_problems():
            messages += self._stamped(replace(self.health, t=self._detector.t))
        state = self._shift, self._sequence, self.resources.config
        waits = self._publisher.is_undelivered
        self._keeper.note(
            messages, *state, self._record, self._draft, is_undelivered=waits, save=save
        )
        for message in messages:
            self._publisher.publish(message)

    def _stamped(
        self, event: Event, ended: Moment | None = None, erased: str | None = None
    ) -> Iterator[Envelope]:
        if _begins_trip(event):
            for summary in self._detector.ended_summaries():
                left = without_driver(summary, erased) if erased else summary
                if self._shift.began and isinstance(left, Summary):
                    yield from self._stamped(self._shift.dated(left, ended))
            self._begin_trip()
        if isinstance(event, Health):
            if (event.status, event.detail) != (self.health.status, self.health.detail):
                log.info("%s: %s", event.status.replace("_", " "), event.detail)
            if event.status != "audio_lost":
                self.health = event = replace(event, problems=self._all_problems())
        elif isinstance(event, Summary):
            event = shared(event, self.resources.config.privacy)
        elif isinstance(event, StateChanged) and event.state is State.ALARM:
            self._has_new_alarm = True
            self.on_alarm()
        self._sequence += isinstance(event, Published)
        yield self._envelope(event)

    def _begin_trip(self) -> None:
        self._lessons.add_ended(self.trip, self._detector.ended_lessons())
        self._problems.pop("unknown_driver", None)
        self._shift.begin_trip(follows_another=bool(self.trip))
        self.trip = new_trip()

    def _all_problems(self) -> tuple[Problem, ...]:
        return (*self._problems.values(), *self.resources.reported_problems)

    def _envelope(self, event: Event) -> Envelope:
        resources = self.resources
        stamp = resources.vehicle, self.trip, self._sequence, resources.model.basis
        return Envelope(event, *stamp, versions=resources.versions)

    def _record(self) -> TripRecord:
        detector = msgspec.Raw(self._detector.save())
        return TripRecord(uptime_s(), self.trip, self._sequence, self.paused, detector, self._shift)

    def _draft(self) -> Envelope:
        summary = self._shift.dated(self._detector.trip_summary())
        return self._envelope(shared(summary, self.resources.config.privacy))


def _begins_trip(event: Event) -> bool:
    return isinstance(event, StateChanged) and event.begins_trip
