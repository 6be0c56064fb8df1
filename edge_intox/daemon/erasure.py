"""Erases a driver or their history, also from what a daemon that is not running has left behind."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial

import msgspec
from msgspec.structs import replace

from edge_intox.config import Config
from edge_intox.daemon.control import claimed
from edge_intox.daemon.protocol import run_folder
from edge_intox.daemon.trip_file import TripFile, TripRecord
from edge_intox.daemon.trip_on_disk import DiskRecord, TripOnDisk, trips_folder
from edge_intox.errors import DaemonError, SavedTripError
from edge_intox.outputs.outbox import erase_stored, profiles_of
from edge_intox.profile.folder import NoDriverError, ProfileFolder
from edge_intox.trip.saved import SavedTrip, read_saved
from edge_intox.trip_ids import new_trip

TripChange = Callable[[TripRecord], TripRecord]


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
    with _changed_in_memory(config, partial(_without, name)) as was_in_memory:
        was_on_disk = erase_from_trips_on_disk(config, name)
        return erase_stored(config, name) or was_on_disk or was_in_memory


def erase_from_trips_on_disk(config: Config, name: str) -> bool:
    """Those of every configuration, since one that was renamed leaves its file behind."""
    return _change_on_disk(config, partial(_without, name), lambda record: record.without(name))


def leave_out_of_learning_while_stopped(config: Config, name: str) -> None:
    """Or the next daemon would store its trip in the history that is being erased."""

    def change(stored: TripRecord) -> TripRecord:
        return _holding(stored, read_saved(bytes(stored.detector)).left_out_of_learning(name))

    with _changed_in_memory(config, change):
        _change_on_disk(config, change)


@contextmanager
def _changed_in_memory(config: Config, change: TripChange) -> Iterator[bool]:
    """Yield whether the trip has changed. Meanwhile no daemon starts, which would save it again."""
    has_changed = False
    with ExitStack() as stack:
        # If this fails, the next daemon still says nothing of a driver who has no profile.
        with suppress(OSError, ValueError, SavedTripError, DaemonError):
            if (folder := run_folder(config)).is_dir():
                stack.enter_context(claimed(folder))
                if stored := (file := TripFile(folder)).load():
                    file.save(left := change(stored))
                    has_changed = left != stored
        yield has_changed


def _change_on_disk(
    config: Config,
    change: TripChange,
    change_summaries: Callable[[DiskRecord], DiskRecord] = lambda record: record,
) -> bool:
    """Return whether any record has changed."""
    has_changed = False
    for disk in map(TripOnDisk, trips_folder(config).glob("*.json")):
        try:
            if not (record := disk.load()):
                disk.remove()  # it is damaged, and may still hold a name
            elif record.profiles == profiles_of(config):
                left = replace(change_summaries(record), trip=record.trip and change(record.trip))
                disk.save(left)
                has_changed |= left != record
        except SavedTripError:
            disk.remove()
    return has_changed


def _without(name: str, stored: TripRecord) -> TripRecord:
    saved = read_saved(bytes(stored.detector))
    trip = new_trip() if saved.trip.ends_with(name) else stored.trip
    left = saved.without(name)
    return stored if left == saved else replace(_holding(stored, left), trip=trip)


def _holding(stored: TripRecord, saved: SavedTrip) -> TripRecord:
    return replace(stored, detector=msgspec.Raw(msgspec.json.encode(saved)))
