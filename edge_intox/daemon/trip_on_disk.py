"""What outlasts a power cut: the summary that is then owed, and if so configured, the trip."""

import logging
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec.structs import replace

from edge_intox.config import Config, state_folder
from edge_intox.daemon.shift import Moment
from edge_intox.daemon.trip_file import TripRecord
from edge_intox.files.private import draft_of, make_folder, replacing, sync_folder
from edge_intox.outputs.outbox_file import Record

MAX_BYTES = 4_000_000

log = logging.getLogger(__name__)


class DiskRecord(msgspec.Struct, frozen=True):
    left: Moment  # when the ignition was last known to be on
    profiles: str  # the folder in which its drivers were enrolled
    draft: Record | None  # the present trip's summary, if it ends here
    ended: list[Record]  # summaries that were published too lately to have reached anybody
    trip: TripRecord | None  # with `trip.keep_on_disk`

    def without(self, name: str) -> DiskRecord:
        """Erase them from the summaries. `trip` is left to the caller."""
        draft = self.draft and self.draft.without(name)
        ended = [left for each in self.ended if (left := each.without(name))]
        return replace(self, draft=draft, ended=ended)


class TripOnDisk:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.fault: str | None = None

    def load(self) -> DiskRecord | None:
        try:
            with self.path.open("rb") as file:
                return msgspec.json.decode(file.read(MAX_BYTES), type=DiskRecord)
        except FileNotFoundError:
            return None
        except (OSError, ValueError, RecursionError) as error:
            log.warning('cannot read "%s", so a new trip begins: %s', self.path, error)
            return None

    def save(self, record: DiskRecord) -> None:
        """A full disk must not stop the listening."""
        try:
            make_folder(self.path.parent)
            with replacing(self.path) as file:
                file.write(msgspec.json.encode(record))
            sync_folder(self.path.parent)
        except OSError as error:
            # An older one would repeat sequence numbers, or bring back a deleted driver.
            self.remove()
            fault = (
                f'cannot write "{self.path}": {error.strerror}. Until that is mended, a power cut '
                "would lose the trip. Check daemon.state_folder."
            )
            if fault != self.fault:
                log.warning("%s", fault)
            self.fault = fault
        else:
            self.fault = None

    def remove(self) -> None:
        with suppress(OSError):
            self.path.unlink(missing_ok=True)
            draft_of(self.path).unlink(missing_ok=True)


def trips_folder(config: Config) -> Path:
    """It has a file for each configuration."""
    return state_folder(config) / "trips"


def is_wanted(config: Config) -> bool:
    mqtt, command = config.outputs.mqtt, config.outputs.command
    takes_summaries = command or (mqtt and mqtt.keep_on_disk)
    return bool(takes_summaries or config.trip.keep_on_disk or config.check.at_shift_start)
