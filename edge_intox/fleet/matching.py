"""Matches breath tests to shifts. It is done at each use, so a trip may arrive after its test.

A shift is one driver's trip, with the checks that were made in it.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import sqlalchemy as sql
from sqlalchemy import Connection

from edge_intox.fleet.breath_tests import BreathTest, stored_tests
from edge_intox.fleet.tables import DAY_S, HOUR_S, breath_tests, trips
from edge_intox.fleet.trips import NOBODY
from edge_intox.trip_ids import opaque_id

NEAR_S = HOUR_S
# A test is matched to a trip that ends up to this much later. It bounds the search.
LONGEST_TRIP_S = 7 * DAY_S


class Shift(NamedTuple):
    trip: str
    vehicle: str
    driver: str


class Match(NamedTuple):
    test: BreathTest
    # Each shift that it may belong to, with those of its rows that are near the test.
    candidates: dict[Shift, list[int]]

    @property
    def shift(self) -> Shift | None:
        return next(iter(self.candidates)) if len(self.candidates) == 1 else None


def match_tests(connection: Connection) -> list[Match]:
    near: defaultdict[tuple[str, float], list[tuple[float, Shift, int]]] = defaultdict(list)
    for query in _queries():
        for driver, time, *shift, check, began, ended in connection.execute(query):
            away_s = 0 if began is None else max(began - time, time - ended, 0)
            near[driver, time].append((away_s, Shift(*shift), check))
    return [
        Match(test, _nearest(near.get((test.driver, test.time), ())))
        for test in stored_tests(connection)
    ]


def excluded_trips(matches: Sequence[Match], limit_permille: float) -> list[str]:
    """Opaque ids, in an order that says nothing. An ambiguous test excludes each of its trips."""
    positive = (each for each in matches if each.test.is_positive(limit_permille))
    return sorted({opaque_id(shift.trip) for each in positive for shift in each.candidates})


def _nearest(rows: Sequence[tuple[float, Shift, int]]) -> dict[Shift, list[int]]:
    least_s = min((away_s for away_s, _, _ in rows), default=0)
    shifts = {shift for away_s, shift, _ in rows if away_s == least_s}
    return {
        shift: [row for away_s, own, row in rows if own == shift and away_s <= least_s + NEAR_S]
        for shift in sorted(shifts)
    }


def _queries() -> Iterator[sql.Select[*tuple[Any, ...]]]:
    test, trip = breath_tests.c, trips.c
    row = trip.trip, trip.vehicle, trip.driver, trip.check_sequence, trip.began, trip.ended
    pairs = sql.select(test.driver, test.time, *row)
    yield pairs.where(
        test.trip.is_(None),
        trip.driver == test.driver,
        trip.ended.between(test.time - NEAR_S, test.time + LONGEST_TRIP_S),
        trip.began <= test.time + NEAR_S,
    )
    # Written so that no index on the driver is of use: that on the trip is far better.
    is_theirs = sql.func.coalesce(sql.func.nullif(trip.driver, NOBODY), test.driver) == test.driver
    yield pairs.where(trip.trip == test.trip, is_theirs)
    yield pairs.where(trip.file == test.trip, is_theirs)
