"""Carries a trip over a restart of the daemon, but not over a reboot."""

import logging
from pathlib import Path

import msgspec

from edge_intox.files.private import replacing

BOOT_ID = Path("/proc/sys/kernel/random/boot_id")

log = logging.getLogger(__name__)


class TripRecord(msgspec.Struct, frozen=True):
    uptime_s: float
    trip: str
    sequence: int
    paused: bool
    detector: msgspec.Raw


class TripFile:
    def __init__(self, folder: Path) -> None:
        self.path = folder / "trip.json"
        self._boot = BOOT_ID.read_text().strip()
        self.fault: str | None = None

    def load(self) -> TripRecord | None:
        if not self.path.exists():
            return None
        boot, saved = msgspec.json.decode(self.path.read_bytes(), type=tuple[str, TripRecord])
        return saved if boot == self._boot else None

    def save(self, saved: TripRecord) -> None:
        """A full disk must not stop the listening."""
        try:
            with replacing(self.path) as file:
                file.write(msgspec.json.encode((self._boot, saved)))
        except OSError as error:
            if not self.fault:
                self.fault = (
                    f'cannot write "{self.path}": {error.strerror}. '
                    "Until it can be, an alarm would not survive a restart."
                )
                log.warning("%s", self.fault)
        else:
            self.fault = None
