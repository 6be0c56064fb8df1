"""`replay --realtime`: the configured outputs hear of a recording as they would from the daemon."""

import itertools
from collections.abc import Iterator
from contextlib import contextmanager

from msgspec.structs import replace

from edge_intox.config import Config
from edge_intox.decision.reasons import OUTAGES
from edge_intox.errors import OutputError
from edge_intox.events import Basis, Event, Health, State, StateChanged
from edge_intox.outputs.board import vehicle_name
from edge_intox.outputs.message import Message, new_trip
from edge_intox.outputs.publisher import Publisher, configured_outputs


class Bench:
    def __init__(self, config: Config, basis: Basis) -> None:
        self._vehicle, self._basis = vehicle_name(config), basis
        self._publisher = Publisher()
        outputs = configured_outputs(config, self._vehicle)
        self.couriers = [self._publisher.add(name, output) for name, output in outputs.items()]
        self._sequence = itertools.count(1)
        self._trip = ""
        self._state: StateChanged | None = None
        self._t = 0.0

    def tell(self, event: Event) -> None:
        if not isinstance(event, StateChanged | Health):
            return
        self._t = event.t
        if isinstance(event, StateChanged):
            self._state = event
            if event.previous is None:
                self._trip = f"replay-{new_trip()}"  # so that no receiver takes it for a real one
                self._publish(Health(0.0, "ok", "a recording is being replayed"))
        self._publish(event)

    def close(self) -> None:
        """Leave no alarm standing on a broker or a line."""
        if last := self._state:
            ending = {"t": self._t, "previous": last.state, "reasons": (OUTAGES["no_audio"],)}
            self._publish(replace(last, state=State.UNKNOWN, **ending))
            self._publish(Health(self._t, "stopped", "the replay has ended"))
        self._publisher.retire(self.couriers)

    def _publish(self, event: Event) -> None:
        stamp = self._vehicle, self._trip, next(self._sequence), self._basis
        self._publisher.publish(Message(event, *stamp))


@contextmanager
def on_the_bench(config: Config, basis: Basis) -> Iterator[Bench]:
    bench = Bench(config, basis)
    try:
        yield bench
    finally:
        bench.close()
    for courier in bench.couriers:
        if courier.fault:
            raise OutputError(f"output {courier.name}: {courier.fault}")
