"""An event on its way out of the car, stamped so that it still makes sense hours later."""

import ctypes
import sys
import time
import uuid
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import TypeVar

from msgspec.structs import replace

from edge_intox.events import Basis, Event, Health, Heartbeat, Message, StateChanged

# The events that go to every output.
Published = StateChanged | Health
Stampable = TypeVar("Stampable", bound=Published | Heartbeat)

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
    made_s: float = field(default_factory=uptime_s)

    @property
    def is_retained(self) -> bool:
        """It holds until the next of its kind, unlike a window or a loss of audio."""
        if isinstance(self.event, Health):
            return self.event.status != "audio_lost"
        return isinstance(self.event, StateChanged)

    def message(self) -> Message:
        """The event with its stamp. Windows never leave the device, and have none."""
        event = self.event
        return self._stamped(event, self.made_s) if isinstance(event, Published) else event

    def heartbeat(self) -> Heartbeat:
        return self._stamped(Heartbeat(), uptime_s())

    def _stamped(self, message: Stampable, made_s: float) -> Stampable:
        """`utc` is worked out now, so a message that waited for the clock gets the right one."""
        made = datetime.now(UTC) - timedelta(seconds=uptime_s() - made_s)
        return replace(
            message,
            basis=self.basis,
            vehicle=self.vehicle,
            trip=self.trip,
            sequence=self.sequence,
            utc=made.isoformat(timespec="seconds") if clock_is_set() else None,
        )
