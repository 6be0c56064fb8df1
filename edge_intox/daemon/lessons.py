"""What the daemon has yet to store of its trips, for drivers who agreed to learning."""

import math
from collections.abc import Iterable
from datetime import datetime
from typing import NamedTuple

from msgspec.structs import replace

from edge_intox import clock
from edge_intox.clock import uptime_s
from edge_intox.profile.history import Lesson, PastTrip

# Most trips end in a power cut, so one is also stored while it lasts, at most this often.
STORE_EVERY_S = 300


class Pending(NamedTuple):
    driver: str
    trip_id: str
    trip: PastTrip | None
    has_ended: bool


def dated(trip: PastTrip) -> PastTrip:
    now = datetime.now().astimezone().replace(microsecond=0)
    return replace(trip, time=now if clock.is_set() else None)


class Lessons:
    def __init__(self) -> None:
        self._pending: dict[tuple[str, str], Pending] = {}
        self._stored: dict[str, PastTrip | None] = {}  # of the present trip, by driver
        self._stored_at = -math.inf

    def add_ended(self, trip_id: str, lessons: Iterable[Lesson]) -> None:
        self._add(trip_id, lessons, has_ended=True)
        self._stored, self._stored_at = {}, -math.inf

    def add_present(self, trip_id: str, lessons: Iterable[Lesson], *, now: bool = False) -> None:
        """An alarm takes back at once what was stored of its trip."""
        is_due = now or uptime_s() - self._stored_at >= STORE_EVERY_S
        changed = [each for each in lessons if each not in self._stored.items()]
        if new := [each for each in changed if is_due or not each.trip]:
            self._add(trip_id, new, has_ended=False)
            self._stored, self._stored_at = self._stored | dict(new), uptime_s()

    def drop(self, driver: str) -> None:
        self._pending = {key: each for key, each in self._pending.items() if each.driver != driver}

    def take(self) -> list[Pending]:
        pending, self._pending = self._pending, {}
        return list(pending.values())

    def _add(self, trip_id: str, lessons: Iterable[Lesson], *, has_ended: bool) -> None:
        for driver, trip in lessons:
            self._pending[driver, trip_id] = Pending(
                driver, trip_id, trip and dated(trip), has_ended
            )
