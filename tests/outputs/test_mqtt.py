import socket
import ssl
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import msgspec
import pytest

from edge_intox.config import MqttConfig
from edge_intox.errors import OutputError
from edge_intox.events import Health, State, Summary
from edge_intox.outputs.mqtt import Mqtt
from edge_intox.outputs.queue import SIZE
from tests.receivers import Link, payloads
from tests.support import eventually


def output(settings):
    return Mqtt(msgspec.convert(settings, MqttConfig, dec_hook=lambda kind, v: kind(v)), "van-7")


def test_a_late_subscriber_finds_the_state_and_the_health(broker, publisher, publish):
    with broker.subscription() as received:
        publisher.add("mqtt", output(broker.settings))
        publish(Health(1.0, "ok", ""))
        publish(Health(2.0, "audio_lost", ""))
        publish("alarm")
        eventually(lambda: payloads(received, "state"))
    with broker.subscription() as later:
        eventually(lambda: len(later) == 3)
    assert {(topic, retained) for topic, _, retained in later} == {
        (f"edge-intox/van-7/{leaf}", True) for leaf in ("state", "health", "availability")
    }
    assert payloads(later, "health")[0]["status"] == "ok"
    assert set(payloads(later, "state")[0]) == {
        *("event", "t", "driver", "state", "previous", "reasons", "reason_codes", "basis"),
        *("vehicle", "trip", "sequence", "utc", "schema", "begins_trip"),
    }


def test_the_queue_is_bounded_while_the_broker_is_down_and_keeps_the_latest_state(
    broker, publisher, publish
):
    with broker.subscription() as received:
        worker = publisher.add("mqtt", output(broker.settings))
        publish("baseline")
        eventually(lambda: payloads(received, "state"))
    broker.stop()
    assert "cannot reach" in eventually(lambda: worker.fault)
    alarm = publish("alarm")
    *_, last = [publish(Health(1.0, "audio_lost", "")) for _ in range(3 * SIZE)]
    broker.start()
    with broker.subscription() as received:
        eventually(
            lambda: last in [each["sequence"] for each in payloads(received, "health")[-1:]], 90
        )
    assert payloads(received, "state")[-1]["sequence"] == alarm
    assert len(payloads(received, "health")) <= SIZE + 1
    assert payloads(received, "availability") == ["online"]


def test_a_broker_that_has_forgotten_is_told_again(broker, publisher, publish):
    with broker.subscription() as received:
        publisher.add("mqtt", output(broker.settings))
        publish("suspect")
        eventually(lambda: payloads(received, "state"))
    broker.stop()
    broker.start()
    with broker.subscription() as received:
        assert eventually(lambda: payloads(received, "state"))[-1]["state"] == "suspect"


def test_a_broker_with_an_unknown_certificate_gets_no_password(broker):
    with pytest.raises(OutputError, match="CERTIFICATE_VERIFY_FAILED"):
        output(broker.settings | {"ca_file": None}).probe()


def sequences(received):
    return [each["sequence"] for each in payloads(received, "state")]


def test_a_slow_handshake_connects_and_a_reload_during_one_leaves_one_client(
    broker, publisher, publish, monkeypatch
):
    monkeypatch.setattr("edge_intox.outputs.publisher.FLUSH_TIMEOUT_S", 0)
    with Link(broker.port) as link, broker.subscription() as received:
        settings, link.handshake_s = broker.settings | {"port": link.port}, 7
        old = publisher.add("mqtt", output(settings))
        publish("alarm"), publish("unknown")
        eventually(lambda: link.connections)
        publisher.retire([old])
        link.handshake_s = 6  # so that the old client would come second, and take over
        new = publisher.add("mqtt", output(settings))
        eventually(lambda: "no answer" in str(new.fault))
        eventually(lambda: len(sequences(received)) == 2)
        time.sleep(2)
        assert (sequences(received), payloads(received, "availability")) == ([1, 2], ["online"])
        assert (link.connections, new.fault) == (2, None)


