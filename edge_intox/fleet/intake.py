"""Stores a batch of messages in one transaction, each at most once."""

import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import batched
from typing import IO

from sqlalchemy import Connection

from edge_intox.fleet.database import Database, insert
from edge_intox.fleet.message import (
    MAX_BYTES,
    Availability,
    Key,
    Received,
    RejectedError,
    Rejection,
    from_line,
)
from edge_intox.fleet.rights import Tombstones
from edge_intox.fleet.tables import messages, rejections, trips
from edge_intox.fleet.trips import add_up, own_time
from edge_intox.fleet.vehicles import keep_latest

# A commit's cost grows more slowly than its batch.
MAX_BATCH = 2000

Item = Received | Availability | Rejection


@dataclass
class Tally:
    stored: int = 0
    repeated: int = 0
    rejected: Counter[Rejection] = field(default_factory=Counter)
    first_fault: str | None = None


def store(database: Database, batch: Sequence[Item], tally: Tally) -> None:
    """Once this returns, the batch is committed."""
    now = time.time()
    rejected = Counter(each for each in batch if isinstance(each, Rejection))
    with database.writing() as connection:
        received = [each for each in batch if isinstance(each, Received)]
        allowed = Tombstones(database, connection).allowed(received)
        rejected += Counter({Rejection.FORGOTTEN: len(received) - len(allowed)})
        unique = {each.key: each for each in allowed}
        _drop_outdated_recordings(connection, unique)
        new = _insert(connection, unique, now)
        add_up(connection, new, now)
        keep_latest(connection, [*new, *(e for e in batch if isinstance(e, Availability))], now)
        _count(connection, rejected)
    tally.stored += len(new)
    tally.repeated += len(allowed) - len(new)
    tally.rejected += rejected


def import_lines(database: Database, file: IO[bytes]) -> Tally:
    tally = Tally()
    for batch in batched(_items(file, tally), MAX_BATCH, strict=False):
        store(database, batch, tally)
    return tally


def _items(file: IO[bytes], tally: Tally) -> Iterator[Item]:
    for number, line in enumerate(iter(lambda: file.readline(MAX_BYTES + 1), b""), start=1):
        rest = line
        while rest and not rest.endswith(b"\n"):  # of a line that is too long
            rest = file.readline(MAX_BYTES)
        try:
            if line.strip() and (received := from_line(line)):
                yield received
        except RejectedError as error:
            tally.first_fault = tally.first_fault or f"line {number}: {error}"
            yield error.cause


def _drop_outdated_recordings(connection: Connection, batch: dict[Key, Received]) -> None:
    """A recording that was replayed again, under another model say, takes its own place."""
    ids = {key.trip for key, each in batch.items() if each.message.trip is None}
    stored = connection.execute(messages.select().where(messages.c.trip.in_(ids))) if ids else ()
    outdated = [
        row.trip
        for row in stored
        if (new := batch.get(Key(row.trip, row.vehicle, row.sequence))) and new.body != row.body
    ]
    for table in (messages, trips) if outdated else ():
        connection.execute(table.delete().where(table.c.trip.in_(outdated)))


def _insert(connection: Connection, batch: dict[Key, Received], now: float) -> list[Received]:
    """Return those that are new."""
    rows = [
        key._asdict()
        | {"driver": each.message.driver, "names_others": bool(each.message.others())}
        | {"seen": own_time(each, now), "stored": now, "body": each.body}
        for key, each in batch.items()
    ]
    statement = insert(connection, messages).on_conflict_do_nothing()
    inserted = connection.execute(statement.returning(*messages.primary_key), rows) if rows else ()
    keys = set(map(Key._make, inserted))
    return [each for key, each in batch.items() if key in keys]


def _count(connection: Connection, rejected: Counter[Rejection]) -> None:
    for cause, count in rejected.items():
        first = insert(connection, rejections).values(cause=cause.value, messages=count)
        more = {"messages": rejections.c.messages + count}
        connection.execute(first.on_conflict_do_update(rejections.primary_key, set_=more))


def rejected_so_far(connection: Connection) -> dict[str, int]:
    return {row.cause: row.messages for row in connection.execute(rejections.select())}
