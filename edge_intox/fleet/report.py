"""`fleet report`: the figures that answer "does it work?". views/report/pilot.html words them."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec
import sqlalchemy as sql
from sqlalchemy import Connection

from edge_intox.config import AlarmConfig
from edge_intox.fleet import estimates
from edge_intox.fleet.bootstrap import Bootstrap, interval
from edge_intox.fleet.database import Database, setting
from edge_intox.fleet.estimates import Stratum, Verdict
from edge_intox.fleet.intake import rejected_so_far
from edge_intox.fleet.matching import match_tests
from edge_intox.fleet.strata import (
    Shifts,
    Tested,
    count_shifts,
    stratified,
    stratum_sizes,
    tested_shifts,
)
from edge_intox.fleet.tables import as_utc, trips, vehicles
from edge_intox.fleet.trips import NO_CHECK, NOBODY, Concern, is_assessed
from edge_intox.lab.calibration.thresholds import REFERRAL_SHARE
from edge_intox.lab.statistics import Estimate
from edge_intox.model.folder import read_spec

LISTED_DRIVERS = 10


class Interval(msgspec.Struct, frozen=True):
    """95%."""

    value: float
    low: float
    high: float


class Assessed(msgspec.Struct):
    total: int = 0
    assessed: int = 0
    why_not: dict[str, int] = {}


class Rate(msgspec.Struct, frozen=True):
    """Of assessed shifts. `share` leaves out those with a positive test, as the promise does."""

    shifts: int
    share: Interval | None
    promised: float | None


class Driver(msgspec.Struct, frozen=True):
    driver: str
    shifts: int
    referred: int
    alarmed: int
    tests: int
    positives: int
    beyond_chance: bool


class Tests(msgspec.Struct, frozen=True):
    """Counted by shift."""

    shifts: int
    tested: int
    positive: int


class Report(msgspec.Struct, frozen=True):
    verdict: Verdict
    synthetic: bool  # it is the demo's
    simulated: bool  # some of its speech is
    first_utc: str | None
    last_utc: str | None
    vans: int
    drivers: int
    trips: Assessed
    checks: Assessed
    assessed_shifts: int
    referrals: Rate
    alarms: Rate
    most_referred: list[Driver]
    limit_permille: float
    tests: dict[str, Tests]
    tests_left_out: dict[str, int]
    sensitivity: Interval | None
    right_referrals: Interval | None
    gain: Interval | None
    prevalence: Interval | None
    more_tests: dict[str, dict[str, int] | None]  # by what they would settle
    rejected: dict[str, int]


class Promise(NamedTuple):
    """Shares of sober trips or checks."""

    referrals: float
    alarms: float


def promise(config: AlarmConfig, model: Path) -> Promise:
    """The office must be set up as its vans are."""
    alarms = config.alarm_share or read_spec(model).calibration.thresholds.target_rate
    return Promise(config.referral_share or REFERRAL_SHARE, alarms)


def report(database: Database, limit_permille: float, promise: Promise, since: float = 0) -> Report:
    with database.reading() as connection:
        shifts = count_shifts(connection, since)
        matches = [each for each in match_tests(connection) if each.test.time >= since]
        tested, left_out = tested_shifts(connection, matches, limit_permille)
        assessed, (first, last), simulated = _assessed(connection, since)
        vans = connection.scalar(sql.select(sql.func.count()).select_from(vehicles)) or 0
        synthetic, rejected = bool(setting(connection, "synthetic")), rejected_so_far(connection)
    strata, heard = stratified(shifts, tested), [each for each in shifts if each.verdicts]
    sensitivity, gain, prevalence = estimates.accuracy(strata) or (None, None, None)
    return Report(
        verdict=estimates.verdict(strata),
        synthetic=synthetic,
        simulated=simulated,
        first_utc=as_utc(first),
        last_utc=as_utc(last),
        vans=vans,
        drivers=len({each.driver for each in shifts} - {NOBODY}),
        trips=assessed[False],
        checks=assessed[True],
        assessed_shifts=sum(each.number for each in heard),
        referrals=_rate(heard, tested, Concern.SUSPECT, promise.referrals),
        alarms=_rate(heard, tested, Concern.ALARM, promise.alarms),
        most_referred=_most_referred(heard, tested),
        limit_permille=limit_permille,
        tests=_tests(stratum_sizes(shifts), tested),
        tests_left_out=dict(left_out),
        sensitivity=_interval(sensitivity),
        right_referrals=_interval(estimates.right_referrals(strata)),
        gain=_interval(gain),
        prevalence=_interval(prevalence),
        more_tests=_more_tests(strata),
        rejected=rejected,
    )


def _assessed(
    connection: Connection, since: float
) -> tuple[dict[bool, Assessed], tuple[float | None, float | None], bool]:
    """By whether it is a check. Also the first and last times, and whether any was simulated."""
    trip, f = trips.c, sql.func
    # The sum keeps SQLite from the index on `seen`, by which it would be several times slower.
    rows = (
        sql.select(
            (trip.check_sequence != NO_CHECK).label("is_check"), is_assessed.label("is_assessed")
        )
        .add_columns(trip.cause, trip.simulated, trip.seen)
        .where(trip.seen + 0 >= since)
        .subquery()
    )
    *kinds, seen = rows.c
    groups = sql.select(*kinds, f.count(), f.min(seen), f.max(seen)).group_by(*kinds)
    found, simulated = {False: Assessed(), True: Assessed()}, False
    times: list[float] = []
    for is_check, has_verdict, cause, is_simulated, count, *span in connection.execute(
        groups.order_by(f.count().desc())
    ):
        own = found[bool(is_check)]
        own.total, times, simulated = own.total + count, times + span, simulated or is_simulated
        if has_verdict:
            own.assessed += count
        else:
            own.why_not[cause or "not_given"] = own.why_not.get(cause or "not_given", 0) + count
    return found, (min(times, default=None), max(times, default=None)), simulated


def _rate(heard: Sequence[Shifts], tested: Sequence[Tested], least: Concern, share: float) -> Rate:
    """A shift's check and its trip each have the promised chance, taken as independent."""
    hits, misses = (
        [(e.driver, e.number) for e in heard if (e.level >= least) is side]
        for side in (True, False)
    )
    reached, total = sum(number for _, number in hits), sum(each.number for each in heard)
    if not total:
        return Rate(0, None, None)
    for test in (each for each in tested if each.is_positive and each.level):
        (hits if test.level >= least else misses).append((test.driver, -1))
    observed = interval(Bootstrap(driver for driver, _ in (*hits, *misses)).share(hits, misses))
    promised = sum(each.number * (1 - (1 - share) ** each.verdicts) for each in heard) / total
    return Rate(reached, _interval(observed), round(promised, 4))


