"""An event on its way out of the car, stamped so that it still makes sense hours later."""

import ctypes
import dataclasses
import sys
import time
import uuid
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from msgspec.structs import replace

from edge_intox.events import Basis, Event, Health, Heartbeat, Message, State, StateChanged
from edge_intox.outputs.redaction import without_driver

# The events that go to every output.
Published = StateChanged | Health

TIME_ERROR = 5  # from adjtimex(2): the clock is not synchronized
BOOT_CLOCK = getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC)  # on a Mac, that is the same


def uptime_s() -> float:
    """Never jumps, and goes on while the board is suspended."""
    return time.clock_gettime(BOOT_CLOCK)


def clock_is_set() -> bool:
    """A board boots with a wrong but plausible date, so only the kernel can tell."""
    only_read = ctypes.create_string_buffer(512)
    return sys.platform != "linux" or 0 <= int(ctypes.CDLL(None).adjtimex(only_read)) < TIME_ERROR


def new_trip() -> str:
    return uuid.uuid4().hex[:12]


@dataclass(frozen=True, eq=False)
class Envelope:
    event: Event
    vehicle: str
    trip: str
    sequence: int
    basis: Basis
    made_s: float | None = field(default_factory=uptime_s)  # None if before this boot
    stored_utc: str | None = None  # of a message that was read from disk
    is_superseded: bool = False  # a newer one of its kind waits behind it

    @property
    def is_retained(self) -> bool:
        """It holds until the next of its kind, unlike a window or a loss of audio."""
        if isinstance(self.event, Health):
            return self.event.status != "audio_lost"
        return isinstance(self.event, StateChanged)

    @property
    def is_alarm(self) -> bool:
        return isinstance(self.event, StateChanged) and self.event.state is State.ALARM

    def utc(self) -> str | None:
        """Worked out now, so that a message that waited for the clock gets the right one."""
        return self.stored_utc or (None if self.made_s is None else _utc(self.made_s))

    def message(self) -> Message:
        """The event with its stamp. Windows never leave the device, and have none."""
        event = self.event
        return self._stamped(event, self.utc()) if isinstance(event, Published) else event

    def heartbeat(self) -> Heartbeat:
        return self._stamped(Heartbeat(), _utc(uptime_s()))

    def without(self, driver: str) -> Envelope | None:
        """What is left of it once that driver is erased: itself, if it does not name them."""
        if (event := without_driver(self.event, driver)) is self.event:
            return self
        return dataclasses.replace(self, event=event) if event else None

    def _stamped[Stampable: Published | Heartbeat](
        self, message: Stampable, utc: str | None
    ) -> Stampable:
        return replace(
            message,
            basis=self.basis,
            vehicle=self.vehicle,
            trip=self.trip,
            sequence=self.sequence,
            utc=utc,
        )


def _utc(made_s: float) -> str | None:
    made = datetime.now(UTC) - timedelta(seconds=uptime_s() - made_s)
    return made.isoformat(timespec="seconds") if clock_is_set() else None
