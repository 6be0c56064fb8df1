"""`fleet status`: whom to test now, and which vans need attention."""

import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from typing import Literal

import msgspec
import sqlalchemy as sql
from sqlalchemy import Connection

from edge_intox.config import Config
from edge_intox.fleet.database import Database, setting
from edge_intox.fleet.draw import day_of, drawn
from edge_intox.fleet.intake import rejected_so_far
from edge_intox.fleet.tables import DAY_S, as_utc, breath_tests, had_concern, trips, vehicles
from edge_intox.fleet.trips import NOBODY, Concern, concern
from edge_intox.fleet.vehicles import Latest, decode

Fault = Literal["offline", "deaf", "misconfigured", "old_model"]

# A log's times are often whole minutes.
ROUNDING_S = 60


class Referral(msgspec.Struct, frozen=True):
    driver: str
    reason: str  # for the outcomes file
    why: str | None = None
    vehicle: str | None = None
    trip: str | None = None
    since_utc: str | None = None
    probability: float | None = None


class Van(msgspec.Struct, frozen=True):
    vehicle: str
    faults: list[Fault]
    online: bool | None
    health: str | None
    problems: tuple[str, ...]
    model: str | None
    version: str | None
    config_version: str | None
    heard_utc: str | None


class Status(msgspec.Struct, frozen=True):
    to_test: list[Referral]
    vans: list[Van]
    model: str | None  # that the vans should run
    rejected: dict[str, int]


def status(database: Database, config: Config, model_version: Callable[[], str]) -> Status:
    """`model_version` gives that of the office's own model."""
    now = time.time()
    at_random = drawn(database, config.fleet.random_share, now)
    with database.reading() as connection:
        rows = connection.execute(vehicles.select().order_by("vehicle")).all()
        latest = {vehicle: decode(van) for vehicle, van, _, _ in rows}
        tested = _last_tests(connection, now - config.fleet.refer_for_s - DAY_S, now)
        referred = _referred(connection, now - config.fleet.refer_for_s, tested)
        for driver, probability in at_random.items():
            if day_of(tested.get(driver, 0)) != day_of(now):
                referred.setdefault(driver, Referral(driver, "random", probability=probability))
        running = Counter(van.model for van in latest.values() if van.model)
        model = model_version() if config.model else _usual(connection, running, model_version)
        vans = [_van(name, latest[name], seen, model) for name, _, seen, _ in rows]
        return Status(list(referred.values()), vans, model, rejected_so_far(connection))


def _last_tests(connection: Connection, since: float, now: float) -> dict[str, float]:
    test = breath_tests.c
    recent = sql.select(test.driver, test.time).where(
        test.seen > since, test.time < now + ROUNDING_S
    )
    return dict(sorted(map(tuple, connection.execute(recent))))


def _referred(
    connection: Connection, since: float, tested: Mapping[str, float]
) -> dict[str, Referral]:
    """The gravest first. A test answers what came before it."""
    trip = trips.c
    raised = sql.func.coalesce(trip.peak_at, trip.began, trip.seen)
    recent = sql.select(concern, raised, trip.driver, trip.vehicle, trip.trip)
    rows = connection.execute(recent.where(trip.seen > since, had_concern, concern > 0)).all()
    referred: dict[str, Referral] = {}
    for level, when, driver, vehicle, trip_id in sorted(rows, reverse=True):
        if driver != NOBODY and tested.get(driver, 0) < when - ROUNDING_S:
            why, reason = Concern(level).name.lower(), "referred"
            if level == Concern.VOICE_MISMATCH:
                reason = "other"
            referral = Referral(driver, reason, why, vehicle or None, trip_id, as_utc(when))
            referred.setdefault(driver, referral)
    return referred


def _usual(connection: Connection, running: Counter[str], bundled: Callable[[], str]) -> str | None:
    """The newest that any van runs, of those that the office knows. Else the commonest."""
    if len(running) < 2:
        return next(iter(running), None)
    adapted = reversed((setting(connection, "adapted_models") or "").split())
    newest = next((each for each in adapted if each in running), None) or bundled()
    return newest if newest in running else running.most_common(1)[0][0]


def _van(name: str, van: Latest, seen: float, model: str | None) -> Van:
    problems = van.problems + ("no_profile",) * van.has_no_profile
    faults = list(_faults(van, bool(problems), model))
    versions = van.model, van.version, van.config_version
    return Van(name, faults, van.online, van.health, problems, *versions, as_utc(seen))


def _faults(van: Latest, has_problems: bool, model: str | None) -> Iterator[Fault]:
    if van.online is False:
        yield "offline"
    if van.health == "no_audio":
        yield "deaf"
    if has_problems:
        yield "misconfigured"
    if van.message and (not van.model or van.model != model):  # release 0.2.0 names none
        yield "old_model"
