"""The outbox behind a `Publisher`. tests/daemon/test_dead_spot.py has it in a real daemon."""

import errno
import stat
import time
from datetime import UTC, datetime

import msgspec
import pytest
from msgspec.structs import replace

from edge_intox import clock
from edge_intox.config import Config
from edge_intox.daemon.erasure import erase_while_stopped
from edge_intox.events import Health, SeveralDrivers, State, StateChanged
from edge_intox.outputs import outbox
from edge_intox.outputs.publisher import Publisher, configured_outputs
from edge_intox.reasons import phrases
from edge_intox.replay.realtime import ReplayPublisher
from tests.receivers import Link, payloads
from tests.support import eventually


class Van:
    """Its link is dead until `delivered` is called."""

    def __init__(self, broker, link, folder):
        self.broker, self.link, self.state = broker, link, folder / "state"
        self.file, self._profiles = self.state / "outbox/default/messages.jsonl", folder / "people"
        link.is_dead = True

    def config(self, outbox=None, **mqtt):
        settings = {
            "profiles": str(self._profiles),
            "daemon": {"state_folder": str(self.state), "outbox": outbox},
            "outputs": {"mqtt": self.broker.settings | {"port": self.link.port} | mqtt},
        }
        return msgspec.convert(settings, Config, dec_hook=lambda kind, value: kind(value))

    def start(self, publisher, vehicle="van-7", **mqtt):
        return publisher.add("mqtt", configured_outputs(self.config(**mqtt), vehicle)["mqtt"])

    def stored(self):
        try:
            return self.file.read_text()
        except FileNotFoundError:
            return ""

    def delivered(self, **options):
        """The states that a new process sends."""
        self.link.is_dead, publisher = False, Publisher()
        with self.broker.subscription() as received:
            worker = self.start(publisher, **options)
            eventually(lambda: not worker.queue.waiting() and not self.file.exists())
            self.fault = worker.fault
            publisher.retire([worker])
            eventually(lambda: "offline" in payloads(received, "availability"))
        return payloads(received, "state")


@pytest.fixture
def van(broker, tmp_path, monkeypatch):
    for name in ("LOOK_EVERY_S", "GRACE_S", "REWRITE_EVERY_S"):
        monkeypatch.setattr(outbox, name, getattr(outbox, name) / 10)
    with Link(broker.port) as link:
        yield Van(broker, link, tmp_path)


def several(*drivers):
    why = (SeveralDrivers(drivers),)
    return StateChanged(1.0, None, State.UNKNOWN, None, phrases(why), "simulated", why)


def set_clock(monkeypatch, is_set):
    monkeypatch.setattr(clock, "is_set", lambda: is_set)


@pytest.mark.parametrize("clock_was_set", [False, True])
def test_after_a_reboot_the_time_is_true_or_null(
    van, publisher, publish, monkeypatch, tmp_path, clock_was_set
):
    set_clock(monkeypatch, False)
    worker = van.start(publisher)
    made = datetime.now(UTC)
    publish("alarm"), publish("unknown")
    eventually(lambda: "unknown" in van.stored())
    set_clock(monkeypatch, clock_was_set)
    eventually(lambda: ('"utc":null' in van.stored()) != clock_was_set)
    publisher.retire([worker])

    (tmp_path / "boot_id").write_text("another boot")
    monkeypatch.setattr(clock, "BOOT_ID", tmp_path / "boot_id")
    monkeypatch.setattr(clock, "uptime_s", lambda: 5.0)
    set_clock(monkeypatch, True)
    alarm, unknown = van.delivered(vehicle="renamed")
    assert (alarm["state"], alarm["sequence"], unknown["sequence"]) == ("alarm", 1, 2)
    assert (alarm["trip"], alarm["vehicle"]) == ("trip", "renamed")
    if clock_was_set:
        assert abs((datetime.fromisoformat(alarm["utc"]) - made).total_seconds()) < 2
    else:
        assert alarm["utc"] is None


