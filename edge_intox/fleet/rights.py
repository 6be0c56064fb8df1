"""A driver's rights: to all that is held on them, and to its erasure."""

import math
import re
import time
from collections.abc import Iterator, Sequence
from itertools import batched
from typing import Any

import msgspec
import sqlalchemy as sql
from sqlalchemy import Connection, Row

from edge_intox.fleet.breath_tests import BreathTest
from edge_intox.fleet.database import IDS_PER_QUERY, Database, upsert
from edge_intox.fleet.message import ERASED, Received, decode
from edge_intox.fleet.names import folded
from edge_intox.fleet.tables import as_utc, breath_tests, draws, messages, tombstones, trips
from edge_intox.fleet.trips import NO_CHECK, Authority, Concern

_PERSONAL = {
    "messages": messages,
    "trips and checks": trips,
    "breath tests": breath_tests,
    "random draws": draws,
}


def export(database: Database, driver: str) -> Iterator[dict[str, Any]]:
    with database.reading() as connection:

        def own(table: sql.Table) -> Iterator[Row[Any]]:
            yield from connection.execute(
                table.select().where(table.c.driver == driver).order_by("seen")
            )

        for row in own(messages):
            yield _without(row.body, decode(row.body).others())
        for row in _mentions(connection, driver):  # the rest of it is about somebody else
            where = {"vehicle": row.vehicle, "trip": row.trip, "utc": as_utc(row.seen)}
            coded = (*(message := decode(row.body)).codes(), *message.problems)
            codes = [each.code for each in coded if driver in (each.driver, *each.drivers)]
            yield {"event": "mention", "driver": driver, **where, "codes": codes or ["alarm"]}
        for row in own(trips):
            yield {
                "event": "trip" if row.check_sequence == NO_CHECK else "check",
                **{key: getattr(row, key) for key in ("driver", "vehicle", "trip", "state")},
                "began_utc": as_utc(row.began),
                "ended_utc": as_utc(row.ended),
                "alarmed": row.peak == Concern.ALARM,
            }
        for row in own(breath_tests):
            test = {key: getattr(row, key) for key in ("driver", "bac_permille", "reason", "trip")}
            yield {"event": "outcome", "time": as_utc(row.time), **test}
        for row in own(draws):
            yield {
                "event": "draw",
                "driver": driver,
                "day": row.day,
                "probability": row.probability,
            }


def forget(database: Database, spellings: Sequence[str]) -> dict[str, int]:
    """Return how many of each kind of record went. A name and its pseudonym are two spellings."""
    with database.writing() as connection:
        Tombstones(database, connection).add(spellings)
        erased = {
            kind: connection.execute(table.delete().where(table.c.driver.in_(spellings))).rowcount
            for kind, table in _PERSONAL.items()
        }
        mentions = _mentions(connection, *spellings)
        for row in mentions:
            body = msgspec.json.encode(_without(row.body, set(spellings))).decode()
            is_it = (column == getattr(row, column.name) for column in messages.primary_key)
            connection.execute(messages.update().where(*is_it).values(body=body))
    database.scrub()
    return erased | {"mentions in others' messages": len(mentions)}


class Tombstones:
    """They keep out what was on its way when a driver was forgotten."""

    def __init__(self, database: Database, connection: Connection) -> None:
        self._digest, self._connection = database.digest, connection

    def add(self, names: Sequence[str]) -> None:
        is_open = (trips.c.authority < Authority.SUMMARY.value) & (
            trips.c.check_sequence == NO_CHECK
        )
        unended = sql.select(trips.c.driver, trips.c.trip).where(trips.c.driver.in_(names), is_open)
        parts = [*{(folded(name),) for name in names}, *self._connection.execute(unended)]
        rows = [{"digest": self._digest(*each), "time": time.time()} for each in parts]
        upsert(self._connection, tombstones, rows)

    def allowed(self, batch: Sequence[Received]) -> Sequence[Received]:
        """A message without a clock may be an old one. A later trip is a new record."""
        if not self._connection.scalar(sql.select(tombstones.c.digest).limit(1)):
            return batch
        names = [{each.message.driver or "", *each.message.others()} - {""} for each in batch]
        buried, allowed = self._forgotten_at(set().union(*names)), []
        for each, own in zip(batch, names, strict=True):
            began = min(each.message.times(), default=-math.inf)
            gone = {
                name
                for name in own & buried.keys()
                if began <= buried[name] or self._found([self._digest(name, each.key.trip)])
            }
            if not gone:
                allowed.append(each)
            elif each.message.driver not in gone:
                body = msgspec.json.encode(_without(each.body, gone)).decode()
                allowed.append(Received(each.key, decode(body), body))
        return allowed

    def allowed_tests(self, tests: Sequence[BreathTest]) -> list[BreathTest]:
        """An old log may be given again."""
        buried = self._forgotten_at({each.driver for each in tests})
        return [each for each in tests if each.time > buried.get(each.driver, -math.inf)]

    def _forgotten_at(self, names: set[str]) -> dict[str, float]:
        digests = {name: self._digest(folded(name)) for name in names}
        batches = batched(digests.values(), IDS_PER_QUERY, strict=False)
        times = {row.digest: row.time for batch in batches for row in self._found(batch)}
        return {name: times[digest] for name, digest in digests.items() if digest in times}

    def _found(self, digests: Sequence[str]) -> list[Row[Any]]:
        found = tombstones.select().where(tombstones.c.digest.in_(digests))
        return list(self._connection.execute(found))


def _mentions(connection: Connection, *names: str) -> list[Row[Any]]:
    rows = connection.execute(messages.select().where(messages.c.names_others))
    return [row for row in rows if decode(row.body).others().intersection(names)]


def _without(body: str, names: set[str]) -> dict[str, Any]:
    """A message that names these people only in passing, without them."""
    fields: dict[str, Any] = msgspec.json.decode(body)
    if not names:
        return fields
    if fields.get("alarmed_drivers"):
        fields["alarmed_drivers"] = [
            each for each in fields["alarmed_drivers"] if each not in names
        ]
        fields["alarms"] = len(fields["alarmed_drivers"])
    for each in (*(fields.get("reason_codes") or ()), *fields.get("problems", ())):
        each |= {"driver": None} if each.get("driver") in names else {}
        each |= (
            {"drivers": [n for n in each["drivers"] if n not in names]} if "drivers" in each else {}
        )
    if "reasons" in fields:
        named = re.compile(rf"(?<!\S)({'|'.join(map(re.escape, names))})(?=[ :]|$)")
        fields["reasons"] = [named.sub(ERASED, each) for each in fields["reasons"]]
    return fields
