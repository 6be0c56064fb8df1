"""An event on its way out of the car, stamped so that it still makes sense hours later."""

import ctypes
import sys
import time
import uuid
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any

import msgspec

from edge_intox.events import Basis, Event, Health, StateChanged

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
class Message:
    event: Event
    vehicle: str
    trip: str
    sequence: int
    basis: Basis
    made_s: float = field(default_factory=uptime_s)

    @property
    def lasts(self) -> bool:
        """It holds until the next of its kind. Lost audio and windows are over once told."""
        if isinstance(self.event, Health):
            return self.event.status != "audio_lost"
        return isinstance(self.event, StateChanged)

    def fields(self) -> dict[str, Any]:
        """`utc` is worked out now, so a message that waited for the network gets the right one."""
        made = datetime.now(UTC) - timedelta(seconds=uptime_s() - self.made_s)
        return {
            **msgspec.to_builtins(self.event),
            "basis": self.basis,
            "vehicle": self.vehicle,
            "trip": self.trip,
            "sequence": self.sequence,
            "utc": made.isoformat(timespec="seconds") if clock_is_set() else None,
        }

    def to_json(self) -> str:
        return msgspec.json.encode(self.fields()).decode()
