"""The day's random tests. Testing only the referred could never show what is missed."""

from datetime import date

import sqlalchemy as sql

from edge_intox.fleet.database import Database, insert, remember, setting
from edge_intox.fleet.tables import DAY_S, draws, trips
from edge_intox.fleet.trips import NOBODY

# Whoever has driven within this time takes part.
ACTIVE_S = 7 * DAY_S


def day_of(time: float) -> str:
    """In the office's time zone."""
    return date.fromtimestamp(time).isoformat()


def drawn(database: Database, share: float, now: float) -> dict[str, float]:
    """Return the drivers, each with their probability. The share of a day's first draw holds.

    Each driver's lot is a keyed hash of their name and the day. So it is the same whenever it is
    asked for, and nobody can foresee it.
    """
    day = day_of(now)
    with database.writing() as connection:
        last_day, _, last_share = (setting(connection, "draw") or "").partition(" ")
        share = float(last_share) if last_day == day else share
        remember(connection, "draw", f"{day} {share}")
        # With the bare column, SQLite would go through all trips by their driver.
        recent = sql.select(trips.c.driver + "").where(trips.c.seen > now - ACTIVE_S)
        active = connection.scalars(recent.distinct())
        rows = [
            {"driver": driver, "day": day, "probability": share, "seen": now, "stored": now}
            for driver in set(active) - {NOBODY}
            if int(database.digest("draw", day, driver), 16) < share * 2**256
        ]
        if rows:
            connection.execute(insert(connection, draws).on_conflict_do_nothing(), rows)
        today = draws.select().where(draws.c.seen > now - 2 * DAY_S, draws.c.day == day)
        return dict(sorted((row.driver, row.probability) for row in connection.execute(today)))
