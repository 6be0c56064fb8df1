"""A bounded queue whose writer never waits, and which never loses the latest state."""

import threading
from collections import deque

from edge_intox.outputs.envelope import Envelope

SIZE = 1000


class MessageQueue:
    def __init__(self) -> None:
        self._messages: deque[Envelope] = deque()
        self._changed = threading.Condition()
        self.closed = threading.Event()

    def put(self, message: Envelope) -> None:
        with self._changed:
            self._messages.append(message)
            if len(self._messages) > SIZE:
                latest = self._latest()
                self._messages.remove(next(m for m in self._messages if m not in latest))
            self._changed.notify()

    def take(self, timeout_s: float | None) -> Envelope | None:
        """Return the oldest message; None after the time-out, or once it is closed and empty."""
        with self._changed:
            self._changed.wait_for(lambda: self._messages or self.closed.is_set(), timeout_s)
            return self._messages.popleft() if self._messages else None

    def put_back(self, message: Envelope, *, keep_history: bool) -> None:
        with self._changed:
            self._messages.appendleft(message)
            if not keep_history:
                latest = self._latest()
                self._messages = deque(m for m in self._messages if m in latest)

    def close(self) -> None:
        with self._changed:
            self.closed.set()
            self._changed.notify()

    def _latest(self) -> list[Envelope]:
        """The newest state, and the newest health."""
        return list({type(m.event): m for m in self._messages if m.is_retained}.values())
