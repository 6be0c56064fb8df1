"""Undelivered messages on disk: JSON Lines, so that damage to one spares the rest."""

import fcntl
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Self

import msgspec
from msgspec.structs import replace

from edge_intox import clock
from edge_intox.events import Basis
from edge_intox.files.private import draft_of, make_folder, replacing, sync_folder
from edge_intox.outputs.envelope import Envelope, Published, Versions
from edge_intox.outputs.queue import SIZE
from edge_intox.outputs.redaction import without_driver

MAX_LINE_BYTES = 1 << 16


class Record(msgspec.Struct, frozen=True):
    event: Published
    vehicle: str
    trip: str
    sequence: int
    basis: Basis
    utc: str | None
    boot: str
    made_s: float | None  # the uptime, which means something only in that boot
    profiles: str  # the folder in which its driver was enrolled
    versions: Versions | None = None

    @classmethod
    def of(cls, message: Envelope, profiles: str) -> Self:
        event = message.event
        assert isinstance(event, Published)
        stamp = message.vehicle, message.trip, message.sequence, message.basis, message.utc()
        return cls(event, *stamp, clock.boot(), message.made_s, profiles, message.versions)

    def without(self, driver: str) -> Self | None:
        event = without_driver(self.event, driver)
        return replace(self, event=event) if event else None

    def envelope(self) -> Envelope:
        made_s = self.made_s if self.boot == clock.boot() else None
        stamp = self.vehicle, self.trip, self.sequence, self.basis
        return Envelope(self.event, *stamp, made_s, self.utc, self.versions)


class OutboxFile:
    """Has a folder to itself, which is also its lock."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / "messages.jsonl"
        self._folder: int | None = None  # a descriptor, while it is claimed

    def exists(self) -> bool:
        return any(map(os.path.lexists, [self.path, draft_of(self.path)]))

    def claim(self) -> None:
        """Raises BlockingIOError if somebody else has it. The lock goes with the process."""
        make_folder(self.path.parent)
        folder = os.open(self.path.parent, os.O_RDONLY | os.O_DIRECTORY)
        try:
            fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
            draft_of(self.path).unlink(missing_ok=True)  # left by a power cut
        except OSError:
            os.close(folder)
            raise
        self._folder = folder

    def release(self) -> None:
        if self._folder is not None:
            os.close(self._folder)
            self._folder = None

    def read(self) -> tuple[list[Record], bool]:
        """Return the records, and whether anything else was in the file."""
        try:
            lines = list(self._lines())
        except FileNotFoundError:
            return [], False
        records = [record for record in lines if record]
        return records, not lines or len(records) < len(lines)

    def write(self, records: Sequence[Record]) -> None:
        """A power cut leaves the old content or the new."""
        if records:
            with replacing(self.path) as file:
                file.writelines(map(_line, records))
        else:
            self.path.unlink(missing_ok=True)
        sync_folder(self.path.parent)

    def shrink(self, records: Sequence[Record]) -> None:
        """Write fewer records than it holds. Erasure must work on a full disk, so then in place."""
        try:
            self.write(records)
        except OSError:
            with self.path.open("r+b") as file:
                file.writelines(map(_line, records))
                file.truncate()
                os.fsync(file.fileno())

    def _lines(self) -> Iterator[Record | None]:
        with self.path.open("rb") as file:
            for line in islice(iter(partial(file.readline, MAX_LINE_BYTES), b""), 2 * SIZE):
                record = None
                with suppress(ValueError, RecursionError):
                    record = msgspec.json.decode(line, type=Record)
                yield record


def _line(record: Record) -> bytes:
    return msgspec.json.encode(record) + b"\n"
