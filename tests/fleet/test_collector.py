"""The collector as a process, between a real broker and a real database."""

import json
import signal
import subprocess
import threading
import time
from contextlib import ExitStack, contextmanager

import pytest
from paho.mqtt.client import CallbackAPIVersion, Client, MQTTv5

from tests.fleet.office import health, state, summary
from tests.receivers import PASSWORD, Link
from tests.support import ROOT, eventually, refusal

SHIPPED, SAVED_WITHIN_S = ROOT / "systemd/fleet", 2.5


@pytest.fixture
def settings(short_folder):
    """Those of the shipped configuration that keep a session."""
    lines = (SHIPPED / "mosquitto.conf").read_text().splitlines()
    return "\n".join(
        each for each in lines if each.startswith(("persistence ", "max_", "autosave"))
    )


@pytest.fixture
def fleet(any_office, broker, settings):
    broker.restart(general=settings)
    any_office.configure(outputs={"mqtt": broker.settings})
    return any_office


@contextmanager
def van(broker, username=None):
    client = Client(CallbackAPIVersion.VERSION2, protocol=MQTTv5)
    client.reconnect_delay_set(0.1, 0.1)
    if username:
        client.username_pw_set(username, PASSWORD)
        client.tls_set(broker.settings["ca_file"])
    client.connect("127.0.0.1", broker.port if username else broker.plain_port)
    client.loop_start()
    try:
        yield client
    finally:
        client.disconnect()


def send(client, message, **options):
    topic = f"edge-intox/{message['vehicle']}/{message['event']}"
    return client.publish(topic, json.dumps(message), 1, **options)


@contextmanager
def load(broker):
    """Yield the trips that were sent. Each is sent until the broker has acknowledged it."""
    sent, is_over = [], threading.Event()

    def drive(client):
        while not is_over.is_set():
            sent.append(f"t{len(sent)}")
            send(client, summary("ana", "baseline", sent[-1], vehicle=f"van-{len(sent) % 7}"))
            time.sleep(0.002)

    with van(broker) as client:
        acks = []
        client.on_publish = lambda *_: acks.append(True)
        (driver := threading.Thread(target=drive, args=[client])).start()
        try:
            yield sent
        finally:
            is_over.set()
            driver.join()
        eventually(lambda: len(acks) >= len(sent))


def grows(fleet):
    before = fleet.count()
    eventually(lambda: fleet.count() > before + 50)


def assert_each_is_stored_once(fleet, sent):
    eventually(lambda: fleet.count() >= len(sent))
    for table in "messages", "trips":
        assert sorted(trip for (trip,) in fleet.rows(f"SELECT trip FROM fleet_{table}")) == sorted(
            sent
        )


def test_a_killed_collector_loses_nothing(fleet, broker):
    with fleet.collecting():
        pass  # the broker keeps nothing for a collector that it has never seen
    with load(broker) as sent:
        for _ in range(3):
            with fleet.collecting():
                grows(fleet)
        backlog = len(sent) + 1100  # more than mosquitto keeps by default
        eventually(lambda: len(sent) > backlog)
    with fleet.collecting():
        assert_each_is_stored_once(fleet, sent)


def test_a_restarted_broker_loses_nothing(fleet, broker, settings):
    with fleet.collecting():
        with load(broker) as sent:
            grows(fleet)
            broker.stop(signal.SIGTERM)
            broker.start(general=settings)
            grows(fleet)
        assert_each_is_stored_once(fleet, sent)


def test_a_killed_broker_loses_only_what_it_had_neither_saved_nor_passed_on(
    fleet, broker, settings
):
    """mosquitto acknowledges a van's message before it saves it."""

    def stored():
        return [trip for (trip,) in fleet.rows("SELECT trip FROM fleet_messages")]

    with fleet.collecting():
        time.sleep(SAVED_WITHIN_S)  # its session
    with ExitStack() as later, load(broker) as sent:
        eventually(lambda: len(sent) > 200)
        saved = len(sent) - 1
        time.sleep(SAVED_WITHIN_S)
        later.enter_context(fleet.collecting())
        grows(fleet)
        broker.restart(general=settings)
        unsaved = sent[saved:]
        grows(fleet)
        certain = set(sent) - set(unsaved)
        eventually(lambda: set(stored()) >= certain)
    assert len(stored()) == len(set(stored()))


