"""The database's schema. Times are seconds since 1970, so both databases compare them alike."""

from datetime import UTC, datetime

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Double,
    Index,
    Integer,
    MetaData,
    Table,
    Text,
    text,
)

# Raise it with any change here, and have `Database` bring the older versions up to it.
VERSION = 1
HOUR_S, DAY_S = 3600, 86400

metadata = MetaData()

settings = Table(
    "fleet_settings",
    metadata,
    Column("key", Text, primary_key=True),
    Column("value", Text, nullable=False),
)

# Each as it came. `seen` is a record's own time, or `stored` if that is unknown or later.
messages = Table(
    "fleet_messages",
    metadata,
    Column("trip", Text, primary_key=True),
    Column("vehicle", Text, primary_key=True),
    Column("sequence", BigInteger, primary_key=True),
    Column("driver", Text, index=True),
    Column("names_others", Boolean, nullable=False),
    Column("seen", Double, nullable=False, index=True),
    Column("stored", Double, nullable=False),
    Column("body", Text, nullable=False),
)

# What the messages add up to: a row for each driver of a trip, and for each check. See trips.py.
trips = Table(
    "fleet_trips",
    metadata,
    Column("trip", Text, primary_key=True),
    Column("vehicle", Text, primary_key=True),
    Column("driver", Text, primary_key=True),
    Column("check_sequence", BigInteger, primary_key=True),
    Column("began", Double),
    Column("ended", Double),
    Column("seen", Double, nullable=False),
    Column("stored", Double, nullable=False),
    Column("authority", Integer, nullable=False),
    Column("sequence", BigInteger, nullable=False),
    Column("state", Text, nullable=False),
    Column("cause", Text),
    Column("features", Text),
    Column("file", Text),
    Column("peak", Integer, nullable=False),
    Column("peak_at", Double),
    Column("simulated", Boolean, nullable=False),
    Index("fleet_trips_by_time", "seen", "driver"),
    Index("fleet_trips_by_driver", "driver", "ended", "began"),
    sqlite_with_rowid=False,
)
_has_file = trips.c.file.is_not(None)
Index("fleet_trips_by_file", trips.c.file, sqlite_where=_has_file, postgresql_where=_has_file)
# As text, since a partial index is of no use to a query that has a parameter in its place.
had_concern = text("peak > 0")
Index(
    "fleet_trips_of_concern", trips.c.seen, sqlite_where=had_concern, postgresql_where=had_concern
)

# The latest of each van. It names no driver. See vehicles.py.
vehicles = Table(
    "fleet_vehicles",
    metadata,
    Column("vehicle", Text, primary_key=True),
    Column("latest", Text, nullable=False),
    Column("seen", Double, nullable=False),
    Column("stored", Double, nullable=False),
)

breath_tests = Table(
    "fleet_breath_tests",
    metadata,
    Column("driver", Text, primary_key=True),
    Column("time", Double, primary_key=True),
    Column("bac_permille", Double, nullable=False),
    Column("reason", Text, nullable=False),
    Column("trip", Text),
    Column("seen", Double, nullable=False, index=True),
    Column("stored", Double, nullable=False),
)

# Who was drawn for a random test, on which of the office's days.
draws = Table(
    "fleet_draws",
    metadata,
    Column("driver", Text, primary_key=True),
    Column("day", Text, primary_key=True),
    Column("probability", Double, nullable=False),
    Column("seen", Double, nullable=False, index=True),
    Column("stored", Double, nullable=False),
)

# Keyed digests of erased drivers, and of the trips that they had not yet ended.
tombstones = Table(
    "fleet_tombstones",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("time", Double, nullable=False),
)

rejections = Table(
    "fleet_rejections",
    metadata,
    Column("cause", Text, primary_key=True),
    Column("messages", BigInteger, nullable=False),
)

EXPIRING = (messages, trips, vehicles, breath_tests, draws)


def as_utc(time: float | None) -> str | None:
    """As messages give it."""
    return None if time is None else datetime.fromtimestamp(time, UTC).isoformat(timespec="seconds")
