"""What the daemon could not send reaches the office later, unless its driver was deleted."""

import shutil
import signal
import time
from uuid import uuid4

import pytest

from edge_intox.config import load_config
from edge_intox.daemon.keeper import TripKeeper
from edge_intox.daemon.resources import Resources
from edge_intox.daemon.runner import TripRunner
from edge_intox.daemon.trip_file import TripFile
from edge_intox.daemon.trip_on_disk import TripOnDisk
from edge_intox.outputs.publisher import Publisher
from tests.daemon.conftest import Daemon
from tests.receivers import Link, payloads
from tests.support import eventually


def configure(daemon, store, mqtt):
    places = {"run_folder": "run", "vehicle": "van-7", "state_folder": "state"}
    daemon.configure(profiles=str(store.folder), daemon=places, outputs={"mqtt": mqtt})


def stored(daemon):
    return "".join(each.read_text() for each in daemon.config.parent.glob("state/**/*.jsonl"))


def on_the_card(daemon):
    return "".join(each.read_text() for each in daemon.config.parent.glob("state/trips/*.json"))


def reload(daemon):
    before = daemon.log().count("reloaded")
    daemon.process.send_signal(signal.SIGHUP)
    eventually(lambda: daemon.log().count("reloaded") > before)


@pytest.fixture
def trip(daemon, store, broker, impaired):
    """Of a daemon whose handshake hangs, and whose alarm the end of the trip has superseded."""
    with Link(broker.port) as link:
        link.handshake_s = 99
        configure(daemon, store, broker.settings | {"port": link.port})
        # Faster than a microphone: the daemon finds the alarm as it would after a restart.
        daemon.socket.parent.mkdir()
        resources = Resources.load(load_config(daemon.config))
        keeper = TripKeeper(
            TripFile(daemon.socket.parent), TripOnDisk(daemon.socket.with_name("x"))
        )
        TripRunner(resources, Publisher(), keeper).hear(impaired)
        daemon.start()
        status = daemon.status()
        assert status["state"] == "alarm"
        daemon.ask(b'{"request": "reset"}\n')
        yield status["trip"]


def test_an_alarm_outlasts_a_power_cut_and_a_missing_profile(daemon, store, broker, trip):
    time.sleep(5)
    assert f"alarm of trip {trip} has not been delivered" in daemon.status()["outputs"]["mqtt"]
    daemon.process.kill()
    daemon.process.wait()
    shutil.rmtree(daemon.socket.parent)
    store.path("ana").unlink()
    configure(daemon, store, broker.settings)
    with broker.subscription() as received:
        daemon.start()
        present = daemon.status()["trip"]
        eventually(lambda: present in [each["trip"] for each in payloads(received, "state")])
    alarm, *later = payloads(received, "state")
    assert (alarm["state"], alarm["driver"], alarm["trip"]) == ("alarm", "ana", trip)
    assert len({each["trip"] for each in later}) == 2
    eventually(lambda: not stored(daemon) and daemon.status()["outputs"] == {"mqtt": "ok"})


def test_it_outlasts_reloads_that_remove_and_change_the_broker(daemon, store, broker, trip):
    configure(daemon, store, None)
    reload(daemon)
    assert "alarm" in stored(daemon)
    configure(daemon, store, broker.settings)
    with broker.subscription() as received:
        reload(daemon)
        eventually(lambda: not stored(daemon))
    states = payloads(received, "state")
    assert [each["trip"] for each in states if each["state"] == "alarm"] == [trip]
    assert (numbers := [each["sequence"] for each in states]) == sorted(set(numbers))


@pytest.mark.parametrize("is_running", [True, False])
def test_it_is_erased_with_its_driver(daemon, store, broker, trip, is_running):
    eventually(lambda: '"ana"' in stored(daemon))
    if not is_running:
        daemon.process.kill()
        daemon.process.wait()
    daemon.run("drivers", "delete", "ana")
    assert '"ana"' not in stored(daemon)
    configure(daemon, store, broker.settings)
    with broker.subscription() as received:
        reload(daemon) if is_running else daemon.start()
        present = daemon.status()["trip"]
        eventually(lambda: present in [each["trip"] for each in payloads(received, "state")])
    assert "ana" not in str(received)


@pytest.mark.parametrize("is_running", [True, False])
def test_it_is_erased_even_if_the_profile_was_removed_by_hand(daemon, store, trip, is_running):
    eventually(lambda: '"ana"' in stored(daemon))
    store.path("ana").unlink()
    eventually(lambda: not daemon.status()["drivers"])
    if not is_running:
        daemon.kill()
    daemon.run("drivers", "delete", "ana")
    assert '"ana"' not in stored(daemon) + daemon.trip_file().read_text()
    assert 'no driver "ana"' in daemon.run("drivers", "delete", "ana", status=2).stderr