def test_a_message_goes_once_however_late_its_acknowledgement_is(
    broker, publisher, publish, monkeypatch
):
    monkeypatch.setattr("edge_intox.outputs.mqtt.PATIENCE_S", 0.2)
    with Link(broker.port) as link, broker.subscription() as received:
        worker = publisher.add("mqtt", output(broker.settings | {"port": link.port}))
        publish("baseline")
        eventually(lambda: sequences(received) and not worker.queue.waiting())
        link.down.clear()
        publish("alarm")
        eventually(lambda: "alarm" in str(worker.fault))
        assert "yet to acknowledge" in worker.fault
        link.down.set()
        eventually(lambda: worker.fault is None)

        # One that never arrived goes once on the next connection, with no old state before it.
        link.up.clear()
        publish("unknown")
        eventually(lambda: worker.fault)
        link.cut()
        publish("suspect")
        eventually(lambda: 4 in sequences(received))
        assert sequences(received) == [1, 2, 3, 4]


def test_a_deleted_driver_is_not_sent_again_on_reconnecting(broker, publisher, publish):
    with broker.subscription() as received:
        worker = publisher.add("mqtt", output(broker.settings))
        publish(Health(1.0, "ok", "")), publish("alarm")
        eventually(lambda: sequences(received) and not worker.queue.waiting())
    publisher.forget("ana")
    broker.restart()
    with broker.subscription() as received:
        eventually(lambda: payloads(received, "availability") and payloads(received, "health"))
    assert sequences(received) == []


def test_a_state_that_the_acl_refuses_waits_and_is_named(broker, publisher, publish):
    broker.restart(acl="topic write other/#")
    worker = publisher.add("mqtt", output(broker.settings))
    publish(Health(1.0, "ok", "")), publish("alarm"), publish("unknown")
    eventually(lambda: "van-7/state (Not authorized)" in str(worker.fault))
    broker.stop()
    broker.start(acl="topic write edge-intox/van-7/state")
    with broker.subscription() as received:
        eventually(lambda: 3 in sequences(received))
    assert sequences(received) == [2, 3]
    assert "Not authorized" in worker.fault


def summary(reason="a"):
    return Summary(None, "ana", State.ALARM, 1, None, 9, 60.0, "simulated", (reason,), {})


@pytest.mark.parametrize("asks", ["nobody", "doctor"])
def test_a_summary_that_the_acl_refuses_waits_and_holds_up_no_alarm(
    broker, publisher, publish, asks
):
    leaves = ["state", "health", "availability"]
    broker.restart(acl="\n".join(f"topic write edge-intox/van-7/{leaf}" for leaf in leaves))
    with broker.subscription() as received:
        worker = publisher.add("mqtt", output(broker.settings))
        publish(summary()), publish("alarm"), publish(summary())
        assert eventually(lambda: sequences(received)) == [2]
        assert "van-7/summary (Not authorized)" in worker.fault
        with pytest.raises(OutputError, match="van-7/summary"):
            output(broker.settings).probe()
        broker.change_acl("topic write edge-intox/van-7/#")
        if asks == "doctor":
            output(broker.settings).probe()
            assert worker.fault is None
        eventually(lambda: len(payloads(received, "summary")) == 2 and worker.fault is None)
    assert [each["sequence"] for each in payloads(received, "summary")] == [1, 3]
    assert (sequences(received), payloads(received, "availability")) == ([2], ["online"])


def test_a_refusal_ends_with_its_erased_message(broker, publisher, publish):
    broker.restart(acl="topic write edge-intox/van-7/availability")
    worker = publisher.add("mqtt", output(broker.settings))
    publish(summary())
    eventually(lambda: worker.fault)
    publisher.forget("ana")
    eventually(lambda: worker.fault is None)


