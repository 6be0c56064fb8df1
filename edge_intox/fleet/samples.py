"""The fleet's trips as calibration takes them, from the statistics in their summaries."""

import heapq
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import batched
from typing import NamedTuple

import msgspec
import numpy as np
import sqlalchemy as sql
from sqlalchemy import Connection

from edge_intox.events import Statistics
from edge_intox.fleet import strata
from edge_intox.fleet.matching import Match, Shift, match_tests
from edge_intox.fleet.tables import messages, trips
from edge_intox.fleet.trips import NO_CHECK, NOBODY, Concern, is_assessed
from edge_intox.kernels import Floats
from edge_intox.lab.calibration.deltas import TripDeltas
from edge_intox.model.calibration import Calibration
from edge_intox.model.folder import Model
from edge_intox.scoring.average import MAX_PARTS
from edge_intox.scoring.llr import LlrScorer

# Of each label. More would add time and little precision, so a fixed random sample is taken.
MAX_TRIPS = 1500
# A longer trip is thinned to about this many. The scorer's own memory is shorter.
MAX_WINDOWS = 120
# No measurement comes near it.
MAX_VALUE = 1e6


class Enrollment(NamedTuple):
    windows: int
    effective_days: float
    weights: Floats
    scatter: Floats


class Origin(NamedTuple):
    speaker: str
    baseline: Enrollment
    same_day: bool = False  # as its enrollment, which few trips are


@dataclass(frozen=True, eq=False)
class Sample:
    deltas: TripDeltas
    intoxicated: bool
    is_check: bool
    is_simulated: bool
    level: Concern  # of its shift
    weight: float  # a positive stands for this many, since not all like it were tested

    @cached_property
    def speaker(self) -> str:
        return self.deltas.trial.speaker


class Sharing(NamedTuple):
    """Of the assessed trips and checks."""

    usable: int
    without_cues: int
    of_another_network: int


class _Row(NamedTuple):
    shift: Shift
    check_sequence: int
    sequence: int
    simulated: bool


class _Summary(msgspec.Struct):
    statistics: Statistics


def sharing(connection: Connection, model: Model) -> Sharing:
    query = (
        sql.select(trips.c.features, sql.func.count()).where(is_assessed).group_by(trips.c.features)
    )
    counts = Counter({row[0]: row[1] for row in connection.execute(query)})
    usable, without = counts.pop(model.features, 0), counts.pop(None, 0)
    return Sharing(usable, without, counts.total())


def read_samples(connection: Connection, model: Model, limit_permille: float) -> list[Sample]:
    """The rows near a positive test, and those of shifts that have none."""
    matches = match_tests(connection)
    positives = [each for each in matches if each.test.is_positive(limit_permille)]
    doubtful = {shift for each in positives for shift in each.candidates}
    drunk = {(e.shift, row) for e in positives if e.shift for row in e.candidates[e.shift]}
    chosen = {
        row: label
        for label in (False, True)
        for row in _some(
            row
            for row in _rows(connection, model)
            if (row[:2] in drunk if label else row.shift not in doubtful)
        )
    }
    levels = strata.levels(connection, [row.shift for row in chosen])
    weights = _inverse_testing_rates(connection, matches)
    samples, rng = [], np.random.default_rng(0)
    found = _statistics(connection, sorted(chosen), len(model.cues))
    # In the order of what was measured, or the trips' ids would decide which windows each draws.
    for row, statistics in sorted(found, key=lambda each: msgspec.json.encode(each[1])):
        deltas = _deltas(row.shift.driver, statistics, model.calibration, rng)
        level, is_check = levels[row.shift], row.check_sequence != NO_CHECK
        weight = weights.get(level, 1.0) if chosen[row] else 1.0
        samples.append(Sample(deltas, chosen[row], is_check, row.simulated, level, weight))
    return samples


def _rows(connection: Connection, model: Model) -> Iterator[_Row]:
    query = sql.select(
        *trips.c["trip", "vehicle", "driver", "check_sequence", "sequence", "simulated"]
    )
    query = query.where(trips.c.features == model.features, trips.c.driver != NOBODY, is_assessed)
    for trip, vehicle, driver, *rest in connection.execute(query.execution_options(yield_per=5000)):
        yield _Row(Shift(trip, vehicle, driver), *rest)


def _some(rows: Iterator[_Row]) -> list[_Row]:
    return heapq.nsmallest(MAX_TRIPS, rows, lambda row: (zlib.crc32(row.shift.trip.encode()), row))


def _inverse_testing_rates(
    connection: Connection, matches: Sequence[Match]
) -> dict[Concern, float]:
    shifts = {each.shift for each in matches if each.shift}
    levels, sizes = (
        strata.levels(connection, shifts),
        strata.stratum_sizes(strata.count_shifts(connection)),
    )
    tested = Counter(levels[shift] for shift in shifts)
    return {level: max(sizes[level] / count, 1) for level, count in tested.items()}


def _statistics(
    connection: Connection, rows: Sequence[_Row], cues: int
) -> Iterator[tuple[_Row, Statistics]]:
    """Any that no detector could have sent are passed over."""
    query = sql.select(*messages.primary_key, messages.c.body)
    for batch in batched(rows, 100, strict=False):
        found = connection.execute(
            query.where(messages.c.trip.in_({row.shift.trip for row in batch}))
        )
        bodies = {tuple(key): body for *key, body in found}
        for row in batch:
            body = bodies.get((row.shift.trip, row.shift.vehicle, row.sequence), "")
            try:
                statistics = msgspec.json.decode(body, type=_Summary).statistics
            except msgspec.DecodeError:
                continue
            if _is_plausible(statistics, cues):
                yield row, statistics


def _is_plausible(found: Statistics, cues: int) -> bool:
    parts = found.parts
    unsigned = [found.enrolled_weights, found.enrolled_scatter, *(each.weights for each in parts)]
    signed = [each.cues for each in parts]
    counts = [found.enrolled_windows, found.enrolled_days, *(each.windows for each in parts)]
    others = [value for each in parts for value in (each.noise_db, each.masking)]
    return (
        0 < len(parts) <= MAX_PARTS
        and {len(each) for each in (*unsigned, *signed)} == {cues}
        and all(1 <= each < MAX_VALUE for each in counts)
        and all(0 <= value < MAX_VALUE for each in unsigned for value in each)
        and all(abs(value) < MAX_VALUE for each in (*signed, others) for value in each)
    )


def _deltas(
    driver: str, statistics: Statistics, calibration: Calibration, rng: np.random.Generator
) -> TripDeltas:
    """A summary has only the mean of each part. Windows are drawn that have exactly that mean."""
    weights, scatter = np.array([statistics.enrolled_weights, statistics.enrolled_scatter])
    enrollment = Enrollment(statistics.enrolled_windows, statistics.enrolled_days, weights, scatter)
    spread, parts = np.linalg.cholesky(LlrScorer(calibration, enrollment).within), statistics.parts
    kept = min(MAX_WINDOWS / sum(each.windows for each in parts), 1)
    counts = [max(round(each.windows * kept), 1) for each in parts]
    residuals = [rng.normal(size=(count, len(spread))) @ spread.T for count in counts]

    def windows(name: str) -> Floats:
        return np.repeat([getattr(each, name) for each in parts], counts, axis=0)

    cues = windows("cues") + np.concatenate([each - each.mean(axis=0) for each in residuals])
    cues *= weights > 0  # a cue that the enrollment lacks has no baseline to differ from
    rest = windows("noise_db"), windows("weights"), np.zeros(len(cues)), windows("masking")
    return TripDeltas(Origin(driver, enrollment), cues, *rest)
