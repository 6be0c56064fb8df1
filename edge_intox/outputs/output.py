"""What every output is."""

from abc import ABC, abstractmethod

from edge_intox.outputs.envelope import Envelope


class Output(ABC):
    """Has a thread to itself, so it may block. It raises `OutputError` to be tried again."""

    retry_s = 5.0
    heartbeat_s: float | None = None
    # After a failure: is every message still wanted, or only the latest?
    keeps_history = False
    # Scores are personal, so they go only to whoever asks for them at the device.
    takes_windows = False

    @abstractmethod
    def send(self, message: Envelope) -> None: ...

    def probe(self) -> str:
        """For `doctor`: describe the working output, or raise why it fails. It sends no event."""
        return "ready"

    def heartbeat(self) -> None:  # noqa: B027 (optional)
        """Show that the daemon lives. Called after each `heartbeat_s` with nothing to send."""

    def is_sounding(self) -> bool:
        return False

    def close(self) -> None:  # noqa: B027 (optional)
        """Also ends a `send` that hangs, where that can be done."""
