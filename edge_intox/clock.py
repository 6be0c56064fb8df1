"""Time on a board that boots without a clock, and may learn the date only hours later."""

import ctypes
import sys
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

BOOT_ID = Path("/proc/sys/kernel/random/boot_id")
BOOT_CLOCK = getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC)  # on a Mac, that is the same
TIME_ERROR = 5  # from adjtimex(2): the clock is not synchronized


def boot() -> str:
    """An uptime means something only within one."""
    return BOOT_ID.read_text().strip()


def uptime_s() -> float:
    """Never jumps, and goes on while the board is suspended."""
    return time.clock_gettime(BOOT_CLOCK)


def is_set() -> bool:
    """A board boots with a wrong but plausible date, so only the kernel can tell."""
    only_read = ctypes.create_string_buffer(512)
    return sys.platform != "linux" or 0 <= int(ctypes.CDLL(None).adjtimex(only_read)) < TIME_ERROR


def utc_at(then_s: float) -> datetime | None:
    """The time at an uptime of this boot."""
    return datetime.now(UTC) - timedelta(seconds=uptime_s() - then_s) if is_set() else None


def as_text(moment: datetime | None) -> str | None:
    """As messages give it. A time without a zone is local."""
    return moment.astimezone(UTC).isoformat(timespec="seconds") if moment else None