def test_it_is_private_and_written_only_for_a_change_that_waits(
    van, publisher, publish, monkeypatch
):
    monkeypatch.setattr(outbox, "GRACE_S", 1)
    van.link.is_dead = False
    worker = van.start(publisher)
    publish("baseline"), publish("alarm")
    time.sleep(1.2)
    assert (worker.queue.waiting(), van.state.exists()) == ({}, False)

    monkeypatch.setattr(outbox, "GRACE_S", 0.1)
    van.link.up.clear()
    publish("suspect")
    eventually(van.stored)
    written = van.file.stat()
    publish(Health(1.0, "audio_lost", ""))
    time.sleep(0.6)
    assert van.file.stat().st_mtime_ns == written.st_mtime_ns
    assert [stat.S_IMODE(s.st_mode) for s in (written, van.file.parent.stat())] == [0o600, 0o700]
    van.link.up.set()
    eventually(lambda: not van.file.exists())


@pytest.mark.parametrize("while_it", ["runs", "runs on a full disk", "is stopped", "has no MQTT"])
def test_a_deleted_driver_is_erased_and_nobody_else(van, publisher, publish, monkeypatch, while_it):
    def full_disk(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    worker = van.start(publisher, outbox=None if while_it != "has no MQTT" else "named")
    if while_it == "has no MQTT":
        van.file = van.state / "outbox/named/messages.jsonl"
    publish("alarm", "ana"), publish(several("ana", "ben")), publish(several("ana", "ben", "cy"))
    publish("alarm", "ben")
    eventually(lambda: van.stored().count("\n") == 4)
    with monkeypatch.context() as patch:
        if "full" in while_it:
            patch.setattr("edge_intox.outputs.outbox_file.replacing", full_disk)
        if "runs" in while_it:
            publisher.forget("ana"), publisher.sync()
        else:
            publisher.retire([worker])
            erase_while_stopped(replace(van.config(), outputs=Config().outputs), "ana")
        assert ('"ana"' in van.stored(), '"alarm"' in van.stored()) == (False, True)
    publisher.retire(publisher.workers)
    talk, alarm = van.delivered(outbox=van.file.parent.name)
    assert talk["reasons"] == ["ben and cy talk, and nobody has said who drives"]
    assert (talk["reason_codes"][0]["drivers"], alarm["driver"]) == (["ben", "cy"], "ben")


def test_a_namesake_in_other_profiles_erases_nothing(van, publisher, publish, tmp_path):
    worker = van.start(publisher)
    publish("alarm")
    publisher.retire([worker])
    erase_while_stopped(replace(van.config(outbox="bench"), profiles=tmp_path / "others"), "ana")
    assert "alarm" in van.stored()


def test_a_damaged_line_is_named_and_spares_the_others(van, publisher, publish):
    worker = van.start(publisher)
    publish("suspect"), publish("alarm"), publish("unknown")
    publisher.retire([worker])
    van.file.write_bytes(b"\xff\0" + van.file.read_bytes()[:-20])
    assert [each["state"] for each in van.delivered()] == ["alarm"]
    assert 'messages.jsonl" was damaged' in van.fault


def test_a_folder_that_cannot_be_written_is_named_until_it_can(van, publisher, publish):
    van.state.write_text("a file is in the way")
    worker = van.start(publisher)
    publish("alarm")
    eventually(lambda: "a power cut would lose" in str(worker.fault))
    van.state.unlink()
    eventually(lambda: "alarm" in van.stored() and "power cut" not in worker.fault)


def test_two_daemons_never_share_one(van, publisher, publish):
    van.start(publisher)
    publish("alarm")
    eventually(van.stored)
    second = van.start(other := Publisher())
    assert "another daemon uses it" in second.fault
    assert not second.queue.waiting()
    other.retire([second])
    assert "alarm" in van.stored()


def test_turned_off_it_stores_nothing_new_and_still_delivers_the_old(van, publisher, publish):
    worker = van.start(publisher)
    publish("alarm")
    publisher.retire([worker])
    worker = van.start(publisher, keep_on_disk=False)
    publish("suspect")
    time.sleep(0.4)
    publisher.retire([worker])
    assert [each["state"] for each in van.delivered(keep_on_disk=False)] == ["alarm"]


def test_replay_and_doctor_leave_it_alone(van, publisher, publish, model):
    worker = van.start(publisher)
    publish("alarm")
    publisher.retire([worker])
    before, van.link.is_dead = van.stored(), False
    with van.broker.subscription() as received:
        configured_outputs(van.config(), "van-7")["mqtt"].probe()
        (replay := ReplayPublisher(van.config(), model)).publish(several("ben", "cy"))
        replay.close()
        eventually(lambda: "offline" in payloads(received, "availability"))
    assert {each["state"] for each in payloads(received, "state")} == {"unknown"}
    assert van.stored() == before != ""
