"""Keeps the latest word from each van, however late the earlier ones come."""

from collections.abc import Sequence

import msgspec
from sqlalchemy import Connection

from edge_intox.fleet.database import upsert
from edge_intox.fleet.message import Availability, Received
from edge_intox.fleet.tables import vehicles
from edge_intox.trip_ids import BENCH_PREFIX


class Stamp(msgspec.Struct, frozen=True):
    trip: str
    sequence: int
    time: float | None

    def follows(self, other: Stamp | None) -> bool:
        """Without a clock, two trips' messages can be ordered only by their arrival."""
        if other and other.trip == self.trip:
            return self.sequence > other.sequence
        if other and other.time is not None and self.time is not None:
            return (self.time, self.sequence) > (other.time, other.sequence)
        return True


class Latest(msgspec.Struct):
    online: bool | None = None
    message: Stamp | None = None
    model: str | None = None
    version: str | None = None
    config_version: str | None = None
    health_message: Stamp | None = None
    health: str | None = None
    problems: tuple[str, ...] = ()
    state_message: Stamp | None = None
    has_no_profile: bool = False

    def hear(self, received: Received, now: float) -> None:
        key, message, _ = received
        # A clock that runs ahead must not hide all that the van says once it has been set right.
        stamp = Stamp(
            key.trip, key.sequence, min(message.utc.timestamp(), now) if message.utc else None
        )
        if stamp.follows(self.message):
            self.message, self.config_version = stamp, message.config_version
            self.model, self.version = message.model, message.version
        if message.event == "state" and stamp.follows(self.state_message):
            self.state_message = stamp
            self.has_no_profile = any(each.code == "no_profile" for each in message.codes())
        is_lasting = message.event == "health" and message.status != "audio_lost"
        if is_lasting and stamp.follows(self.health_message):
            self.health_message, self.health = stamp, message.status
            self.problems = tuple(sorted({each.code for each in message.problems}))


decode = msgspec.json.Decoder(Latest).decode


def keep_latest(connection: Connection, new: Sequence[Received | Availability], now: float) -> None:
    heard = [(vehicle, each) for each in new if (vehicle := _vehicle(each))]
    stored = vehicles.select().where(vehicles.c.vehicle.in_({vehicle for vehicle, _ in heard}))
    latest = {row.vehicle: decode(row.latest) for row in connection.execute(stored)}
    for vehicle, each in heard:
        van = latest.setdefault(vehicle, Latest())
        if isinstance(each, Availability):
            van.online = each.is_online
        else:
            van.hear(each, now)
    rows = [
        {"vehicle": name, "latest": msgspec.json.encode(van).decode(), "seen": now, "stored": now}
        for name, van in latest.items()
    ]
    upsert(connection, vehicles, rows)


def _vehicle(item: Received | Availability) -> str | None:
    if isinstance(item, Availability):
        return item.vehicle
    return None if item.key.trip.startswith(BENCH_PREFIX) else item.key.vehicle
