"""The topics on which the broker has refused a message, and when each is tried again."""

import logging
import threading
from collections.abc import Container
from typing import NamedTuple

from edge_intox.clock import uptime_s

FIRST_RETRY_S = 2.0

log = logging.getLogger(__name__)


class _Refusal(NamedTuple):
    why: str
    pause_s: float
    until_s: float  # an uptime


class Refusals:
    """A topic is known by its leaf. Any thread may call it."""

    def __init__(self) -> None:
        self._by_leaf: dict[str, _Refusal] = {}
        self._changed = threading.Condition()

    def why(self) -> str | None:
        """The state's reason comes first, since that topic carries the alarms."""
        with self._changed:
            first = self._by_leaf.get("state") or next(iter(self._by_leaf.values()), None)
            return first.why if first else None

    def paused(self) -> set[str]:
        with self._changed:
            return {leaf for leaf, each in self._by_leaf.items() if uptime_s() < each.until_s}

    def add(self, leaf: str, why: str, max_pause_s: float) -> None:
        with self._changed:
            last = self._by_leaf.get(leaf)
            pause_s = min(2 * last.pause_s if last else FIRST_RETRY_S, max_pause_s)
            self._by_leaf[leaf] = _Refusal(why, pause_s, uptime_s() + pause_s)
            self._changed.notify_all()
        if not last:
            log.warning("output mqtt: %s", why)

    def remove(self, leaf: str) -> None:
        with self._changed:
            self._by_leaf.pop(leaf, None)
            self._changed.notify_all()

    def keep_only(self, leaves: Container[str]) -> None:
        with self._changed:
            self._by_leaf = {leaf: each for leaf, each in self._by_leaf.items() if leaf in leaves}
            self._changed.notify_all()

    def end_pauses(self) -> None:
        with self._changed:
            self._by_leaf = {k: each._replace(until_s=0) for k, each in self._by_leaf.items()}

    def renewed(self, timeout_s: float) -> str | None:
        """Have each topic tried again now, and return why if one is still refused."""
        with self._changed:
            self.end_pauses()
            self._changed.wait_for(lambda: self.paused() or not self._by_leaf, timeout_s)
            return next((self._by_leaf[leaf].why for leaf in self.paused()), None)
