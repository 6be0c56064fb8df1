"""What is kept of a driver's trips, if they agreed to a learned baseline. It holds no audio."""

import math
from collections import defaultdict
from datetime import date, datetime
from typing import Annotated, NamedTuple

import msgspec
from msgspec import Meta
from msgspec.structs import replace

# The latest days are kept, with the last few trips of each.
MAX_DAYS, MAX_TRIPS_A_DAY = 30, 3
MAX_BYTES = 1_000_000

Number = Annotated[float, Meta(gt=-1e6, lt=1e6)]


class PastTrip(msgspec.Struct, frozen=True):
    """A trip's means. Each cue is named with a stamp, which changes with what measures it."""

    windows: Annotated[int, Meta(ge=1, le=10**9)]
    noise_db: Number
    cues: dict[str, tuple[Number, Annotated[float, Meta(ge=0, lt=1e3)]]]  # a mean, and its weight
    ltas: dict[str, list[Number]]  # by the same name. It tells one microphone from another
    masking: Number = 0.0
    id: str = ""
    time: datetime | None = None  # all trips without one count as a single day

    @property
    def day(self) -> date | None:
        return self.time.date() if self.time else None


Trips = Annotated[tuple[PastTrip, ...], Meta(max_length=MAX_DAYS * MAX_TRIPS_A_DAY)]


class Lesson(NamedTuple):
    """What a trip adds to its driver's history. One that alarmed adds nothing."""

    driver: str
    trip: PastTrip | None


class History(msgspec.Struct, frozen=True):
    agreed_at: Annotated[datetime, Meta(tz=True)]
    trips: Trips = ()
    checks: Trips = ()  # spoken ones

    def without(self, trip_id: str) -> History:
        return replace(self, trips=tuple(each for each in self.trips if each.id != trip_id))

    def without_time(self, time: datetime) -> History:
        """A time without a zone is local."""
        others = (e for e in self.trips if not e.time or e.time.timestamp() != time.timestamp())
        return replace(self, trips=tuple(others))

    def with_trip(self, trip_id: str, trip: PastTrip) -> History:
        """It replaces any of the same id."""

        def instant(each: PastTrip) -> float:
            """Those without a time are the latest while the clock is still lost."""
            if each.time:
                return each.time.timestamp()
            return -math.inf if trip.time else math.inf

        days: dict[date | None, list[PastTrip]] = defaultdict(list)
        for each in sorted((*self.without(trip_id).trips, replace(trip, id=trip_id)), key=instant):
            days[each.day] = [*days.pop(each.day, []), each][-MAX_TRIPS_A_DAY:]
        kept = list(days.values())[-MAX_DAYS:]
        return replace(self, trips=tuple(each for day in kept for each in day))

    def with_check(self, check_id: str, check: PastTrip) -> History:
        return replace(self, checks=self.of_checks().with_trip(check_id, check).trips)

    def of_checks(self) -> History:
        """With the checks in place of the trips."""
        return History(self.agreed_at, self.checks)

    @property
    def days(self) -> int:
        return len({trip.day for trip in self.trips})


def standing(history: History | None, withdrawn_at: datetime | None) -> History | None:
    """A driver may agree to learning, or withdraw, in the van or at the office. The later holds."""
    is_withdrawn = history and withdrawn_at and withdrawn_at > history.agreed_at
    return None if is_withdrawn else history
