"""Undelivered messages on disk: JSON Lines, so that damage to one spares the rest."""

import fcntl
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path

import msgspec

from edge_intox.events import Basis, Health, StateChanged
from edge_intox.files.private import draft_of, replacing
from edge_intox.outputs.queue import SIZE

MAX_LINE_BYTES = 1 << 16


class Record(msgspec.Struct, frozen=True):
    event: StateChanged | Health
    vehicle: str
    trip: str
    sequence: int
    basis: Basis
    utc: str | None
    boot: str
    made_s: float | None  # the uptime, which means something only in that boot
    profiles: str  # the folder in which its driver was enrolled


class OutboxFile:
    """Has a folder to itself, which is also its lock."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / "messages.jsonl"
        self._folder: int | None = None  # a descriptor, while it is claimed

    def exists(self) -> bool:
        return any(map(os.path.lexists, [self.path, draft_of(self.path)]))

    def claim(self) -> None:
        """Raises BlockingIOError if somebody else has it. The lock goes with the process."""
        _make_folder(self.path.parent)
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
        _sync(self.path.parent)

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


def _make_folder(folder: Path) -> None:
    """Each new level is private, and is synced, or a power cut could take it with its content."""
    if not folder.exists():
        _make_folder(folder.parent)
        folder.mkdir(0o700, exist_ok=True)
        _sync(folder.parent)


def _sync(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
