"""`fleet collect`: from the broker to the database.

The broker keeps a session for the collector, and holds each message until it is acknowledged. That
happens only after its commit. So whatever fails, hanging up and starting again loses nothing.
"""

import logging
import time

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import MQTTErrorCode, MQTTProtocolVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

from edge_intox.config import MqttConfig
from edge_intox.errors import FleetError, OutputError
from edge_intox.fleet.database import Database
from edge_intox.fleet.intake import MAX_BATCH, Item, Tally, store
from edge_intox.fleet.message import RejectedError, from_broker
from edge_intox.fleet.tables import HOUR_S
from edge_intox.outputs import mqtt_connection as mqtt
from edge_intox.outputs.mqtt_login import Login

RETRY_S, POLL_S = 1.0, 0.2
FOR_EVER = 2**32 - 1  # as a session's expiry interval

log = logging.getLogger(__name__)


class Collector:
    def __init__(self, database: Database, config: MqttConfig, keep_days: int | None) -> None:
        self.tally, self._is_stopped = Tally(), False
        self._database, self._config, self._keep_days = database, config, keep_days
        self._login, self._address = Login(config), f"{config.host}:{mqtt.port_of(config)}"
        # Each database has a session of its own, wherever its collector runs.
        self._name = config.client_id or f"edge-intox-{database.digest('collector')[:12]}"
        self._version = mqtt.VERSIONS[0]
        self._answer: ReasonCode | None = None  # to CONNECT
        self._arrived: list[tuple[int, int, Item | None]] = []  # with its id and its QoS
        self._fault: str | None = None
        self._expired_s = time.monotonic()

    def stop(self) -> None:
        """A signal's handler may call it."""
        self._is_stopped = True

    def run(self) -> None:
        """Until `stop`. Only a refusal by the broker ends it sooner."""
        while not self._is_stopped:
            client = mqtt.new_client(
                self._config,
                self._name,
                self._version,
                self._login.password(),
                self._login.tls(),
                keeps_session=True,
            )
            try:
                self._collect(client)
            except FleetError as error:
                self._warn(str(error))
            except OSError as error:
                self._warn(f"cannot reach {self._address} ({error}). Check outputs.mqtt.")
            finally:
                client.disconnect()
            time.sleep(0 if self._is_stopped else RETRY_S)

    def _collect(self, client: Client) -> None:
        self._connect(client)
        while not self._is_stopped:
            waiting = len(self._arrived)
            if client.loop(0 if waiting else POLL_S) != MQTTErrorCode.MQTT_ERR_SUCCESS:
                self._choose_version()
                refusal = self._answer if self._answer and self._answer.is_failure else None
                raise ConnectionError(refusal or "it hung up")
            # A batch ends when no more is there to read, so it grows with the load.
            if waiting and (len(self._arrived) == waiting or waiting >= MAX_BATCH):
                self._commit(client)
            if time.monotonic() - self._expired_s > HOUR_S:
                self._database.expire(self._keep_days)
                self._expired_s = time.monotonic()

    def _connect(self, client: Client) -> None:
        self._answer, self._arrived = None, []
        client.manual_ack_set(True)
        client.on_connect, client.on_subscribe = self._on_connect, self._on_subscribe
        client.on_message = self._on_message
        place = self._config.host, mqtt.port_of(self._config), mqtt.KEEPALIVE_S
        if self._version != MQTTProtocolVersion.MQTTv5:
            client.connect(*place)
            return
        wishes = Properties(PacketTypes.CONNECT)  # type: ignore[no-untyped-call]
        wishes.SessionExpiryInterval, wishes.ReceiveMaximum = FOR_EVER, 2 * MAX_BATCH
        client.connect(*place, clean_start=False, properties=wishes)

    def _choose_version(self) -> None:
        """An older broker refuses version 5, or just hangs up."""
        is_old = self._answer in (None, mqtt.UNSUPPORTED_VERSION)
        self._version = mqtt.VERSIONS[is_old and self._version == mqtt.VERSIONS[0]]

    def _commit(self, client: Client) -> None:
        arrived, self._arrived = self._arrived, []
        store(self._database, [item for *_, item in arrived if item], self.tally)
        for mid, qos, _ in arrived:
            client.ack(mid, qos)

    def _on_connect(
        self, client: Client, _: object, __: object, code: ReasonCode, ___: object
    ) -> None:
        self._answer = code
        if not code.is_failure:
            client.subscribe(f"{self._config.topic}/+/+", mqtt.AT_LEAST_ONCE)
        elif code in (mqtt.BAD_LOGIN, mqtt.NOT_AUTHORIZED):
            raise OutputError(
                f"{self._address} refuses this client ({code}). Check the username, password and "
                "certificate under outputs.mqtt."
            )

    def _on_subscribe(
        self, _: Client, __: object, ___: int, codes: list[ReasonCode], ____: object
    ) -> None:
        if codes[0] != mqtt.AT_LEAST_ONCE:
            raise OutputError(
                f"{self._address} refuses {self._config.topic}/+/+ at QoS 1 ({codes[0]}). Let this "
                "client read it in the broker's ACL or policy."
            )
        self._fault = None
        log.info("collecting from %s into %s", self._address, self._database.name)

    def _on_message(self, _: Client, __: object, message: MQTTMessage) -> None:
        item: Item | None
        try:
            item = from_broker(message.topic, bytes(message.payload))
        except RejectedError as error:
            item = error.cause
        self._arrived.append((message.mid, message.qos, item))

    def _warn(self, fault: str) -> None:
        if fault != self._fault:
            log.warning("warning: %s Trying again.", fault)
        self._fault = fault
