"""Reads a breathalyser's log, and stores it."""

import re
import time
from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import NamedTuple
from zoneinfo import ZoneInfo

from sqlalchemy import Connection

from edge_intox.files.manifest import Row, read_rows
from edge_intox.fleet.database import delete_rows, upsert
from edge_intox.fleet.message import LAST_TIME, MAX_NAME_LENGTH
from edge_intox.fleet.names import Names, folded
from edge_intox.fleet.tables import breath_tests
from edge_intox.fleet.trips import MAX_FILE_LENGTH

COLUMNS = "driver", "time", "bac_permille", "reason"
REASONS = REFERRED, RANDOM, OTHER = "referred", "random", "other"
# Hardly anybody survives more, so a higher figure is in another unit.
MAX_PERMILLE = 6.0
_PERMILLE = r"(?:‰|per ?mille?|promille)"


class BreathTest(NamedTuple):
    driver: str
    time: float
    bac_permille: float
    reason: str
    trip: str | None

    def is_positive(self, limit_permille: float) -> bool:
        return self.bac_permille > limit_permille


def read_log(path: Path, zone: ZoneInfo | None, names: Names) -> list[BreathTest]:
    """`zone` is for times that have none. One bad row refuses the whole file."""
    tests: dict[tuple[str, float], BreathTest] = {}

    def add(row: Row) -> None:
        test = _parsed(row, zone, names)
        if tests.setdefault((test.driver, test.time), test) != test:
            raise ValueError(
                f"{row['driver']} has another test at {row['time']}, and the two differ. Keep the "
                "one that counts, or give the seconds."
            )

    list(read_rows(path, COLUMNS, add))
    return list(tests.values())


def store_tests(connection: Connection, tests: Sequence[BreathTest]) -> Counter[str]:
    """A test is known by its driver and its time. Count the new, unchanged and corrected ones."""
    now, stored = time.time(), stored_tests(connection)
    earlier = {(folded(each.driver), each.time): each for each in stored}
    earlier |= {(each.driver, each.time): each for each in stored}
    counts, changed, outdated = Counter[str](), [], []
    for test in tests:
        old = earlier.get((test.driver, test.time)) or earlier.get((folded(test.driver), test.time))
        counts["unchanged" if old == test else "corrected" if old else "new"] += 1
        if old != test:
            changed.append(test._asdict() | {"seen": min(test.time, now), "stored": now})
            outdated += [old._asdict()] if old else []
    delete_rows(connection, breath_tests, outdated)
    upsert(connection, breath_tests, changed)
    return counts


def stored_tests(connection: Connection) -> list[BreathTest]:
    columns = breath_tests.select().with_only_columns(*breath_tests.c[BreathTest._fields])
    return list(map(BreathTest._make, connection.execute(columns.order_by("time", "driver"))))


def _parsed(row: Row, zone: ZoneInfo | None, names: Names) -> BreathTest:
    if not row["driver"]:
        raise ValueError("driver is empty. Give a name, or remove the row.")
    if len(row["driver"]) > MAX_NAME_LENGTH or "\0" in row["driver"] + row.get("trip", ""):
        raise ValueError("driver is too long, or it or trip holds a NUL. Give them as vans do.")
    if (reason := row["reason"].lower()) not in REASONS:
        raise ValueError(f'reason is "{row["reason"]}". Write referred, random or other.')
    trip = row.get("trip", "")[-MAX_FILE_LENGTH:] or None
    return BreathTest(names.as_sent(row["driver"]), _time(row, zone), _permille(row), reason, trip)


def _permille(row: Row) -> float:
    cell, unit = row["bac_permille"], row.get("unit") or row.get("units") or ""
    found = re.fullmatch(
        rf"(\d*[.,]?\d+(?:e[+-]\d+)?)(\s*{_PERMILLE})*", f"{cell} {unit}".strip(), re.IGNORECASE
    )
    if not found or (value := float(found[1].replace(",", "."))) > MAX_PERMILLE:
        raise ValueError(
            f'bac_permille is "{f"{cell} {unit}".strip()}". Give blood alcohol in per mille, from '
            f"0 to {MAX_PERMILLE:g}: 0.05% and 50 mg/100 ml are both 0.5."
        )
    return value


def _time(row: Row, zone: ZoneInfo | None) -> float:
    cell = row["time"]
    try:
        moment = datetime.fromisoformat(
            re.sub(r"(?<=[T ])(?=\d:\d\d(:|$))", "0", cell.upper(), count=1)
        )
    except ValueError:
        moment = None
    if not moment or not re.search(r"\d[T ]\d", cell, re.IGNORECASE):
        raise ValueError(f'time is "{cell}". Write it as 2026-03-01T08:30+01:00.')
    if not moment.tzinfo:
        if not zone:
            raise ValueError(
                f'time "{cell}" has no time zone. Add its offset, as in 08:30+01:00, or give '
                "--timezone, such as Europe/Berlin."
            )
        moment = moment.replace(tzinfo=zone)
        if moment.utcoffset() != moment.replace(fold=1).utcoffset():
            raise ValueError(f'the clocks of {zone} changed at "{cell}". Add its offset.')
    if not 0 <= moment.timestamp() < LAST_TIME:
        raise ValueError(f'time is "{cell}". Check its year.')
    return moment.timestamp()
