"""For `doctor`: would the broker take our messages? It publishes no state, and retains nothing."""

from paho.mqtt.enums import MQTTProtocolVersion

from edge_intox.errors import OutputError
from edge_intox.outputs.mqtt_connection import (
    HANDSHAKE_TIMEOUT_S,
    Connection,
    HungUpError,
    refusal,
    too_large,
)

LEAVES = ("state", "health", "summary", "availability")
# Our largest messages: a summary that shares its cues, and health with the most problems.
LARGEST_BYTES = 4096


def probe(connection: Connection, prefix: str) -> str:
    address, own = connection.address, f"{prefix}/doctor"
    connection.wait_until_open(HANDSHAKE_TIMEOUT_S)
    if connection.lack:
        raise OutputError(connection.lack)
    try:
        # An empty message needs the right to retain, and is not kept.
        answer = connection.publish(own, "", retain=True, timeout_s=HANDSHAKE_TIMEOUT_S)
    except OutputError as error:
        raise OutputError(
            f"{address} accepts us, but not a retained message on {own}. At the broker, "
            f"allow retained messages and QoS 1, and let this client write {prefix}/#."
        ) from error
    if answer.is_failure:
        # The ACL may list our topics one by one. Not retained, or it would erase what is there.
        for topic in (f"{prefix}/{leaf}" for leaf in LEAVES):
            answer = connection.publish(topic, "", retain=False, timeout_s=HANDSHAKE_TIMEOUT_S)
            if answer.is_failure:
                raise refusal(address, topic, answer)
    try:
        # It raises if that is too large. An answer from the ACL does not matter.
        connection.publish(own, " " * LARGEST_BYTES, retain=False, timeout_s=HANDSHAKE_TIMEOUT_S)
    except HungUpError as error:
        raise too_large(address, own, LARGEST_BYTES) from error
    found = f"{address} accepts us, for {prefix}/"
    if connection.version is MQTTProtocolVersion.MQTTv5:
        return found
    return f"{found}. It speaks MQTT 3.1.1, which does not tell if it drops our messages"