@pytest.mark.parametrize("limit", ["message_size_limit", "max_packet_size"])
def test_a_message_that_is_too_large_is_named_and_holds_up_no_alarm(
    broker, publisher, publish, limit
):
    broker.restart(general=f"{limit} 600")
    with broker.subscription() as received:
        worker = publisher.add("mqtt", output(broker.settings))
        publish(summary("a" * 600)), publish("alarm")
        assert eventually(lambda: sequences(received))[0] == 2
        eventually(lambda: limit in str(worker.fault))
    broker.restart()
    eventually(lambda: not worker.queue.waiting() and worker.fault is None)


def test_a_broker_without_qos_1_is_named(broker, publisher, publish):
    broker.restart(listener="max_qos 0")
    worker = publisher.add("mqtt", output(broker.settings))
    publish("alarm")
    eventually(lambda: "refuses QoS 1" in str(worker.fault))


@pytest.mark.parametrize(
    ("options", "fault"),
    [
        ({"acl": "topic readwrite other/#"}, "van-7/state .Not authorized"),
        ({"acl": "topic read edge-intox/#"}, "van-7/state .Not authorized"),
        ({"acl": "topic write edge-intox/van-7/state"}, "van-7/health .Not authorized"),
        ({"general": "retain_available false"}, "refuses retained"),
        ({"listener": "max_qos 0"}, "refuses QoS 1"),
        ({"general": "message_size_limit 600"}, "refuses a message of 4096 bytes"),
        ({"general": "max_packet_size 600"}, "refuses a message of 4096 bytes"),
    ],
)
def test_doctor_fails_a_broker_that_would_drop_our_messages(broker, options, fault):
    broker.restart(**options)
    with pytest.raises(OutputError, match=fault):
        output(broker.settings).probe()


@pytest.mark.parametrize("leaves", [["#"], ["state", "health", "summary", "availability"]])
def test_doctor_passes_a_write_only_acl_and_leaves_what_is_retained_alone(
    broker, publisher, publish, leaves
):
    def retained(count):
        with broker.subscription() as received:
            eventually(lambda: len(received) >= count)
            time.sleep(0.2)
        return sorted(received)

    broker.restart(acl="\n".join(f"topic write edge-intox/van-7/{leaf}" for leaf in leaves))
    worker = publisher.add("mqtt", output(broker.settings))
    publish("alarm")
    eventually(lambda: not worker.queue.waiting())
    before = retained(2)
    assert output(broker.settings).probe().endswith("accepts us, for edge-intox/van-7/")
    assert retained(2) == before


@pytest.mark.parametrize("refusal", [b"\x20\x02\x00\x01", b""], ids=["refuses", "hangs up"])
def test_a_broker_that_speaks_only_3_1_1_works(broker, publisher, publish, refusal):
    with Link(broker.plain_port) as link:
        link.refusal_of_version_5 = refusal
        settings = {"host": "127.0.0.1", "port": link.port, "tls": False}
        assert "3.1.1" in output(settings).probe()
        with broker.subscription() as received:
            worker = publisher.add("mqtt", output(settings))
            publish("alarm")
            assert eventually(lambda: sequences(received)) == [1]
            publisher.retire([worker])
        broker.restart(general="retain_available false")
        with pytest.raises(OutputError, match="allow retained messages"):
            output(settings).probe()


def test_a_message_on_which_the_broker_hangs_up_is_named_and_holds_up_no_alarm(
    broker, publisher, publish
):
    """Under 3.1.1, a broker has no other way to refuse one."""
    broker.restart(general="max_packet_size 600")
    with Link(broker.plain_port) as link, broker.subscription() as received:
        link.refusal_of_version_5 = b"\x20\x02\x00\x01"
        settings = {"host": "127.0.0.1", "port": link.port, "tls": False}
        with pytest.raises(OutputError, match="refuses a message of 4096 bytes"):
            output(settings).probe()
        worker = publisher.add("mqtt", output(settings))
        publish(summary("a" * 600)), publish("alarm")
        assert eventually(lambda: sequences(received))[0] == 2
        assert "hangs up at each message on edge-intox/van-7/summary" in worker.fault
        connections = link.connections
        eventually(lambda: link.connections >= connections + 4)  # two more attempts
        broker.restart()
        eventually(lambda: not worker.queue.waiting() and worker.fault is None)


