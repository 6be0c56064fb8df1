"""Erases a deleted driver from what a daemon that is not running has left behind."""

from contextlib import ExitStack, suppress

import msgspec
from msgspec.structs import replace

from edge_intox.config import Config
from edge_intox.daemon.control import claimed
from edge_intox.daemon.protocol import run_folder
from edge_intox.daemon.trip_file import TripFile, TripRecord
from edge_intox.daemon.trip_on_disk import TripOnDisk, trips_folder
from edge_intox.errors import DaemonError, SavedTripError
from edge_intox.outputs.outbox import erase_stored, profiles_of
from edge_intox.trip.saved import read_saved
from edge_intox.trip_ids import new_trip


def erase_while_stopped(config: Config, name: str) -> None:
    with ExitStack() as stack:
        # If this fails, the next daemon finds no profile of that name, and says nothing of them.
        with suppress(OSError, ValueError, SavedTripError, DaemonError):
            if (folder := run_folder(config)).is_dir():
                stack.enter_context(claimed(folder))  # or one that starts would save them again
                if stored := (file := TripFile(folder)).load():
                    file.save(_without(stored, name))
        _erase_from_disk(config, name)


def _erase_from_disk(config: Config, name: str) -> None:
    for disk in map(TripOnDisk, trips_folder(config).glob("*.json")):
        try:
            if (record := disk.load()) and record.profiles == profiles_of(config):
                disk.save(record.without(name, record.trip and _without(record.trip, name)))
        except SavedTripError:
            disk.remove()
    erase_stored(config, name)


def _without(stored: TripRecord, name: str) -> TripRecord:
    saved = read_saved(bytes(stored.detector))
    trip = new_trip() if saved.trip.ends_with(name) else stored.trip
    detector = msgspec.Raw(msgspec.json.encode(saved.without(name)))
    return replace(stored, trip=trip, detector=detector)