def test_a_refused_summary_outlasts_a_restart_and_goes_at_a_reload(daemon, store, broker):
    leaves = ["state", "health", "availability"]
    broker.restart(acl="\n".join(f"topic write edge-intox/van-7/{leaf}" for leaf in leaves))
    configure(daemon, store, broker.settings)
    daemon.start()
    trip = daemon.status()["trip"]
    daemon.tell("reset")
    eventually(lambda: '"summary"' in stored(daemon))
    daemon.stop()
    daemon.start()
    time.sleep(7)  # by when the next attempt is seconds away
    assert "van-7/summary (Not authorized)" in daemon.status()["outputs"]["mqtt"]
    with broker.subscription() as received:
        broker.change_acl("topic write edge-intox/van-7/#")
        daemon.tell("reload")
        eventually(lambda: daemon.status()["outputs"] == {"mqtt": "ok"}, within_s=3)
        assert eventually(lambda: payloads(received, "summary"))[0]["trip"] == trip
    eventually(lambda: not stored(daemon))


def cut_power(daemon):
    daemon.kill()
    shutil.rmtree(daemon.socket.parent)


@pytest.mark.parametrize("boots", [1, 2])
def test_a_summary_in_the_outbox_is_not_followed_or_replaced_by_a_blank(
    daemon, store, broker, impaired, boots
):
    def boot():
        lines = "import edge_intox.daemon.keeper as k; k.OWED_FOR_S = 1e5; k.clock.boot = "
        daemon.start(hurried=True, prelude=f"{lines}lambda: '{uuid4()}'")

    with Link(broker.port) as link, broker.subscription() as received:
        link.is_dead = True
        configure(daemon, store, broker.settings | {"port": link.port})
        boot()
        trip = daemon.hear(impaired)["trip"]
        daemon.tell("reset")
        for number in range(boots):
            last = daemon.status()["trip"]
            eventually(lambda: last in stored(daemon))  # noqa: B023
            cut_power(daemon)
            link.is_dead = number < boots - 1
            boot()
        last = daemon.status()["trip"]
        eventually(lambda: last in [each["trip"] for each in payloads(received, "state")])
    summaries = [each for each in payloads(received, "summary") if each["trip"] == trip]
    assert [(each["driver"], each["state"]) for each in summaries] == [("ana", "alarm")]


@pytest.mark.parametrize("end", [cut_power, Daemon.kill])
def test_a_summary_outlasts_a_power_cut_or_a_crash_that_comes_before_the_outbox(
    daemon, store, broker, impaired, end
):
    with Link(broker.port) as link, broker.subscription() as received:
        configure(daemon, store, broker.settings | {"port": link.port})
        daemon.start(hurried=True, prelude="import edge_intox.outputs.outbox as o; o.GRACE_S = 1e5")
        trip = daemon.hear(impaired)["trip"]
        eventually(lambda: "alarm" in [each["state"] for each in payloads(received, "state")])
        link.down.clear(), link.up.clear()
        daemon.tell("reset")
        end(daemon)
        configure(daemon, store, broker.settings)
        daemon.start()
        summary = eventually(lambda: payloads(received, "summary"))[0]
    assert (summary["trip"], summary["driver"], summary["state"]) == (trip, "ana", "alarm")
    eventually(lambda: '"ana"' not in on_the_card(daemon))


@pytest.mark.parametrize("is_running", [True, False])
@pytest.mark.parametrize("is_damaged", [True, False])
def test_a_summary_that_no_daemon_will_read_is_erased_with_its_driver(
    daemon, store, broker, trip, is_running, is_damaged
):
    daemon.kill()
    (left,) = daemon.config.parent.glob("state/trips/*.json")
    if is_damaged:
        left.write_bytes(left.read_bytes()[:-9])
    assert '"ana"' in on_the_card(daemon)
    daemon.config = daemon.config.rename(daemon.config.with_name("renamed.yaml"))
    if is_running:
        daemon.start()
    daemon.run("drivers", "delete", "ana")
    assert '"ana"' not in on_the_card(daemon)


def test_a_summary_that_is_delivered_as_the_daemon_stops_leaves_the_card(daemon, hook):
    hook.path.write_text(hook.path.read_text().replace("\n", "\nsleep 0.3\n", 1))
    places = {"run_folder": "run", "state_folder": "state"}
    daemon.configure(daemon=places, outputs={"command": hook.settings})
    daemon.start(hurried=True)
    trip = daemon.status()["trip"]
    daemon.tell("reset")
    daemon.stop()
    assert (hook.heard("summary")[0]["trip"], trip in on_the_card(daemon)) == (trip, False)


def test_a_summary_that_was_delivered_is_no_longer_owed(daemon, hook):
    places = {"run_folder": "run", "state_folder": "state"}
    daemon.configure(daemon=places, outputs={"command": hook.settings})
    daemon.start(hurried=True, prelude="import edge_intox.daemon.keeper as k; k.OWED_FOR_S = 1e5")
    trip = daemon.status()["trip"]
    daemon.tell("reset")
    assert on_the_card(daemon)
    eventually(lambda: hook.heard("summary") and trip not in on_the_card(daemon))


def test_a_renamed_vehicle_leaves_no_driver_on_its_old_topics(daemon, store, broker):
    configure(daemon, store, broker.settings)
    with broker.subscription() as received:
        daemon.start()
        eventually(lambda: payloads(received, "state"))
        daemon.config.write_text(daemon.config.read_text().replace("van-7", "van-8"))
        daemon.tell("reload")
    with broker.subscription() as retained:
        eventually(lambda: len({topic for topic, _, _ in retained if "van-8" in topic}) == 3)
    assert [each[:2] for each in retained if "van-7" in each[0]] == [
        ("edge-intox/van-7/availability", "offline")
    ]
