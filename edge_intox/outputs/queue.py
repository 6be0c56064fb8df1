"""What an output has yet to deliver. It is bounded, and its writer never waits."""

import math
import threading
from collections.abc import Iterable
from enum import Enum, auto

from edge_intox.clock import uptime_s
from edge_intox.events import StateChanged
from edge_intox.outputs.envelope import Envelope

SIZE = 1000


class Keep(Enum):
    """Which messages are still wanted after a failure."""

    LATEST = auto()  # the latest state and health: a late chime could accuse the next driver
    RECORDS = auto()  # and every alarm and summary
    ALL = auto()


class MessageQueue:
    """A message stays until it is `done`, so that one on its way can be stored or erased."""

    def __init__(self) -> None:
        self._waiting: dict[Envelope, float] = {}  # in order, each with the uptime when it came
        self._missed: list[Envelope] = []
        self._latest: list[Envelope] = []  # the newest state and health that were put
        self._changed = threading.Condition()
        self.closed = threading.Event()

    def put(self, message: Envelope) -> None:
        with self._changed:
            self._waiting[message] = uptime_s()
            if message.is_retained:
                self._latest = latest([*self._latest, message])
                self._missed = list(filter(self._is_missed, self._missed))
            if len(self._waiting) > SIZE:
                spared = latest(self._waiting)
                self.give_up(min((m for m in self._waiting if m not in spared), key=_worth))
            self._changed.notify_all()

    def merge(self, messages: Iterable[Envelope]) -> None:
        """Put in older messages, each once and in the order in which they were made."""
        with self._changed:
            unique = {(m.id, m.made_s): m for m in [*messages, *self._waiting]}
            self._waiting = {}
            for message in sorted(unique.values(), key=_made_s):
                self.put(message)

    def wait(self, timeout_s: float | None) -> bool:
        """Return whether a message waits: False after the time-out, or if closed and empty."""
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or self.closed.is_set(), timeout_s)
            return bool(self._waiting)

    def waiting(self) -> dict[Envelope, float]:
        """The messages, oldest first, each with the uptime when it came."""
        with self._changed:
            return self._waiting.copy()

    def missed(self) -> list[Envelope]:
        """Of those that were given up: alarms, summaries, and the present state and health."""
        with self._changed:
            return self._missed.copy()

    def done(self, message: Envelope) -> None:
        with self._changed:
            self._waiting.pop(message, None)

    def give_up(self, message: Envelope) -> None:
        with self._changed:
            was_waiting = self._waiting.pop(message, None) is not None
            if was_waiting and self._is_missed(message):
                self._missed = [*self._missed, message][-SIZE:]

    def retry(self, missed: Envelope) -> None:
        """Queue it again. The present state follows an alarm, so that a receiver ends on that."""
        with self._changed:
            if missed in self._missed:
                self._missed.remove(missed)
                self._waiting[missed] = uptime_s()
                state = next((m for m in self._latest if isinstance(m.event, StateChanged)), None)
                if missed.is_alarm and state and not state.is_alarm:
                    self._missed = [each for each in self._missed if each is not state]
                    self._waiting.pop(state, None)
                    self._waiting[state] = uptime_s()

    def thin(self, keep: Keep) -> None:
        """After a failure, give up what is no longer wanted."""
        with self._changed:
            if keep is not Keep.ALL:
                spared = latest(self._waiting)
                for message in list(self._waiting):
                    if message not in spared and not (message.is_record and keep is Keep.RECORDS):
                        # An output that keeps only the latest has no use for a summary.
                        (self.give_up if message.is_alarm else self.done)(message)

    def still_wanted(self, keep: Keep) -> list[Envelope]:
        """What an output's successor should get, besides how things stand."""
        with self._changed:
            messages = [] if keep is Keep.LATEST else [*self._missed, *self._waiting]
            return [each for each in messages if each.is_record or keep is Keep.ALL]

    def forget(self, driver: str) -> None:
        with self._changed:
            held = [*self._waiting, *self._missed, *self._latest]
            left = {message: message.without(driver) for message in held}
            self._waiting = {new: at_s for m, at_s in self._waiting.items() if (new := left[m])}
            self._missed = [new for m in self._missed if (new := left[m])]
            self._latest = [new for m in self._latest if (new := left[m])]

    def close(self) -> None:
        with self._changed:
            self.closed.set()
            self._changed.notify_all()

    def _is_missed(self, given_up: Envelope) -> bool:
        return given_up.is_record or given_up in self._latest


def latest(messages: Iterable[Envelope]) -> list[Envelope]:
    """The newest state, and the newest health."""
    return list({type(m.event): m for m in messages if m.is_retained}.values())


def _worth(message: Envelope) -> int:
    """A full queue drops windows and losses of audio first, then health, states and summaries."""
    if message.is_record:
        return 3 + message.is_alarm
    return message.is_retained + isinstance(message.event, StateChanged)


def _made_s(message: Envelope) -> float:
    return -math.inf if message.made_s is None else message.made_s
