"""`replay --realtime`: the configured outputs hear of a recording as they would from the daemon."""

import itertools
from collections.abc import Iterator
from contextlib import contextmanager

from msgspec.structs import replace

from edge_intox import reasons
from edge_intox.config import Config
from edge_intox.errors import OutputError
from edge_intox.events import Event, Health, NotListening, State, StateChanged, Summary
from edge_intox.model.folder import Model
from edge_intox.outputs.board import vehicle_name
from edge_intox.outputs.disclosure import shared
from edge_intox.outputs.envelope import Envelope, Published, Versions
from edge_intox.outputs.publisher import Publisher, configured_outputs
from edge_intox.trip_ids import BENCH_PREFIX, new_trip


class ReplayPublisher:
    def __init__(self, config: Config, model: Model) -> None:
        self._vehicle, self._basis = vehicle_name(config), model.basis
        self._versions, self._privacy = Versions.of(model, config), config.privacy
        self._publisher = Publisher()
        outputs = configured_outputs(config, self._vehicle)
        for output in outputs.values():
            output.outbox = None  # what is stored there is the daemon's
        self.workers = [self._publisher.add(name, output) for name, output in outputs.items()]
        self._sequence = itertools.count(1)
        self._trip = ""
        self._state: StateChanged | None = None
        self._t = 0.0

    def publish(self, event: Event) -> None:
        if not isinstance(event, Published):
            return
        if isinstance(event, Summary):
            self._publish(shared(event, self._privacy))
            return
        self._t = event.t
        if isinstance(event, StateChanged):
            self._state = event
            if event.begins_trip:
                self._trip = BENCH_PREFIX + new_trip()
            if event.previous is None:
                self._publish(Health(0.0, "ok", "a recording is being replayed"))
        self._publish(event)

    def close(self) -> None:
        """Leave no alarm standing on a broker or a line."""
        if last := self._state:
            why = (NotListening("no_audio"),)
            ending = replace(last, t=self._t, state=State.UNKNOWN, previous=last.state)
            self._publish(replace(ending, reasons=reasons.phrases(why), reason_codes=why))
            self._publish(Health(self._t, "stopped", "the replay has ended"))
        self._publisher.retire(self.workers)

    def _publish(self, event: Event) -> None:
        stamp = self._vehicle, self._trip, next(self._sequence), self._basis
        self._publisher.publish(Envelope(event, *stamp, versions=self._versions))


@contextmanager
def publishing(config: Config, model: Model) -> Iterator[ReplayPublisher]:
    publisher = ReplayPublisher(config, model)
    try:
        yield publisher
    finally:
        publisher.close()
    for worker in publisher.workers:
        if worker.fault:
            raise OutputError(f"output {worker.name}: {worker.fault}")
