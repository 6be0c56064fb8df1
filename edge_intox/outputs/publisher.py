"""Hands each message to every output."""

import threading
import time
from collections.abc import Sequence

import msgspec

from edge_intox.config import ChimeConfig, CommandConfig, Config, GpioConfig, MqttConfig
from edge_intox.errors import extra
from edge_intox.events import Health, StateChanged
from edge_intox.outputs.courier import Courier
from edge_intox.outputs.message import Message
from edge_intox.outputs.output import Output

PATIENCE_S = 3.0


def configured_outputs(config: Config, vehicle: str) -> dict[str, Output]:
    """None of them does anything before its first message."""
    sections = msgspec.structs.asdict(config.outputs)
    return {name: _output(section, vehicle) for name, section in sections.items() if section}


def _output(section: ChimeConfig | CommandConfig | MqttConfig | GpioConfig, vehicle: str) -> Output:
    """Each is imported only if it is used: TLS alone takes megabytes."""
    match section:
        case ChimeConfig():
            from edge_intox.outputs.chime import Chime

            return Chime(section)
        case CommandConfig():
            from edge_intox.outputs.command import Command

            return Command(section)
        case MqttConfig():
            with extra("mqtt", "outputs.mqtt"):
                from edge_intox.outputs.mqtt import Mqtt
            return Mqtt(section, vehicle)
        case GpioConfig():
            with extra("gpio", "outputs.gpio"):
                from edge_intox.outputs.gpio import Gpio
            return Gpio(section)


class Publisher:
    """No method but `retire` ever waits for an output."""

    def __init__(self) -> None:
        self.couriers: list[Courier] = []
        self.latest: dict[type, Message] = {}
        self._lock = threading.Lock()

    def publish(self, message: Message) -> None:
        with self._lock:
            if message.lasts:
                self.latest[type(message.event)] = message
            for courier in self.couriers:
                if courier.output.takes_windows or isinstance(message.event, StateChanged | Health):
                    courier.mailbox.put(message)

    def add(self, name: str, output: Output) -> Courier:
        """A new output first hears how things stand."""
        courier = Courier(name, output)
        with self._lock:
            for message in sorted(self.latest.values(), key=lambda each: each.sequence):
                courier.mailbox.put(message)
            self.couriers = [*self.couriers, courier]
        return courier

    def retire(self, couriers: Sequence[Courier]) -> None:
        with self._lock:
            self.couriers = [each for each in self.couriers if each not in couriers]
        deadline = time.monotonic() + PATIENCE_S
        # Quick outputs go on with their last messages while a slow one is waited for.
        for courier in couriers:
            courier.stop(max(deadline - time.monotonic(), 0))

    def is_sounding(self) -> bool:
        return any(courier.output.is_sounding() for courier in self.couriers)
