"""Retained state and health on an MQTT broker, and availability with a last will."""

import sys
import threading
from contextlib import suppress

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode

from edge_intox.config import MqttConfig
from edge_intox.errors import OutputError
from edge_intox.events import to_json
from edge_intox.outputs.board import board_name
from edge_intox.outputs.envelope import Envelope
from edge_intox.outputs.output import Output

AT_LEAST_ONCE = 1
# The broker announces a silent client's last will after one and a half times this.
KEEPALIVE_S = 30
TIMEOUT_S = 5
MAX_RECONNECT_S = 8


class Mqtt(Output):
    """`send` fails until the broker has acknowledged, so the offline queue is the queue."""

    retry_s = 1.0
    heartbeat_s = 5.0
    keeps_history = True

    def __init__(self, config: MqttConfig, vehicle: str) -> None:
        self._config = config
        self._port = config.port or (8883 if config.tls else 1883)
        self._topic = f"{config.topic}/{vehicle}"
        # Two clients of one name push each other off the broker.
        self._client_name = f"edge-intox-{board_name()}-{vehicle}"
        self._client: Client | None = None
        self._connected = threading.Event()
        self._cause = "no answer"
        self._retained: dict[str, Envelope] = {}

    def send(self, message: Envelope) -> None:
        client = self._online()
        topic = f"{self._topic}/{message.event.__struct_config__.tag}"
        if message.is_retained:
            self._retained = self._retained | {topic: message}
        if not _acknowledged(client, topic, to_json(message.message()), retain=message.is_retained):
            raise self._unreachable()

    def heartbeat(self) -> None:
        self._online()

    def probe(self) -> str:
        trial = Mqtt(self._config, "doctor")
        client = trial._connect(announce=False)
        reached = trial._connected.wait(TIMEOUT_S)
        client.disconnect()
        if not reached:
            raise trial._unreachable()
        return f"{self._config.host}:{self._port} accepts us, for {self._topic}/"

    def close(self) -> None:
        if client := self._client:
            # A clean goodbye cancels the last will.
            if self._connected.is_set():
                _acknowledged(client, f"{self._topic}/availability", "offline", retain=True)
            client.disconnect()

    def _online(self) -> Client:
        self._client = self._client or self._connect(announce=True)
        if not self._connected.wait(TIMEOUT_S):
            raise self._unreachable()
        return self._client

    def _connect(self, *, announce: bool) -> Client:
        """Return a client that connects, and reconnects for ever, on a thread of its own."""
        config, availability = self._config, f"{self._topic}/availability"

        def on_connect(
            client: Client, _: object, __: object, code: ReasonCode, ___: object
        ) -> None:
            if code.is_failure:
                self._cause = f"refused: {code}"
                return
            if announce:
                # The broker may have restarted, and forgotten.
                for topic, message in self._retained.items():
                    client.publish(topic, to_json(message.message()), AT_LEAST_ONCE, retain=True)
                client.publish(availability, "online", AT_LEAST_ONCE, retain=True)
            self._cause = "the connection broke"
            self._connected.set()

        def on_connect_fail(*_: object) -> None:
            self._cause = str(sys.exception())  # paho calls this while it handles the error

        client = Client(CallbackAPIVersion.VERSION2, self._client_name)
        client.on_connect, client.on_connect_fail = on_connect, on_connect_fail
        client.on_disconnect = lambda *_: self._connected.clear()
        client.on_pre_connect = lambda *_: self._log_in(client)  # the password may have changed
        client.suppress_exceptions = True
        self._log_in(client)
        if config.tls:
            try:
                client.tls_set(str(config.ca_file) if config.ca_file else None)
            except OSError as error:
                raise OutputError(
                    f'cannot use "{config.ca_file}": {error.strerror}. Check outputs.mqtt.ca_file.'
                ) from error
        if announce:
            client.will_set(availability, "offline", AT_LEAST_ONCE, retain=True)
        client.reconnect_delay_set(max_delay=MAX_RECONNECT_S)
        client.connect_async(config.host, self._port, KEEPALIVE_S)
        client.loop_start()
        return client

    def _log_in(self, client: Client) -> None:
        file = self._config.password_file
        try:
            password = file.read_text("utf-8-sig").strip("\r\n") if file else None
        except (OSError, UnicodeError) as error:
            raise OutputError(
                f"cannot read outputs.mqtt.password_file: {error}. Let the daemon's user read it."
            ) from error
        client.username_pw_set(self._config.username, password)

    def _unreachable(self) -> OutputError:
        return OutputError(
            f"cannot reach {self._config.host}:{self._port} ({self._cause}). "
            "Check the network, and the host, tls and password under outputs.mqtt."
        )


def _acknowledged(client: Client, topic: str, payload: str, *, retain: bool) -> bool:
    receipt = client.publish(topic, payload, AT_LEAST_ONCE, retain)
    with suppress(RuntimeError):  # the connection broke first
        receipt.wait_for_publish(TIMEOUT_S)
        return receipt.is_published()
    return False
