"""On an MQTT broker: retained state and health, summaries, and availability with a last will."""

import dataclasses
import threading
from collections.abc import Sequence
from contextlib import closing, suppress
from typing import ClassVar
from weakref import WeakSet

from edge_intox.clock import uptime_s
from edge_intox.config import MqttConfig
from edge_intox.errors import OutputError
from edge_intox.events import to_json
from edge_intox.outputs.board import board_name
from edge_intox.outputs.envelope import Envelope
from edge_intox.outputs.mqtt_connection import Connection, HungUpError, hangs_up, refusal
from edge_intox.outputs.mqtt_login import Login
from edge_intox.outputs.mqtt_probe import probe
from edge_intox.outputs.mqtt_refusals import Refusals
from edge_intox.outputs.mqtt_takeovers import Takeovers
from edge_intox.outputs.output import Output, RefusedError
from edge_intox.outputs.queue import Keep

# A connection or an acknowledgement that takes longer is a fault, but is still waited for.
PATIENCE_S = 5
MAX_RETRY_S = 8
# For a refusal that costs the connection, since the last will is then sent at each attempt.
MAX_COSTLY_RETRY_S = 60


class Mqtt(Output):
    """`send` returns once the broker has acknowledged, so the offline queue is the queue.

    A refused message holds up only the later ones on its own topic, which so stay in order.
    """

    retry_s = 1.0
    heartbeat_s = 2.0
    keeps = Keep.ALL
    _in_use: ClassVar[WeakSet[Mqtt]] = WeakSet()

    def __init__(self, config: MqttConfig, vehicle: str) -> None:
        self._config, self._vehicle, self._login = config, vehicle, Login(config)
        self._prefix = f"{config.topic}/{vehicle}"
        self._place = config.host, self._prefix
        self._connection: Connection | None = None
        self._is_closed = False
        self._retained: dict[str, Envelope] = {}  # by leaf of the topic: the last that was sent
        self._unannounced: set[str] = set()  # the leaves that this connection has yet to repeat
        self._refusals, self._takeovers = Refusals(), Takeovers(self._client_id(vehicle))
        self._hung_up: set[str] = set()  # the topics whose last message cost the connection
        self._abandoned: list[str] = []  # topics that its successor will not write
        self._sent_s: float | None = None  # when the message that awaits its answer went
        self._lock = threading.Lock()

    def warning(self) -> str | None:
        if (sent_s := self._sent_s) and uptime_s() - sent_s > PATIENCE_S:
            return f"{self._config.host} has yet to acknowledge a message. Check the network."
        return self._refusals.why() or self._takeovers.why()

    def prepare(self, waiting: Sequence[Envelope]) -> None:
        try:
            self._connect().wait_until_open(PATIENCE_S)
            self._announce(waiting)
        except OutputError:
            if not self._connection or self._connection.is_over:
                self.retry_s = min(2 * self.retry_s, MAX_RETRY_S)
            raise
        self._refusals.keep_only({*map(_leaf, waiting), *self._unannounced})

    def next_of(self, waiting: Sequence[Envelope]) -> Envelope | None:
        paused = self._refusals.paused()
        return next((message for message in waiting if _leaf(message) not in paused), None)

    def retry_refused(self) -> None:
        self._refusals.end_pauses()

    def send(self, message: Envelope) -> None:
        leaf = _leaf(message)
        if message.is_retained:
            with self._lock:
                self._retained[leaf] = message
        self._send(message)
        self.retry_s = Mqtt.retry_s

    def heartbeat(self) -> None:
        if not self._takeovers.is_paused:
            self.prepare([])
            self.retry_s = Mqtt.retry_s

    def make_way_for(self, successor: Output | None) -> None:
        """What it left retained would go on naming a driver, even once they are deleted."""
        if not (isinstance(successor, Mqtt) and successor._place == self._place):
            self._abandoned = [f"{self._prefix}/{leaf}" for leaf in ("state", "health")]

    def forget(self, driver: str) -> None:
        with self._lock:
            retained = self._retained.items()
            self._retained = {k: left for k, m in retained if (left := m.without(driver))}

    def probe(self) -> str:
        """Two clients of one name push each other off, and a broker may allow only `client_id`."""
        for other in list(self._in_use):
            if (other._config, other._vehicle) == (self._config, self._vehicle):
                if why := other._refusals.renewed(PATIENCE_S):
                    raise OutputError(why)
                if self._config.client_id:
                    return probe(other._connect(), self._prefix)
            elif (name := self._config.client_id) and name == other._config.client_id:
                raise OutputError(
                    "its settings have changed, and to try them under the same client_id could "
                    "push the daemon off the broker. First run: edge-intox reload"
                )
        connection = Connection(self._config, self._login, self._client_id("doctor"))
        with closing(connection):
            return probe(connection, self._prefix)

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            self._in_use.discard(self)
        if self._connection:
            self._connection.close(clearing=self._abandoned)

    def _connect(self) -> Connection:
        """Return the connection, which may still be in its handshake."""
        if (connection := self._connection) and not connection.is_over:
            return connection
        self._login.tls()  # slow the first time, so not under the lock that `forget` takes
        with self._lock:
            if self._is_closed:
                raise OutputError("it was stopped before the broker answered.")
            if not self._connection or self._connection.is_over:
                name, will_topic = self._client_id(self._vehicle), f"{self._prefix}/availability"
                self._connection = Connection(
                    self._config, self._login, name, will_topic, self._takeovers
                )
                self._unannounced = {*self._retained, "availability"}
                self._in_use.add(self)
            return self._connection

    def _client_id(self, role: str) -> str:
        return self._config.client_id or f"edge-intox-{board_name()}-{role}"

    def _announce(self, waiting: Sequence[Envelope]) -> None:
        """The broker may have restarted, and forgotten what no waiting message will tell it."""
        self._unannounced -= {_leaf(message) for message in waiting if message.is_retained}
        for leaf in sorted(self._unannounced - self._refusals.paused(), reverse=True):
            with suppress(RefusedError):
                if leaf == "availability":  # the last, so that `online` finds the others current
                    self._publish(leaf, "online", retain=True)
                elif message := self._retained.get(leaf):
                    self._send(dataclasses.replace(message, is_superseded=False))
                self._unannounced.discard(leaf)

    def _send(self, message: Envelope) -> None:
        # One that waited while the vehicle was renamed must agree with its topic.
        payload = to_json(dataclasses.replace(message, vehicle=self._vehicle).message())
        # A backlog is history, and AWS IoT limits how fast a topic's retained message may change.
        retain = message.is_retained and not message.is_superseded
        self._publish(_leaf(message), payload, retain=retain)

    def _publish(self, leaf: str, payload: str, *, retain: bool) -> None:
        connection = self._connection or self._connect()
        topic, self._sent_s = f"{self._prefix}/{leaf}", uptime_s()
        try:
            self._publish_on(connection, topic, payload, retain=retain)
        except RefusedError as error:
            max_pause_s = MAX_COSTLY_RETRY_S if connection.is_over else MAX_RETRY_S
            self._refusals.add(leaf, str(error), max_pause_s)
            raise
        finally:
            self._sent_s = None
        self._refusals.remove(leaf)

    def _publish_on(
        self, connection: Connection, topic: str, payload: str, *, retain: bool
    ) -> None:
        """Many brokers refuse a message by hanging up. Once in a row, that may be the network."""
        try:
            answer = connection.publish(topic, payload, retain=retain)
        except HungUpError as error:
            if topic not in self._hung_up:
                self._hung_up.add(topic)
                raise
            self._takeovers.start_over()
            raise hangs_up(connection.address, topic) from error
        self._hung_up.discard(topic)
        if answer.is_failure:
            raise refusal(connection.address, topic, answer)


def _leaf(message: Envelope) -> str:
    return str(message.event.__struct_config__.tag)
