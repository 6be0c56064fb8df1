"""The trip in progress: audio and requests in, stamped messages out. Any thread may call it."""

import logging
import math
import queue
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager

import msgspec

from edge_intox.audio import Block, Gap, Samples, duration_s, main_samples
from edge_intox.daemon.lessons import Lessons, Pending
from edge_intox.daemon.recovery import Closed
from edge_intox.daemon.resources import Resources
from edge_intox.daemon.trip_file import TripFile, TripRecord
from edge_intox.detector import Detector
from edge_intox.errors import DaemonError, MicrophoneError, SavedTripError
from edge_intox.events import Event, Health, Scored, StateChanged, Summary
from edge_intox.outputs.envelope import Envelope, new_trip, uptime_s
from edge_intox.outputs.outbox import erase_stored
from edge_intox.outputs.publisher import Publisher
from edge_intox.outputs.redaction import without_driver

# Changes of state are saved at once, and the evidence between them this often.
SAVE_EVERY_S = 60
# A faulty driver can lose audio several times a second, so losses are added up.
REPORT_LOSSES_EVERY_S = 30
RECENT_BLOCKS = 3
PAUSED = "listening is paused, so the microphone is closed. Run: edge-intox trip resume"

log = logging.getLogger(__name__)


class TripRunner:
    def __init__(self, resources: Resources, publisher: Publisher, file: TripFile) -> None:
        self.resources, self._publisher, self._file = resources, publisher, file
        self.paused = False
        self.trip, self._sequence = "", 0
        self.health = Health(0.0, "starting", "opening the microphone")
        self.recent: deque[Samples] = deque(maxlen=RECENT_BLOCKS)  # for `doctor` to measure
        self._lock = threading.Lock()
        self._listener: queue.SimpleQueue[Block] | None = None
        self._is_enrolling = False
        self._lost_s, self._losses_reported_at = 0.0, -math.inf
        self._saved_at, self._is_saved = uptime_s(), True
        self._lessons = Lessons()
        self._detector = Detector(
            resources.model, *resources.profiles.values(), config=resources.config
        )
        events = self._detector.wait(self._restore(), "starting", self.health.detail)
        events += self._use(resources)
        is_new = not self.trip
        # After a restart only an alarm is published again. Any other state needs new speech.
        *_, state = (event for event in events if isinstance(event, StateChanged))
        self._publish(
            [msgspec.structs.replace(state, previous=None, begins_trip=is_new)]
            + [event for event in events if isinstance(event, Health)]
        )

    def wants_audio(self) -> bool:
        return not self.paused

    def hear(self, block: Block) -> None:
        with self._lock:
            self._publish([*self._detect(block), *self._losses(REPORT_LOSSES_EVERY_S)])
            if isinstance(block, Gap) or self.paused:
                self.recent.clear()
            else:
                self.recent.append(main_samples(block))
            if self._listener:
                is_chime = self._publisher.is_sounding() and not isinstance(block, Gap)
                self._listener.put(Gap(duration_s(block)) if is_chime else block)

    def summary(self) -> Summary:
        with self._lock:
            return self._detector.summary()

    def reset(self) -> None:
        """This also ends a pause, so that one that was forgotten does not last for ever."""
        with self._lock:
            self._publish([*self._resume(), *self._detector.reset()], save=True)

    def name_driver(self, name: str) -> None:
        with self._lock:
            self._publish(self._detector.name_driver(name), save=True)

    def pause(self) -> None:
        with self._lock:
            self.paused = True
            if self._listener:
                self._listener.put(Closed(0, PAUSED))
            self._publish(self._detect(Closed(0, None)), save=True)

    def resume(self) -> None:
        with self._lock:
            self._publish(self._resume(), save=True)

    def use(self, new: Resources) -> None:
        """A profile that has gone may only have been moved, so its driver's alarm stays."""
        with self._lock:
            self._publish(self._use(new), save=True)

    def lessons(self, *, now: bool = False) -> list[Pending]:
        """Hand over what is due to be stored. That is slow, so it is left to another thread."""
        with self._lock:
            self._lessons.add_present(self.trip, self._detector.lessons(), now=now)
            return self._lessons.take()

    def forget(self, name: str) -> None:
        """Nothing is kept of a deleted driver, not even an alarm."""
        with self._lock:
            self._publisher.forget(name)
            events = [without_driver(event, name) for event in self._detector.forget(name)]
            self._publish([event for event in events if event], save=True)
        self._publisher.sync()
        erase_stored(self.resources.config, name)  # also if MQTT is no longer configured

    def stop(self) -> None:
        with self._lock:
            summary = self._detector.summary()
            stopping = self._detector.wait(0, "stopped", "the daemon was told to stop")
            self._publish([*self._losses(0), *stopping, summary], save=True)

    @contextmanager
    def shared_microphone(self, *, to_enroll: bool) -> Iterator[Iterator[Block]]:
        """Yield the audio for an enrollment or a check. It must never leave the daemon."""
        blocks: queue.SimpleQueue[Block] = queue.SimpleQueue()
        with self._lock:
            if self.paused:
                raise DaemonError(PAUSED)
            if self._listener:
                raise DaemonError("somebody else is enrolling or being checked. Wait for them.")
            self._listener, self._is_enrolling = blocks, to_enroll
        try:
            yield _while_open(blocks)
        finally:
            self._listener, self._is_enrolling = None, False

    def _use(self, new: Resources) -> list[Event]:
        self.resources = new
        return self._detector.use(new.model, *new.profiles_for(self.trip), config=new.config)

    def _detect(self, block: Block) -> list[Event]:
        detector, seconds = self._detector, duration_s(block)
        if self.paused:
            return detector.wait(seconds, "paused", "the microphone is closed until `trip resume`")
        if isinstance(block, Closed):
            return detector.wait(seconds, "no_audio" if block.cause else None, block.cause or "")
        if self._is_enrolling:
            return detector.wait(seconds, "paused", "a driver is enrolling")
        if self._publisher.is_sounding():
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

    def _resume(self) -> list[Event]:
        was_paused, self.paused = self.paused, False
        return self._detector.wait(0, "starting", "opening the microphone") if was_paused else []

    def _restore(self) -> float:
        """Return for how long nobody listened."""
        try:
            if not (saved := self._file.load()):
                return 0.0
            # A driver with no file may have been deleted, so they are not spoken of.
            enrolled = None if "" in self.resources.problems else self.resources.stamps
            self._detector.restore(bytes(saved.detector), enrolled=enrolled)
        except (OSError, ValueError, SavedTripError) as error:
            log.warning('cannot read "%s", so a new trip begins: %s', self._file.path, error)
            return 0.0
        self.trip, self._sequence, self.paused = saved.trip, saved.sequence, saved.paused
        return uptime_s() - saved.uptime_s

    def _publish(self, events: list[Event], *, save: bool = False) -> None:
        messages = list(map(self._stamped, events))
        self._is_saved &= not any(isinstance(event, Scored | Health) for event in events)
        is_due = not self._is_saved and uptime_s() - self._saved_at >= SAVE_EVERY_S
        # Save before publishing, so that every alarm that was published survives a crash.
        if save or is_due or any(message.is_retained for message in messages):
            detector = msgspec.Raw(self._detector.save())
            self._file.save(
                TripRecord(uptime_s(), self.trip, self._sequence, self.paused, detector)
            )
            self._saved_at, self._is_saved = uptime_s(), self._file.fault is None
        for message in messages:
            if isinstance(event := message.event, Health):
                log.info("%s: %s", event.status.replace("_", " "), event.detail)
                self.health = event if message.is_retained else self.health
            self._publisher.publish(message)

    def _stamped(self, event: Event) -> Envelope:
        self._sequence += isinstance(event, StateChanged | Health)
        if isinstance(event, StateChanged) and event.begins_trip:
            self._lessons.add_ended(self.trip, self._detector.ended_lessons())
            self.trip = new_trip()
        basis = self.resources.model.basis
        return Envelope(event, self.resources.vehicle, self.trip, self._sequence, basis)


def _while_open(blocks: queue.SimpleQueue[Block]) -> Iterator[Block]:
    while True:
        if isinstance(block := blocks.get(), Closed) and block.cause:
            raise MicrophoneError(block.cause)
        yield block
