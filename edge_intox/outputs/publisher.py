"""Hands each message to every output."""

import threading
import time
from collections.abc import Sequence

import msgspec

from edge_intox.config import ChimeConfig, CommandConfig, Config, GpioConfig, MqttConfig
from edge_intox.errors import extra
from edge_intox.outputs.envelope import Envelope, Published
from edge_intox.outputs.output import Output
from edge_intox.outputs.worker import OutputWorker

FLUSH_TIMEOUT_S = 3.0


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
        self.workers: list[OutputWorker] = []
        self.latest: dict[type, Envelope] = {}
        self._lock = threading.Lock()

    def publish(self, message: Envelope) -> None:
        with self._lock:
            if message.is_retained:
                self.latest[type(message.event)] = message
            for worker in self.workers:
                if worker.output.takes_windows or isinstance(message.event, Published):
                    worker.queue.put(message)

    def add(self, name: str, output: Output) -> OutputWorker:
        """A new output first hears how things stand."""
        worker = OutputWorker(name, output)
        with self._lock:
            for message in sorted(self.latest.values(), key=lambda each: each.sequence):
                worker.queue.put(message)
            self.workers = [*self.workers, worker]
        return worker

    def retire(self, workers: Sequence[OutputWorker]) -> None:
        with self._lock:
            self.workers = [each for each in self.workers if each not in workers]
        deadline = time.monotonic() + FLUSH_TIMEOUT_S
        # Quick outputs go on with their last messages while a slow one is waited for.
        for worker in workers:
            worker.stop(max(deadline - time.monotonic(), 0))

    def is_sounding(self) -> bool:
        return any(worker.output.is_sounding() for worker in self.workers)
