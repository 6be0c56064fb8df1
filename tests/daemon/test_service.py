"""The daemon as a process: under systemd's protocol, signals, a full disk and stalled readers."""

import fcntl
import json
import os
import resource
import shutil
import signal
import socket
import stat
import subprocess
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest

from edge_intox.demo.tour import ENROLLMENT, SOBER_TRIP
from edge_intox.model.folder import BUNDLED
from tests.receivers import payloads
from tests.support import EDGE_INTOX, eventually, refusal

RESET = b'{"request": "reset"}\n'


def test_with_nothing_set_up_it_is_unknown_and_says_why(daemon):
    daemon.start()
    eventually(lambda: daemon.status()["health"] == "no_audio")
    status = json.loads(daemon.run("status", "--json").stdout)
    assert (status["state"], status["basis"]) == ("unknown", "simulated")
    assert status["reasons"] == ["no audio", "no driver is enrolled"]
    assert "no driver is enrolled" in daemon.run("status").stdout
    daemon.stop()
    assert "no daemon is running" in refusal("status", "--config", daemon.config)


def test_systemd_hears_ready_the_watchdog_and_the_stop(daemon, short_folder):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(str(short_folder / "notify"))
        systemd.settimeout(20)
        daemon.start(env={"NOTIFY_SOCKET": systemd.getsockname(), "WATCHDOG_USEC": "2000000"})
        assert systemd.recv(999).startswith(b"READY=1\nSTATUS=no_audio: ")
        assert [systemd.recv(999) for _ in range(3)] == [b"WATCHDOG=1"] * 3
        daemon.stop()
        eventually(lambda: systemd.recv(999) == b"STOPPING=1")
    assert not daemon.socket.exists()


def test_a_reload_takes_a_good_file_and_survives_a_bad_one(daemon, hook):
    daemon.start()
    daemon.configure(outputs={"command": hook.settings})
    daemon.process.send_signal(signal.SIGHUP)
    assert eventually(lambda: hook.heard("state"))[0]["state"] == "unknown"

    for settings, cause in [({"alarm": {"hold": 5}}, "`hold`"), ({"model": "lost"}, "manifest")]:
        daemon.configure(**settings)
        daemon.process.send_signal(signal.SIGHUP)
        eventually(lambda cause=cause: cause in str(daemon.status()["problems"]))
    trip = daemon.ask(RESET)["trip"]
    eventually(lambda: hook.heard("state")[-1]["trip"] == trip)
    assert "not reloaded" in daemon.log()

    daemon.configure()
    daemon.process.send_signal(signal.SIGHUP)
    eventually(lambda: (daemon.status()["outputs"], daemon.status()["problems"]) == ({}, []))


def test_a_reload_checks_the_model_without_loading_it_twice(daemon, short_folder):
    network = shutil.copytree(BUNDLED, short_folder / "model") / "network.onnx"
    daemon.configure(model="model")
    daemon.start(hurried=True)
    before_mib = daemon.memory_mib()
    assert [daemon.tell("reload")["event"] for _ in range(3)] == ["status"] * 3
    assert daemon.memory_mib() - before_mib < 2  # a second copy takes 4
    network.write_bytes(b"damaged")
    assert "network.onnx" in daemon.tell("reload")["message"]


def test_profiles_are_managed_through_the_daemon(daemon, short_folder):
    daemon.start()
    # As on an installed device, these commands do not know the daemon's folder.
    daemon.configure(profiles=None)
    daemon.run("enroll", "ana", ENROLLMENT)
    assert (daemon.status()["drivers"], daemon.status()["driver"]) == (["ana"], "ana")
    assert "--replace" in daemon.run("enroll", "ana", ENROLLMENT, status=2).stderr
    daemon.run("enroll", "ana", SOBER_TRIP, "--add")
    assert "2 sessions" in daemon.run("drivers", "list").stdout
    assert "baseline" in daemon.run("replay", SOBER_TRIP).stdout

    daemon.run("drivers", "export", "ana", short_folder / "copy")
    daemon.run("drivers", "import", short_folder / "copy", "--name", "Zoë")
    assert "Zoë" in daemon.run("trip", "driver", "Zoë").stdout
    assert "Enrolled: Zoë, ana" in daemon.run("trip", "driver", "ben", status=2).stderr
    daemon.run("drivers", "delete", "Zoë")
    assert [file.name for file in daemon.profiles.iterdir()] == ["ana.profile"]
    assert daemon.status()["driver"] == "ana"


def test_a_profile_that_is_copied_in_is_used_and_a_damaged_one_named(daemon, store):
    daemon.start()
    shutil.copytree(store.folder, daemon.profiles)
    eventually(lambda: daemon.status()["driver"] == "ana")
    (daemon.profiles / "ana.profile").write_text("overwritten")
    assert "ana.profile" in eventually(lambda: daemon.status()["problems"])[0]
    assert daemon.status()["driver"] == "ana"


