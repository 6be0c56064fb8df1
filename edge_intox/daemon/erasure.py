"""Erases a driver: their files, and what a daemon that is not running has left behind."""

from collections.abc import Callable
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
from edge_intox.profile.folder import NoDriverError, ProfileFolder
from edge_intox.trip.saved import read_saved
from edge_intox.trip_ids import new_trip


def delete_driver(folder: ProfileFolder, name: str, erase: Callable[[str], bool]) -> None:
    """`erase` takes them out of trips and messages, and says whether they were in any."""
    try:
        folder.delete(name)
    except NoDriverError:  # their profile may have been removed by hand
        if not erase(folder.name(name)):
            raise
    else:
        erase(folder.name(name))


def erase_while_stopped(config: Config, name: str) -> bool:
    """Return whether there was anything to erase."""
    was_in_trip = False
    with ExitStack() as stack:
        # If this fails, the next daemon finds no profile of that name, and says nothing of them.
        with suppress(OSError, ValueError, SavedTripError, DaemonError):
            if (folder := run_folder(config)).is_dir():
                stack.enter_context(claimed(folder))  # or one that starts would save them again
                if stored := (file := TripFile(folder)).load():
                    file.save(left := _without(stored, name))
                    was_in_trip = left is not stored
        return _erase_from_disk(config, name) or was_in_trip


def _erase_from_disk(config: Config, name: str) -> bool:
    was_there = False
    for disk in map(TripOnDisk, trips_folder(config).glob("*.json")):
        try:
            if (record := disk.load()) and record.profiles == profiles_of(config):
                left = record.without(name, record.trip and _without(record.trip, name))
                disk.save(left)
                was_there |= left != record
        except SavedTripError:
            disk.remove()
    return erase_stored(config, name) or was_there


def _without(stored: TripRecord, name: str) -> TripRecord:
    saved = read_saved(bytes(stored.detector))
    if (left := saved.without(name)) == saved:
        return stored
    trip = new_trip() if saved.trip.ends_with(name) else stored.trip
    detector = msgspec.Raw(msgspec.json.encode(left))
    return replace(stored, trip=trip, detector=detector)