def test_a_client_certificate_and_a_client_id_are_used(broker, publisher, publish, short_folder):
    certify = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=van"
    command = [*certify.split(), "-keyout", "van.key", "-out", "van.pem"]
    subprocess.run(command, cwd=short_folder, check=True, capture_output=True)
    broker.restart(
        listener="cafile van.pem\nrequire_certificate true", acl="pattern write edge-intox/%c/#"
    )
    with pytest.raises(OutputError, match="certificate"):
        output(broker.settings | {"client_id": "van-7"}).probe()
    pair = {"cert_file": str(short_folder / "van.pem"), "key_file": str(short_folder / "van.key")}
    with pytest.raises(OutputError, match="matching pair"):
        output(broker.settings | pair | {"key_file": str(short_folder / "key")}).probe()

    settings = broker.settings | pair | {"client_id": "van-7"}
    output(settings).probe()
    with broker.subscription() as received:
        publisher.add("mqtt", output(settings))
        publish("baseline")
        eventually(lambda: sequences(received))
        output(settings).probe()  # under the same name, yet it pushes nobody off
        publish("alarm")
        eventually(lambda: 2 in sequences(received))
    assert (sequences(received), payloads(received, "availability")) == ([1, 2], ["online"])


def test_alpn_is_offered(broker, short_folder):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(short_folder / "certificate", short_folder / "key")
    context.set_alpn_protocols(["x-amzn-mqtt-ca"])
    with ThreadPoolExecutor() as pool, socket.create_server(("127.0.0.1", 0)) as server:
        settings = {"port": server.getsockname()[1], "alpn": "x-amzn-mqtt-ca"}
        pool.submit(output(broker.settings | settings).probe)
        server.settimeout(20)
        with context.wrap_socket(server.accept()[0], server_side=True) as client:
            server.close()
            assert client.selected_alpn_protocol() == "x-amzn-mqtt-ca"


def test_two_vans_with_one_client_id_say_so_and_back_off_but_deliver(
    broker, publisher, publish, monkeypatch
):
    monkeypatch.setattr(Mqtt, "heartbeat_s", 0.05)
    monkeypatch.setattr("edge_intox.outputs.mqtt_takeovers.FIRST_PAUSE_S", 600)
    monkeypatch.setattr("edge_intox.outputs.mqtt_takeovers.MAX_PAUSE_S", 600)
    with Link(broker.port) as link, broker.subscription() as received:
        settings = broker.settings | {"client_id": "thing", "port": link.port}
        vans = [publisher.add(name, output(settings)) for name in ("one", "clone")]
        eventually(lambda: any('client has the id "thing"' in str(van.fault) for van in vans))
        time.sleep(1)
        assert link.connections <= 6
        publish("alarm")
        eventually(lambda: sequences(received) and not any(van.queue.waiting() for van in vans))
        monkeypatch.setattr("edge_intox.outputs.mqtt_takeovers.CALM_S", 0)
        eventually(lambda: [van.fault for van in vans] == [None, None])


def test_a_broker_that_tells_of_a_take_over_is_believed_at_once(publisher):
    with socket.create_server(("127.0.0.1", 0)) as server:
        settings = {"host": "127.0.0.1", "port": server.getsockname()[1], "tls": False}
        worker = publisher.add("mqtt", output(settings | {"client_id": "thing"}))
        server.settimeout(20)
        with server.accept()[0] as client:
            client.recv(4096)
            # CONNACK, and DISCONNECT with 0x8E and a reason string: MQTT 5, sections 3.2 and 3.14.
            client.sendall(b"\x20\x03\x00\x00\x00" + b"\xe0\x06\x8e\x04\x1f\x00\x01x")
            eventually(lambda: "another client" in str(worker.output.warning()))
