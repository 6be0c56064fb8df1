"""Adds messages up to a row for each trip and check. The order in which they come does not matter.

A summary is the last word. But a van of release 0.2.0 sends none, and after a power cut it may not
name the driver, so states count too.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from enum import IntEnum
from functools import reduce
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, case

from edge_intox.events import State
from edge_intox.fleet.database import delete_rows, upsert
from edge_intox.fleet.message import Received
from edge_intox.fleet.tables import trips
from edge_intox.trip_ids import BENCH_PREFIX

NOBODY, NO_CHECK = "", -1
MAX_FILE_LENGTH = 500


class Authority(IntEnum):
    """Of two messages, the higher one gives a trip its state. Between equals, the later does."""

    NO_VERDICT = 0
    VERDICT = 1
    SUMMARY = 2


class Concern(IntEnum):
    NONE = 0
    VOICE_MISMATCH = 1
    SUSPECT = 2
    ALARM = 3


class Trip(NamedTuple):
    trip: str
    vehicle: str
    driver: str
    check_sequence: int
    began: float | None
    ended: float | None
    seen: float
    stored: float
    # From the message with the most authority.
    authority: int
    sequence: int
    state: str
    cause: str | None  # of `unknown`
    features: str | None  # of its statistics, if the van shares them
    file: str | None
    # The highest `Concern` at any time, and when a state first showed it.
    peak: int
    peak_at: float | None
    simulated: bool

    def merged(self, other: Trip) -> Trip:
        both = self, other
        peak = max(self.peak, other.peak)
        return max(both, key=lambda each: (each.authority, each.sequence))._replace(
            driver=self.driver or other.driver,
            began=min(_known(each.began for each in both), default=None),
            ended=max(_known(each.ended for each in both), default=None),
            seen=max(self.seen, other.seen),
            stored=max(self.stored, other.stored),
            peak=peak,
            peak_at=min(_known(each.peak_at for each in both if each.peak == peak), default=None),
            simulated=self.simulated or other.simulated,
        )


# What a row refers its driver for. An alarm counts even if it cleared: it is acted on at once.
concern: ColumnElement[int] = case(
    (trips.c.peak == Concern.ALARM.value, Concern.ALARM.value),
    (trips.c.state == State.SUSPECT.value, Concern.SUSPECT.value),
    ((trips.c.state == State.UNKNOWN.value) & (trips.c.peak > 0), Concern.VOICE_MISMATCH.value),
    else_=Concern.NONE.value,
)
is_assessed = (trips.c.state != State.UNKNOWN.value) | (trips.c.peak == Concern.ALARM.value)


def own_time(received: Received, now: float) -> float:
    return min(max(received.message.span() or received.message.times(), default=now), now)


def add_up(connection: Connection, new: Sequence[Received], now: float) -> None:
    parts: defaultdict[tuple[str, str, int], list[Trip]] = defaultdict(list)
    for row in (row for each in new for row in _rows(each, now)):
        parts[row.trip, row.vehicle, row.check_sequence].append(row)
    nameless = []
    ids = {trip for trip, _, _ in parts}
    for row in map(Trip._make, connection.execute(trips.select().where(trips.c.trip.in_(ids)))):
        if own := parts.get((row.trip, row.vehicle, row.check_sequence)):
            own.append(row)
            nameless += [row._asdict()] if row.driver == NOBODY else []
    delete_rows(connection, trips, nameless)
    upsert(connection, trips, [row._asdict() for own in parts.values() for row in _by_driver(own)])


def _by_driver(parts: Sequence[Trip]) -> Iterator[Trip]:
    """A trip begins before anybody knows who drives. That part goes to whoever turns out to."""
    own: defaultdict[str, list[Trip]] = defaultdict(list)
    for part in parts:
        own[part.driver].append(part)
    shared = own.pop(NOBODY, []) if len(own) > 1 else []
    return (reduce(Trip.merged, [*each, *shared]) for each in own.values())


def _rows(received: Received, now: float) -> Iterator[Trip]:
    (trip, vehicle, sequence), message, _ = received
    if not (state := message.state) or message.event == "health" or trip.startswith(BENCH_PREFIX):
        return
    span, seen, is_summary = message.span(), own_time(received, now), message.event == "summary"
    causes = [each.cause or each.code for each in message.codes()] * (state is State.UNKNOWN)
    peak = Concern.__members__.get(state.name, Concern("voice_mismatch" in causes))
    authority = Authority(state is not State.UNKNOWN)
    if is_summary and (message.driver or authority):
        authority = Authority.SUMMARY
    row = Trip(
        trip,
        vehicle,
        message.driver or NOBODY,
        sequence if is_summary and message.kind == "check" else NO_CHECK,
        min(span, default=None),
        max(span, default=None),
        seen,
        now,
        authority.value,
        sequence,
        state.value,
        causes[-1] if causes else None,
        message.statistics.features if message.statistics else None,
        message.file and message.file[-MAX_FILE_LENGTH:],
        peak.value,
        None if is_summary else seen,
        message.simulated,
    )
    alarmed = message.alarmed_drivers or (row.driver,) * bool(message.alarms and row.driver)
    yield row._replace(peak=Concern.ALARM.value) if row.driver in alarmed else row
    for driver in set(alarmed) - {row.driver}:  # of a recording in which the driver changed
        other = row._replace(driver=driver, cause=None, features=None)
        yield other._replace(state=State.ALARM.value, peak=Concern.ALARM.value)


def _known(times: Iterable[float | None]) -> Iterator[float]:
    return (each for each in times if each is not None)
