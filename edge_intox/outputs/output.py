"""What every output is."""

from abc import ABC, abstractmethod

from edge_intox.outputs.message import Message


class Output(ABC):
    """Has a thread to itself, so it may block. It raises `OutputError` to be tried again."""

    retry_s = 5.0
    beat_s: float | None = None
    # After a failure: is every message still wanted, or only the latest?
    keeps_history = False
    # Scores are personal, so they go only to whoever asks for them at the device.
    takes_windows = False

    @abstractmethod
    def send(self, message: Message) -> None: ...

    def check(self) -> str:
        """Say that it would work, or raise why not, without telling its receiver anything."""
        return "ready"

    def beat(self) -> None:  # noqa: B027 (optional)
        """Show that the daemon lives. Called after each `beat_s` with nothing to send."""

    def is_sounding(self) -> bool:
        return False

    def close(self) -> None:  # noqa: B027 (optional)
        """Also ends a `send` that hangs, where that can be done."""