def test_the_socket_is_private_and_takes_no_harm_from_nonsense(daemon):
    daemon.start()
    assert stat.S_IMODE(daemon.socket.stat().st_mode) == 0o660
    assert "already running" in refusal("daemon", "--config", daemon.config)
    for line in [
        b"\xff\n",
        b"[" * 5000,
        b'{"request": "dance"}\n',
        b'{"request": "export", "name": "../config"}\n',
        b'{"request": "import", "name": "x", "size": 999999999999}\n',
        b'{"request": "import", "name": "x", "size": 3}\nabc',
        b'{"request": "enroll", "name": "x"}\n',
    ]:
        with daemon.connect() as connection:
            connection.sendall(line)
            replies = map(json.loads, connection.makefile())
            assert next(r for r in replies if r["event"] != "progress")["event"] == "error"
    daemon.run("status")
    assert list(daemon.profiles.iterdir()) == []
    daemon.stop()


def test_no_crowd_blocks_a_control_request_or_takes_much_memory(daemon, store):
    def crowd(line, count):
        connections = [stack.enter_context(daemon.connect()) for _ in range(count)]
        for connection in connections:
            with suppress(BrokenPipeError):  # an idle one is closed when too many come after it
                connection.sendall(line)
        return connections

    daemon.configure(profiles=str(store.folder))
    daemon.start(hurried=True)
    trip, before_mib = daemon.status()["trip"], daemon.memory_mib()
    with ExitStack() as stack:
        followers = crowd(b'{"request": "follow"}\n', 100)
        assert b"32 programs have a `follow`" in followers[-1].recv(999)
        crowd(b'{"request": "export", "name": "ana"}\n', 40)  # and read nothing
        crowd(b'{"request": "import", "name": "x", "size": 9}\n', 40)  # and send nothing
        crowd(b'{"request": "sta', 200)
        crowd(b"", 200)
        began = time.monotonic()
        for request in ("pause", "resume", "reload"):
            assert daemon.tell(request)["event"] == "status"
        assert daemon.tell("driver", name="ana")["driver"] == "ana"
        assert daemon.ask(RESET)["trip"] != trip
        assert time.monotonic() - began < 5  # sooner than any of the crowd times out
        assert any("listening is paused" in line for line in followers[0].makefile())
        assert daemon.memory_mib() - before_mib < 5
    eventually(lambda: daemon.tell("follow")["event"] != "error")


def test_a_request_may_come_in_pieces_or_end_with_the_connection(daemon):
    daemon.start()
    with daemon.connect() as slow:
        slow.sendall(b'{"request": ')
        daemon.status()
        slow.sendall(b'"pause"}')
        slow.shutdown(socket.SHUT_WR)
        assert json.loads(slow.makefile().readline())["paused"]


def test_events_can_be_followed(daemon):
    daemon.start()
    command = [EDGE_INTOX, "status", "--follow", "--json", "--config", daemon.config]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as follower:
        events = map(json.loads, follower.stdout)
        assert {next(events)["event"], next(events)["event"]} == {"state", "health"}
        assert "paused" in daemon.run("trip", "pause").stdout
        daemon.stop()
        assert [e["status"] for e in events if "status" in e][-2:] == ["paused", "stopped"]


def test_readers_that_stall_hold_up_nothing_and_get_the_latest_state(daemon, store):
    daemon.configure(profiles=str(store.folder))
    reader, writer = os.pipe()
    fcntl.fcntl(writer, fcntl.F_SETPIPE_SZ, 4096)
    daemon.start("--json", stdout=writer)
    with daemon.connect() as follower, os.fdopen(reader) as output:
        follower.sendall(b'{"request": "follow"}\n')
        for _ in range(1500):
            daemon.ask(RESET)
        daemon.ask(b'{"request": "pause"}\n')
        for stream in output, follower.makefile():
            before = next(n for n, line in enumerate(stream) if "listening is paused" in line)
            assert 1000 < before < 1500


def test_a_full_disk_stops_nothing_and_is_named(daemon, store, broker):
    daemon.configure(profiles=str(store.folder), outputs={"mqtt": broker.settings})
    with Path("/dev/full").open("wb") as full:
        daemon.start("--json", stdout=full)
    before = store.path("ana").read_bytes()
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (0, resource.RLIM_INFINITY))
    with broker.subscription() as received:
        status = daemon.ask(RESET)
        eventually(lambda: status["trip"] in [s["trip"] for s in payloads(received, "state")])
    assert "would not survive a restart" in status["problems"][0]
    assert "cannot write" in daemon.run("enroll", "ana", SOBER_TRIP, "--add", status=2).stderr
    assert store.path("ana").read_bytes() == before

    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    assert daemon.ask(RESET)["problems"] == []
    daemon.stop()


@pytest.mark.parametrize("death", [signal.SIGTERM, signal.SIGKILL])
def test_the_broker_knows_when_the_daemon_is_gone(daemon, broker, death):
    daemon.configure(outputs={"mqtt": broker.settings})
    with broker.subscription() as received:
        daemon.start()
        eventually(lambda: payloads(received, "state"))
        daemon.process.send_signal(death)
        eventually(lambda: payloads(received, "availability") == ["online", "offline"])
    with broker.subscription() as later:
        eventually(lambda: ("edge-intox/van-7/availability", "offline", True) in later)
