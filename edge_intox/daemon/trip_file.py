"""Carries a trip over a restart of the daemon, but not over a reboot. It is kept in memory."""

import logging
import os
from contextlib import suppress
from pathlib import Path

import msgspec

from edge_intox import clock
from edge_intox.daemon.shift import Shift
from edge_intox.daemon.tmpfs import memory_folder, new_memory_folder
from edge_intox.files.private import draft_of, replacing

NAME = "trip.json"

log = logging.getLogger(__name__)


class TripRecord(msgspec.Struct, frozen=True):
    uptime_s: float
    trip: str
    sequence: int
    paused: bool
    detector: msgspec.Raw
    shift: Shift = msgspec.field(default_factory=Shift)


class TripFile:
    def __init__(self, run_folder: Path) -> None:
        self._run_folder = run_folder
        self._boot = clock.boot()
        self.fault: str | None = None
        self.on_disk: str | None = None  # a warning, where there is no tmpfs

    @property
    def path(self) -> Path:
        return (memory_folder(self._run_folder) or self._run_folder) / NAME

    def load(self) -> TripRecord | None:
        # Saving in memory removes the one in the run folder. So if that exists, it is the later.
        if not (path := next(filter(self._is_ours, [self._run_folder / NAME, self.path]), None)):
            return None
        boot, saved = msgspec.json.decode(path.read_bytes(), type=tuple[str, TripRecord])
        if boot == self._boot:
            return saved
        path.unlink()
        return None

    def save(self, saved: TripRecord) -> None:
        """A full disk must not stop the listening."""
        try:
            self._write(msgspec.json.encode((self._boot, saved)))
        except OSError as error:
            if not self.fault:
                self.fault = (
                    f'cannot write "{self.path}": {error.strerror}. '
                    "Until it can be, an alarm would not survive a restart."
                )
                log.warning("%s", self.fault)
        else:
            self.fault = None

    def _write(self, data: bytes) -> None:
        plain = self._run_folder / NAME
        folder = memory_folder(self._run_folder) or new_memory_folder(self._run_folder)
        with replacing(path := folder / NAME if folder else plain) as file:
            file.write(data)
        if path != plain:
            with suppress(OSError):
                plain.unlink(missing_ok=True)
                draft_of(plain).unlink(missing_ok=True)
        self.on_disk = None
        if not folder:
            self.on_disk = (
                f'the trip\'s state is on disk, in "{plain}": there is no tmpfs to keep it in '
                "memory. Mount one at /dev/shm."
            )

    def _is_ours(self, path: Path) -> bool:
        """In a run folder that others can write to, they could leave a trip of their making."""
        return path.exists() and path.lstat().st_uid in (os.geteuid(), path.parent.stat().st_uid)