@pytest.mark.parametrize("any_office", ["postgresql"], indirect=True)
def test_a_crashed_database_loses_nothing(fleet, broker, postgres):
    with fleet.collecting():
        with load(broker) as sent:
            grows(fleet)
            postgres.crash()
            time.sleep(1.5)
            postgres.start()
            grows(fleet)
        assert_each_is_stored_once(fleet, sent)


def test_bad_messages_are_counted_and_stop_nothing(fleet, broker):
    with fleet.collecting() as collector, van(broker) as client:
        for leaf, payload in [
            ("van-1/state", b"\xff{"),
            ("van-1/availability", b"maybe"),
            ("van-1/health", json.dumps(state("ana", "alarm"))),
            ("van-1/state", json.dumps(state("ana", "alarm", sequence=None))),
            ("van-1/state", b" " * 100_000),
            ("van-2/state", json.dumps(state("ana", "alarm"))),
            ("van-1/state", b""),
            ("van-1/doctor", b"x"),
            ("van-3/availability", b"offline"),
        ]:
            client.publish(f"edge-intox/{leaf}", payload, 1)
        send(client, state("bea", "suspect"))
        eventually(fleet.count)
        collector.terminate()
        assert collector.wait(10) == 0
    status = fleet.json("status")
    assert status["rejected"] == {"malformed": 4, "oversized": 1, "other_vehicle": 1}
    assert [(van["vehicle"], van["faults"]) for van in status["vans"]] == [
        ("van-1", []),
        ("van-3", ["offline"]),
    ]
    assert fleet.to_test() == [("bea", "suspect")]


def test_a_retained_alarm_does_not_bring_a_forgotten_driver_back(fleet, broker):
    with van(broker) as client:
        send(client, state("ana", "alarm"), retain=True).wait_for_publish()
        with fleet.collecting():
            eventually(fleet.count)
            fleet("forget", "ana")
        with fleet.collecting():
            eventually(lambda: fleet.json("status")["rejected"])
    assert fleet.held("ana") == []


def test_a_broker_of_3_1_1_keeps_a_session_too(office, broker):
    with Link(broker.plain_port) as link, van(broker) as client:
        link.refusal_of_version_5 = b"\x20\x02\x00\x01"
        office.configure(outputs={"mqtt": {"host": "127.0.0.1", "port": link.port, "tls": False}})
        with office.collecting():
            pass
        send(client, health("ok")).wait_for_publish()
        with office.collecting():
            eventually(office.count)


def test_a_wrong_password_and_a_missing_broker_are_named(office, broker):
    assert "outputs.mqtt" in refusal(*office.arguments("collect"))
    office.configure(outputs={"mqtt": broker.settings | {"username": "nobody"}})
    assert "refuses this client" in refusal(*office.arguments("collect"))


def test_the_shipped_acl_lets_a_van_write_only_its_own_topics_and_read_none(
    office, broker, short_folder
):
    for name in "office", "van-1", "van-2":
        subprocess.run(
            ["mosquitto_passwd", "-b", "users", name, PASSWORD], cwd=short_folder, check=True
        )
    broker.restart(listener=f"acl_file {SHIPPED / 'mosquitto.acl'}")
    office.configure(outputs={"mqtt": broker.settings | {"username": "office"}})
    with office.collecting(), van(broker, "van-1") as one, van(broker, "van-2") as two:
        overheard = []
        one.on_message = lambda *_: overheard.append(True)
        one.subscribe("#", 1)
        send(one, state("ana", "alarm", vehicle="van-2")).wait_for_publish()
        send(two, state("bea", "suspect", vehicle="van-2", trip="t2")).wait_for_publish()
        send(one, summary("cem", "suspect")).wait_for_publish()
        eventually(lambda: office.count() >= 2)
    assert (sorted(office.to_test()), overheard) == ([("bea", "suspect"), ("cem", "suspect")], [])
