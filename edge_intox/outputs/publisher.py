"""Hands each message to every output."""

import threading
import time
from collections.abc import Iterable, Sequence
from itertools import chain

import msgspec

from edge_intox.config import ChimeConfig, CommandConfig, Config, GpioConfig, MqttConfig
from edge_intox.errors import extra
from edge_intox.outputs.envelope import Envelope, Published
from edge_intox.outputs.outbox import configured_outbox
from edge_intox.outputs.output import Output
from edge_intox.outputs.pseudonyms import pseudonym_key
from edge_intox.outputs.queue import Keep
from edge_intox.outputs.worker import OutputWorker

FLUSH_TIMEOUT_S = 3.0


def configured_outputs(config: Config, vehicle: str) -> dict[str, Output]:
    """None of them does anything before it is added to a `Publisher`."""
    sections = msgspec.structs.asdict(config.outputs)
    outputs = {name: _output(section, vehicle) for name, section in sections.items() if section}
    if "mqtt" in outputs:
        outputs["mqtt"].outbox = configured_outbox(config)
    key = pseudonym_key(config.privacy)
    for output in outputs.values():
        output.pseudonym_key = key
    return outputs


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
    """No method but `retire` ever waits for an output, and only `add` and `sync` for the disk."""

    def __init__(self) -> None:
        self.workers: list[OutputWorker] = []
        self.latest: dict[type, Envelope] = {}
        self._undelivered: dict[str, list[Envelope]] = {}  # by the name of a retired output
        self._lock = threading.Lock()

    def publish(self, message: Envelope, *, only_at_the_device: bool = False) -> None:
        is_published = isinstance(message.event, Published) and not only_at_the_device
        with self._lock:
            if message.is_retained:
                self.latest[type(message.event)] = message
            for worker in self.workers:
                output = worker.output
                # A summary that the daemon repeats at its start may be in the outbox too.
                is_queued = output.outbox and output.outbox.has_found(message)
                if (output.takes_windows or is_published) and not is_queued:
                    worker.queue.put(message)

    def is_undelivered(self, record: Envelope) -> bool:
        """Whether an output still has this alarm or summary to deliver."""
        with self._lock:
            queued = (each.queue.still_wanted(each.output.keeps) for each in self.workers)
            return any(m.id == record.id for m in chain(*self._undelivered.values(), *queued))

    def add(self, name: str, output: Output) -> OutputWorker:
        """A new output first hears what the last of its name did not, and how things stand."""
        worker = OutputWorker(name, output)
        with self._lock:
            worker.queue.merge([*self._undelivered.pop(name, []), *self.latest.values()])
            self.workers = [*self.workers, worker]
        worker.start()
        return worker

    def retire(self, workers: Sequence[OutputWorker]) -> None:
        deadline = time.monotonic() + FLUSH_TIMEOUT_S
        # Quick outputs go on with their last messages while a slow one is waited for.
        for worker in workers:
            worker.stop(max(deadline - time.monotonic(), 0))
        # Until now they took messages, so that none falls between an output and its successor.
        with self._lock:
            self.workers = [each for each in self.workers if each not in workers]
            for worker in workers:
                self._undelivered[worker.name] = worker.queue.still_wanted(worker.output.keeps)
        for worker in workers:
            if outbox := worker.output.outbox:
                outbox.close()

    def mentions(self, driver: str) -> bool:
        """Whether `forget` would erase anything."""
        with self._lock:
            queued = (each.queue.still_wanted(Keep.ALL) for each in self.workers)
            messages = chain(self.latest.values(), *self._undelivered.values(), *queued)
            return any(message.without(driver) is not message for message in messages)

    def forget(self, driver: str) -> None:
        """Erase a driver from every message in memory. `sync` then takes that to the disk."""
        with self._lock:
            self.latest = {type(m.event): m for m in _without(self.latest.values(), driver)}
            self._undelivered = {k: _without(v, driver) for k, v in self._undelivered.items()}
            for worker in self.workers:
                worker.queue.forget(driver)
                worker.output.forget(driver)

    def sync(self) -> None:
        for worker in self.workers:
            if outbox := worker.output.outbox:
                outbox.sync()

    def is_sounding(self) -> bool:
        return any(worker.output.is_sounding() for worker in self.workers)


def _without(messages: Iterable[Envelope], driver: str) -> list[Envelope]:
    return [left for message in messages if (left := message.without(driver))]
