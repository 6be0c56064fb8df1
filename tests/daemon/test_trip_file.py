"""The trip is kept in memory, for its daemon alone."""

import json
import os
import shutil
import stat
import subprocess
import tempfile
from pathlib import Path

import msgspec
import pytest

from edge_intox.clock import boot, uptime_s
from edge_intox.daemon import tmpfs
from edge_intox.daemon.trip_file import TripFile, TripRecord
from tests.support import ROOT

RECORD = TripRecord(1.0, "trip-1", 1, False, msgspec.Raw(b"{}"))
NOBODY = 65534


def is_in_memory(path):
    return subprocess.check_output(["stat", "-f", "-c", "%T", path]) == b"tmpfs\n"


@pytest.fixture
def disk(short_folder):
    if is_in_memory(short_folder):
        pytest.skip("needs a TMPDIR on disk")
    return short_folder


@pytest.fixture
def memory():
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        yield Path(folder)


def files_in(folder):
    return [name for _, _, names in os.walk(folder) for name in names]


def test_with_no_runtime_folder_an_alarm_is_in_memory_and_outlasts_a_kill(
    daemon, disk, store, impaired, memory
):
    bare = {"HOME": str(disk), "XDG_RUNTIME_DIR": "", "RUNTIME_DIRECTORY": ""}
    daemon.configure(profiles=str(store.folder), daemon={})
    daemon.socket = disk / ".local/state/edge-intox/control.sock"
    daemon.start(env=bare, hurried=True)
    path = daemon.trip_file()
    try:
        before = daemon.hear(impaired)
        assert (before["state"], before["problems"]) == ("alarm", [])
        assert is_in_memory(path)
        assert "trip.json" not in files_in(disk)
        assert [stat.S_IMODE(each.stat().st_mode) for each in (path, path.parent)] == [0o600, 0o700]
        daemon.kill()
        daemon.start(env=bare | {"RUNTIME_DIRECTORY": str(memory)})
        assert (daemon.status()["state"], daemon.status()["trip"]) == ("alarm", before["trip"])
    finally:
        daemon.kill()
        shutil.rmtree(path.parent)


def test_the_released_daemons_file_is_taken_over_and_removed(daemon, disk, store):
    detector = json.loads((ROOT / "tests/golden/saved-trip.json").read_text())
    record = {"uptime_s": uptime_s(), "trip": "old", "sequence": 7, "paused": False}
    daemon.socket.parent.mkdir()
    TripFile(daemon.socket.parent).save(RECORD)  # from before a rollback to that release
    (daemon.socket.parent / "trip.json").write_text(
        json.dumps([boot(), record | {"detector": detector}])
    )
    daemon.configure(profiles=str(store.folder))
    store.path("ana").rename(store.path("two-sessions"))  # the driver of that trip
    for _ in range(2):
        daemon.start()
        assert (daemon.status()["state"], daemon.status()["trip"]) == ("alarm", "old")
        assert "trip.json" not in files_in(disk)
        daemon.kill()


def test_a_run_folder_in_memory_holds_the_trip_itself(memory):
    TripFile(memory).save(RECORD)
    assert [file.name for file in memory.iterdir()] == ["trip.json"]


def test_run_folders_share_no_trip_even_if_one_is_a_copy(disk):
    (disk / "a").mkdir()
    TripFile(disk / "a").save(RECORD)
    copy = TripFile(shutil.copytree(disk / "a", disk / "b", symlinks=True))
    assert copy.load() is None
    copy.save(msgspec.structs.replace(RECORD, trip="trip-2"))
    assert (TripFile(disk / "a").load().trip, copy.load().trip) == ("trip-1", "trip-2")


@pytest.mark.parametrize("impostor", ["link", "open folder", "another user's folder"])
def test_what_takes_the_folders_place_after_a_reboot_is_not_used(disk, memory, impostor):
    (file := TripFile(disk)).save(RECORD)
    folder = file.path.parent
    if impostor == "link":
        folder.symlink_to(folder.rename(memory / "moved"))
    elif impostor == "open folder":
        folder.chmod(0o777)
    elif os.geteuid() == 0:
        os.chown(folder, NOBODY, NOBODY)
    else:
        pytest.skip("needs root")
    assert file.load() is None
    file.save(msgspec.structs.replace(RECORD, trip="trip-2"))
    assert (file.load().trip, is_in_memory(file.path)) == ("trip-2", True)
    assert b"trip-2" not in (folder / "trip.json").read_bytes()


def test_a_folder_that_vanishes_is_made_again_and_an_orphan_removed(disk):
    (file := TripFile(disk)).save(RECORD)
    shutil.rmtree(file.path.parent)
    file.save(RECORD)
    orphan = file.path
    assert is_in_memory(orphan)
    (disk / tmpfs.LINK).unlink()
    file.save(RECORD)
    assert (orphan.exists(), file.load().trip, file.fault) == (False, "trip-1", None)


def test_without_a_tmpfs_the_trip_is_on_disk_and_status_says_so(daemon, disk, store, impaired):
    (disk / "sitecustomize.py").write_text(
        "from edge_intox.daemon import tmpfs; tmpfs.SHARED_MEMORY = '/nonexistent'"
    )
    env = {"RUNTIME_DIRECTORY": "", "XDG_RUNTIME_DIR": str(disk), "PYTHONPATH": f"{disk}:{ROOT}"}
    daemon.configure(profiles=str(store.folder))
    daemon.start(env=env, hurried=True)
    assert daemon.hear(impaired)["state"] == "alarm"
    daemon.kill()
    daemon.start(env=env)
    assert daemon.status()["state"] == "alarm"
    assert "there is no tmpfs" in daemon.run("status").stdout
