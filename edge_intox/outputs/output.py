"""What every output is."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from edge_intox.errors import OutputError
from edge_intox.outputs.envelope import Envelope
from edge_intox.outputs.outbox import Outbox
from edge_intox.outputs.queue import Keep


class UnconfirmedError(OutputError):
    """The receiver may have acted before it failed, such as by sending a text. Repeats are few."""


class RefusedError(OutputError):
    """The receiver works, but will not take this message now. It stays in the queue."""


class Output(ABC):
    """Has a thread to itself, so it may block. It raises `OutputError` to be tried again."""

    retry_s = 5.0
    heartbeat_s: float | None = None
    keeps = Keep.LATEST
    outbox: Outbox | None = None
    pseudonym_key: bytes | None = None
    # False if the last call returned with no sign that the receiver works.
    is_confirmed = True
    # Scores are personal, so they go only to whoever asks for them at the device.
    takes_windows = False

    @abstractmethod
    def send(self, message: Envelope) -> None: ...

    def prepare(self, waiting: Sequence[Envelope]) -> None:  # noqa: B027 (optional)
        """Wait here for a connection: until `send`, a message can still be erased."""

    def next_of(self, waiting: Sequence[Envelope]) -> Envelope | None:
        """Which to send now. An output that raises `RefusedError` passes over some for a while."""
        return next(iter(waiting), None)

    def retry_refused(self) -> None:  # noqa: B027 (optional)
        """The receiver may have been mended, so pass over nothing. Called from any thread."""

    def make_way_for(self, successor: Output | None) -> None:  # noqa: B027 (optional)
        """A reload is about to close it. Called from any thread."""

    def forget(self, driver: str) -> None:  # noqa: B027 (optional)
        """Erase them from whatever it would send again. Called from any thread."""

    def probe(self) -> str:
        """For `doctor`: describe the working output, or raise why it fails. It sends no event."""
        return "ready"

    def heartbeat(self) -> None:  # noqa: B027 (optional)
        """Show that the daemon lives. Called after each `heartbeat_s` with nothing to send."""

    def warning(self) -> str | None:
        """What is wrong although no call has failed."""
        return None

    def is_sounding(self) -> bool:
        return False

    def close(self) -> None:  # noqa: B027 (optional)
        """Also ends a `send` that hangs, where that can be done."""
