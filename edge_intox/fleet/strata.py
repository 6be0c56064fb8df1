"""Sorts tested shifts by what the detector said of them, and weights them for who was tested."""

from collections import Counter
from collections.abc import Collection, Sequence
from itertools import batched
from typing import NamedTuple

import numpy as np
import sqlalchemy as sql
from sqlalchemy import Connection

from edge_intox.fleet.bootstrap import Bootstrap
from edge_intox.fleet.breath_tests import OTHER, RANDOM
from edge_intox.fleet.database import IDS_PER_QUERY
from edge_intox.fleet.draw import day_of
from edge_intox.fleet.estimates import Stratum
from edge_intox.fleet.matching import Match, Shift
from edge_intox.fleet.tables import draws, trips
from edge_intox.fleet.trips import NOBODY, Concern, concern, is_assessed


class Tested(NamedTuple):
    driver: str
    level: Concern  # NONE, SUSPECT or ALARM
    is_positive: bool
    probability: float | None  # with which a shift that was not referred was drawn


class Shifts(NamedTuple):
    """So many of a driver's shifts are alike in these."""

    driver: str
    level: Concern
    verdicts: int  # of its trip and its checks
    number: int


def count_shifts(connection: Connection, since: float = 0) -> list[Shifts]:
    level, verdicts = sql.func.max(concern), sql.func.count().filter(is_assessed)
    shifts = (
        sql.select(trips.c.driver, level.label("level"), verdicts.label("verdicts"))
        .group_by(trips.c.trip, trips.c.vehicle, trips.c.driver)
        .having(sql.func.max(trips.c.seen) >= since)
        .subquery()
    )
    alike = connection.execute(sql.select(shifts, sql.func.count()).group_by(*shifts.c))
    return [Shifts(driver, _level(worst), *counts) for driver, worst, *counts in alike]


def stratum_sizes(shifts: Sequence[Shifts]) -> Counter[Concern]:
    """No test is matched by its time to a shift that nobody is known to have driven."""
    sizes = Counter[Concern]()
    for each in shifts:
        sizes[each.level] += each.number * (each.driver != NOBODY)
    return sizes


def levels(connection: Connection, shifts: Collection[Shift]) -> dict[Shift, Concern]:
    found: dict[Shift, Concern] = {}
    rows = sql.select(trips.c.trip, trips.c.vehicle, trips.c.driver, concern)
    for ids in batched({each.trip for each in shifts}, IDS_PER_QUERY, strict=False):
        for *key, level in connection.execute(rows.where(trips.c.trip.in_(ids))):
            shift = Shift(*key)
            found[shift] = max(found.get(shift, Concern.NONE), _level(level))
    return found


def tested_shifts(
    connection: Connection, matches: Sequence[Match], limit_permille: float
) -> tuple[list[Tested], Counter[str]]:
    """Also count the tests that are left out, by the cause.

    A shift that was not referred stands for the others only if chance picked it.
    """
    level_of = levels(connection, [each.shift for each in matches if each.shift])
    chances = {(row.driver, row.day): row.probability for row in connection.execute(draws.select())}
    tested: dict[Shift, Tested] = {}
    left_out = Counter[str]()
    for match in matches:
        test, shift = match.test, match.shift
        if test.reason == OTHER:
            left_out["other_reason"] += 1
        elif not shift:
            left_out["ambiguous" if match.candidates else "unmatched"] += 1
        elif not (level := level_of.get(shift, Concern.NONE)) and test.reason != RANDOM:
            left_out["shift_not_referred"] += 1
        else:
            chance = None if level else chances.get((test.driver, day_of(test.time)))
            first = tested.setdefault(shift, Tested(test.driver, level, False, chance))
            if test.is_positive(limit_permille):
                tested[shift] = first._replace(is_positive=True)
    return list(tested.values()), left_out


def stratified(shifts: Sequence[Shifts], tested: Sequence[Tested]) -> list[Stratum]:
    """Alarms are tested more surely than suspects, so they are apart once each has tests."""
    bootstrap = Bootstrap([*(each.driver for each in shifts), *(each.driver for each in tested)])
    both = {Concern.SUSPECT, Concern.ALARM}
    is_apart = both <= {each.level for each in tested}
    groups = [{Concern.NONE}, *([{level} for level in sorted(both)] if is_apart else [both])]
    strata = [
        _stratum(
            [each for each in shifts if each.level in group and each.driver != NOBODY],
            [each for each in tested if each.level in group],
            bootstrap,
            is_referred=Concern.NONE not in group,
        )
        for group in groups
    ]
    return [each for each in strata if each.shifts[0]]


def _level(concern: int) -> Concern:
    return Concern(concern) if concern >= Concern.SUSPECT else Concern.NONE


def _stratum(
    shifts: Sequence[Shifts], tested: Sequence[Tested], bootstrap: Bootstrap, *, is_referred: bool
) -> Stratum:
    usual = np.mean([1 / each.probability for each in tested if each.probability] or 1)
    weighted: dict[bool, list[tuple[str, float]]] = {True: [], False: []}
    for driver, _, is_positive, probability in tested:
        weighted[is_positive].append((driver, float(1 / probability / usual if probability else 1)))
    size = bootstrap.total((each.driver, each.number) for each in shifts)
    return Stratum(
        is_referred, len(tested), len(weighted[True]), size, bootstrap.share(*weighted.values())
    )
