"""One connection to a broker, from its handshake to its end.

paho's own reconnecting is off: it would send again whatever it holds, beside the queue that does
the same, and it cannot be stopped in a handshake.
"""

import ssl
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress

from paho.mqtt.client import MQTT_LOG_ERR, Client
from paho.mqtt.enums import CallbackAPIVersion, MQTTProtocolVersion
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

from edge_intox.config import MqttConfig
from edge_intox.errors import OutputError
from edge_intox.outputs.mqtt_login import Login
from edge_intox.outputs.mqtt_takeovers import Takeovers
from edge_intox.outputs.output import RefusedError

AT_LEAST_ONCE = 1
# The broker announces a silent client's last will after one and a half times this.
# It is the least that AWS IoT takes.
KEEPALIVE_S = 30
# For TCP, and again for TLS. paho's 5 s are too few for a weak mobile link.
HANDSHAKE_TIMEOUT_S = 30
# A message is never repeated on one connection. After this long, the connection is given up.
ACK_TIMEOUT_S = 60
GOODBYE_TIMEOUT_S = 2
# Only version 5 says when a message is refused, so it is tried first.
VERSIONS = (MQTTProtocolVersion.MQTTv5, MQTTProtocolVersion.MQTTv311)
# Reason codes of MQTT 5, to which paho converts those of 3.1.1.
UNSUPPORTED_VERSION, BAD_LOGIN, NOT_AUTHORIZED, RETAIN_NOT_SUPPORTED = 0x84, 0x86, 0x87, 0x9A
PROTOCOL_ERROR, PACKET_TOO_LARGE, QOS_NOT_SUPPORTED = 0x82, 0x95, 0x9B
# mosquitto's message_size_limit puts the first in a PUBACK, which paho then takes for the second.
TOO_LARGE = (PACKET_TOO_LARGE, PROTOCOL_ERROR)
SESSION_TAKEN_OVER = 0x8E
# What paho reports of a connection that was closed with no reason, or with one that it cannot read.
UNEXPLAINED = (0x00, 0x80)


class HungUpError(OutputError):
    """The broker or the network ended the connection instead of acknowledging a message."""


class Connection:
    """Begins to connect at once, on a thread of its own. Any thread may call it."""

    def __init__(
        self,
        config: MqttConfig,
        login: Login,
        name: str,
        will_topic: str | None = None,
        takeovers: Takeovers | None = None,
    ) -> None:
        self._takeovers = takeovers
        self._config, self._name, self._will_topic = config, name, will_topic
        self._password, self._tls = login.password(), login.tls()
        self._port = port_of(config)
        self.address = f"{config.host}:{self._port}"
        self.version = VERSIONS[0]
        self.lack: str | None = None  # of something that we need, as the broker has told it
        self.is_open = self.is_over = False
        self._client: Client | None = None
        self._cause: str | None = None
        self._answer: ReasonCode | None = None  # to CONNECT
        self._farewell: ReasonCode | None = None  # why it was hung up
        self._acks: dict[int, ReasonCode] = {}
        self._is_closing = self._has_hung_up = False
        self._changed = threading.Condition()
        # So that nothing follows `offline`. Not `_changed`, which paho takes under its own lock.
        self._publishing = threading.Lock()
        threading.Thread(target=self._run, name="mqtt connection", daemon=True).start()

    def wait_until_open(self, timeout_s: float) -> None:
        """After a time-out, the attempt goes on."""
        if not self._wait(lambda: self.is_open or self.is_over, timeout_s) or not self.is_open:
            raise self._unreachable()

    def publish(
        self, topic: str, payload: str, *, retain: bool, timeout_s: float = ACK_TIMEOUT_S
    ) -> ReasonCode:
        """Return the broker's answer."""
        with self._publishing:
            if not (client := self._client) or not self.is_open or self._is_closing:
                raise self._unreachable()
            mid = client.publish(topic, payload, AT_LEAST_ONCE, retain).mid
        if (answer := self._acknowledgement(mid, timeout_s)) is None:
            self._cause = self._cause or (None if self._has_hung_up else "no acknowledgement")
            farewell = self._farewell.value if self._farewell and not self._is_closing else None
            self.close()
            if payload and farewell in TOO_LARGE:
                raise too_large(self.address, topic, len(payload.encode()))
            if farewell in (*UNEXPLAINED, NOT_AUTHORIZED) and not self.lack:
                raise HungUpError(str(self._unreachable()))
            raise self._unreachable()
        return answer

    def close(self, clearing: Iterable[str] = ()) -> None:
        """A DISCONNECT cancels the last will, so the same is said first.

        What is retained on the topics in `clearing` is erased before that.
        """
        with self._publishing, self._changed:
            was_closing, self._is_closing = self._is_closing, True
            client, was_open = self._client, self.is_open
        if client and not was_closing:
            if self._will_topic and was_open:
                for topic in clearing:
                    client.publish(topic, "", AT_LEAST_ONCE, retain=True)
                goodbye = client.publish(self._will_topic, "offline", AT_LEAST_ONCE, retain=True)
                self._acknowledgement(goodbye.mid, GOODBYE_TIMEOUT_S)
            client.disconnect()
            # The process may be about to end, and paho's thread has yet to write the packet.
            self._wait(lambda: self._has_hung_up, GOODBYE_TIMEOUT_S)
        self._end()

    def _acknowledgement(self, mid: int, timeout_s: float) -> ReasonCode | None:
        self._wait(lambda: mid in self._acks or self._has_hung_up or self.is_over, timeout_s)
        return self._acks.pop(mid, None)

    def _run(self) -> None:
        try:
            for self.version in VERSIONS:
                self._converse()
                # An older broker refuses version 5, or just hangs up.
                if self._is_closing or (self._answer and self._answer != UNSUPPORTED_VERSION):
                    break
        except (OSError, UnicodeError) as error:
            self._cause = str(error)
        finally:
            self._end()

    def _converse(self) -> None:
        """Return once the broker, the network or `close` has ended it."""
        self._answer, self._farewell, self._cause, self._has_hung_up = None, None, None, False
        client = self._new_client()
        client.connect(self._config.host, self._port, KEEPALIVE_S)
        with self._changed:
            client.loop_start()
            self._client = client
            if self._is_closing:
                client.disconnect()
            self._changed.wait_for(lambda: self._has_hung_up or self.is_over)
            self._client, self.is_open = None, False
        with suppress(AttributeError):  # paho forgets its thread as that ends
            client.loop_stop()

    def _new_client(self) -> Client:
        client = new_client(self._config, self._name, self.version, self._password, self._tls)
        if self._will_topic:
            client.will_set(self._will_topic, "offline", AT_LEAST_ONCE, retain=True)
        client.on_socket_open, client.on_log = self._on_socket_open, self._on_log
        client.on_connect, client.on_disconnect = self._on_connect, self._on_disconnect
        client.on_publish = self._on_publish
        return client

    def _on_socket_open(self, *_: object) -> None:
        """The last moment before CONNECT, which would push our successor off the broker."""
        if self._is_closing:
            raise ConnectionAbortedError("it was closed")

    def _on_log(self, _: Client, __: object, level: int, text: str) -> None:
        """Only here does paho tell of a TLS alert, such as for a missing client certificate."""
        if level == MQTT_LOG_ERR:
            self._cause = self._cause or text

    def _on_connect(
        self, _: Client, __: object, ___: object, code: ReasonCode, offer: Properties | None
    ) -> None:
        with self._changed:
            self._answer, self.is_open = code, not code.is_failure
            self._cause = f"refused: {code}" if code.is_failure else None
            self.lack = _lack(self.address, code, offer)
            self._changed.notify_all()

    def _on_publish(self, _: Client, __: object, mid: int, code: ReasonCode, ___: object) -> None:
        with self._changed:
            self._acks[mid] = code
            self._changed.notify_all()

    def _on_disconnect(
        self, _: Client, __: object, ___: object, code: ReasonCode, ____: object
    ) -> None:
        with self._changed:
            is_takeover = code.value == SESSION_TAKEN_OVER
            may_be_one = is_takeover or code.value in UNEXPLAINED
            if self._takeovers and may_be_one and self.is_open and not self._is_closing:
                self._takeovers.on_hangup(is_takeover=is_takeover)
            self._farewell = self._farewell or code
            self._has_hung_up, self.is_open = True, False
            self._changed.notify_all()

    def _wait(self, condition: Callable[[], bool], timeout_s: float) -> bool:
        with self._changed:
            return self._changed.wait_for(condition, timeout_s)

    def _end(self) -> None:
        with self._changed:
            self.is_open, self.is_over = False, True
            self._changed.notify_all()

    def _unreachable(self) -> OutputError:
        if self.lack:
            return OutputError(self.lack)
        cause = self._cause or ("the connection broke" if self._has_hung_up else "no answer")
        return OutputError(
            f"cannot reach {self.address} ({cause}). "
            "Check the network, and the host, tls, password and certificate under outputs.mqtt."
        )


