import msgspec
import pytest

from edge_intox.config import MqttConfig
from edge_intox.errors import OutputError
from edge_intox.events import Health
from edge_intox.outputs.board import board_name
from edge_intox.outputs.mqtt import Mqtt
from edge_intox.outputs.queue import SIZE
from tests.receivers import payloads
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


def test_boards_with_one_cloned_card_have_different_names(tmp_path):
    def board(name, file, content):
        (tmp_path / name / file).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name / file).write_text(content)
        return board_name(tmp_path / name)

    serial, address = "firmware/devicetree/base/serial-number", "class/net/eth0/address"
    first = board("a", serial, "10000000aa\0")
    assert first != board("b", serial, "10000000bb\0")
    assert first == board("a", address, "02:00:00:00:00:01\n")
    board("c", serial, "0000000000\0"), board("d", serial, "0000000000\0")
    assert board("c", address, "dc:a6:32:00:00:01\n") != board("d", address, "dc:a6:32:00:00:10\n")
