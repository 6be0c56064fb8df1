"""Every event as a line of JSON: for `daemon --json`, and for whoever follows the socket."""

from collections.abc import Callable

from edge_intox.events import to_json
from edge_intox.outputs.envelope import Envelope
from edge_intox.outputs.output import Output


class Stream(Output):
    takes_windows = True

    def __init__(self, write: Callable[[bytes], object]) -> None:
        self._write = write

    def send(self, message: Envelope) -> None:
        self._write(to_json(message.event).encode() + b"\n")