def _most_referred(heard: Sequence[Shifts], tested: Sequence[Tested]) -> list[Driver]:
    """By how unlikely their referrals are at the fleet's own rate (Chernoff's bound)."""
    counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for driver, level, _, number in heard:
        own = counts[driver]
        own["shifts"] += number
        own["referred"] += number * bool(level)
        own["alarmed"] += number * (level is Concern.ALARM)
    rate = sum(e["referred"] for e in counts.values()) / (
        sum(e["shifts"] for e in counts.values()) or 1
    )
    for test in tested:
        counts[test.driver].update(tests=1, positives=int(test.is_positive))

    def surprise(driver: str) -> float:
        hits, shifts = counts[driver]["referred"], counts[driver]["shifts"]
        sides = (hits, shifts * rate), (shifts - hits, shifts * (1 - rate))
        divergence = sum(seen * math.log(seen / expected) for seen, expected in sides if seen)
        return math.copysign(divergence, hits - shifts * rate)

    referred = sorted(name for name in counts if counts[name]["referred"] and name != NOBODY)
    chance = math.log(max(len(counts), 1) / 0.05)  # for any of them, by Bonferroni
    keys = "shifts", "referred", "alarmed", "tests", "positives"
    return [
        Driver(
            name, **{key: counts[name][key] for key in keys}, beyond_chance=surprise(name) > chance
        )
        for name in sorted(referred, key=surprise, reverse=True)[:LISTED_DRIVERS]
    ]


def _tests(sizes: Counter[Concern], tested: Sequence[Tested]) -> dict[str, Tests]:
    names = {Concern.ALARM: "alarm", Concern.SUSPECT: "suspect", Concern.NONE: "not_referred"}
    results = {level: [e.is_positive for e in tested if e.level is level] for level in names}
    return {names[level]: Tests(sizes[level], len(own), sum(own)) for level, own in results.items()}


def _more_tests(strata: Sequence[Stratum]) -> dict[str, dict[str, int] | None]:
    goals = {"verdict": estimates.has_a_verdict, "sensitivity": estimates.knows_sensitivity}
    return {
        name: more._asdict() if (more := estimates.more_tests(strata, is_enough)) else None
        for name, is_enough in goals.items()
        if not is_enough(strata)
    }


def _interval(estimate: Estimate | None) -> Interval | None:
    return Interval(*(float(f"{each:.4g}") for each in estimate)) if estimate else None