def port_of(config: MqttConfig) -> int:
    return config.port or (8883 if config.tls else 1883)


def new_client(
    config: MqttConfig,
    name: str,
    version: MQTTProtocolVersion,
    password: str | None,
    tls: ssl.SSLContext | None,
    *,
    keeps_session: bool = False,
) -> Client:
    """Under version 5, a session is asked for when connecting instead."""
    clean = None if version == MQTTProtocolVersion.MQTTv5 else not keeps_session
    client = Client(
        CallbackAPIVersion.VERSION2, name, clean, protocol=version, reconnect_on_failure=False
    )
    client.connect_timeout = HANDSHAKE_TIMEOUT_S
    client.username_pw_set(config.username, password)
    if tls:
        client.tls_set_context(tls)
    return client


def _lack(address: str, answer: ReasonCode, offer: Properties | None) -> str | None:
    if answer == QOS_NOT_SUPPORTED or getattr(offer, "MaximumQoS", 1) == 0:
        return (
            f"{address} refuses QoS 1, without which no message is acknowledged. Allow it at the "
            "broker (mosquitto: max_qos)."
        )
    if answer == RETAIN_NOT_SUPPORTED or getattr(offer, "RetainAvailable", 1) == 0:
        return (
            f"{address} refuses retained messages, which carry the state. Allow them at the broker "
            "(mosquitto: retain_available; AWS IoT: iot:RetainPublish)."
        )
    return None


def too_large(address: str, topic: str, size_bytes: int) -> RefusedError:
    return RefusedError(
        f"{address} refuses a message of {size_bytes} bytes on {topic}. Raise the broker's limit "
        "on size (mosquitto: message_size_limit and max_packet_size)."
    )


def hangs_up(address: str, topic: str) -> RefusedError:
    return RefusedError(
        f"{address} hangs up at each message on {topic}. At the broker, let this client write and "
        "retain that topic, and raise any limit on size. If that is done, check the network."
    )


def refusal(address: str, topic: str, answer: ReasonCode) -> RefusedError:
    return RefusedError(
        f"{address} refuses messages on {topic} ({answer}). Let this client write that topic in "
        "the broker's ACL or policy, or set outputs.mqtt.topic."
    )
