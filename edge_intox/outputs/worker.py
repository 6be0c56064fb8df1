"""Runs one output on its own thread, so that a slow or dead one delays nothing else."""

import dataclasses
import logging
import threading
from collections.abc import Collection
from weakref import WeakKeyDictionary

from edge_intox.clock import uptime_s
from edge_intox.errors import OutputError
from edge_intox.outputs.envelope import Envelope
from edge_intox.outputs.output import Output, RefusedError, UnconfirmedError
from edge_intox.outputs.queue import Keep, MessageQueue, latest

# A message that the receiver may have acted on is tried this often in a row.
ATTEMPTS = 3
# An alarm, a summary, or the present state or health is then tried once after each of these pauses,
# if the output answers at all. The first pause ends early when the output is seen to work.
LATE_RETRIES_S = (60, 600, 3600)
# An alarm that has waited this long is a fault, even before its attempt has failed.
OVERDUE_S = 2.0
# For a send that ended as the output was closed to be counted, and so not be repeated.
SETTLE_S = 0.1
# While only refused messages wait, a new one is noticed this soon.
LOOK_EVERY_S = 0.25

log = logging.getLogger(__name__)


class OutputWorker:
    def __init__(self, name: str, output: Output) -> None:
        self.name, self.output = name, output
        self.queue = MessageQueue()
        self._error: str | None = None
        self._is_stopped = False
        # For each message, the uptimes of its unconfirmed attempts.
        self._attempts: WeakKeyDictionary[Envelope, list[float]] = WeakKeyDictionary()
        self._thread = threading.Thread(target=self._deliver, name=name, daemon=True)

    @property
    def fault(self) -> str | None:
        """All that is wrong, or None. It is never None while an alarm is overdue or missed."""
        output = self.output
        faults = [self._undelivered(), self._error or output.warning()]
        faults += [output.outbox.fault] if output.outbox else []
        return " ".join(filter(None, faults)) or None

    def start(self) -> None:
        if self.output.outbox:
            self.output.outbox.open(self.queue)
        self._thread.start()

    def stop(self, timeout_s: float) -> None:
        """Deliver what is left, for up to `timeout_s`."""
        self.queue.close()
        self._thread.join(timeout_s)
        self._is_stopped = True
        self.output.close()
        self._thread.join(SETTLE_S)
        if self.output.keeps is Keep.RECORDS and (left := self.queue.still_wanted(Keep.RECORDS)):
            # The journal holds no states, so it does not say of what kind.
            log.warning("output %s: stopped with undelivered messages: %d", self.name, len(left))

    def _deliver(self) -> None:
        queue, output = self.queue, self.output
        while (is_waiting := queue.wait(output.heartbeat_s)) or not queue.closed.is_set():
            if self._is_stopped:
                return
            was_closed = queue.closed.is_set()  # so its last messages are already there
            try:
                if not is_waiting:
                    output.heartbeat()
                elif not self._send_next():
                    if was_closed:
                        return
                    queue.closed.wait(LOOK_EVERY_S)
            except (OutputError, OSError) as error:
                self._note(str(error))
                if queue.closed.wait(output.retry_s):
                    return
                queue.thin(output.keeps)
            else:
                self._note(None)
                self._retry_missed()

    def _send_next(self) -> bool:
        """Return False if none can be tried now."""
        self.output.prepare(list(self.queue.waiting()))
        if not (message := self.output.next_of(waiting := list(self.queue.waiting()))):
            return False
        is_superseded = message.is_retained and message not in latest(waiting)
        key = self.output.pseudonym_key
        try:
            self.output.send(
                dataclasses.replace(message, is_superseded=is_superseded, pseudonym_key=key)
            )
        except RefusedError:
            return True
        except UnconfirmedError:
            attempts = self._attempts.setdefault(message, [])
            attempts.append(uptime_s())
            if len(attempts) >= ATTEMPTS:
                self.queue.give_up(message)
            raise
        self.queue.done(message)
        return True

    def _retry_missed(self) -> None:
        for message in self.queue.missed():
            attempts = self._attempts.get(message, [])
            if 0 <= (late := len(attempts) - ATTEMPTS) < len(LATE_RETRIES_S):
                has_recovered = late == 0 and self.output.is_confirmed
                if has_recovered or uptime_s() - attempts[-1] >= LATE_RETRIES_S[late]:
                    self.queue.retry(message)

    def _undelivered(self) -> str | None:
        waiting, missed = self.queue.waiting(), self.queue.missed()
        is_failing = self._error or self.queue.closed.is_set()
        alarms = {message for message in missed if message.is_alarm} | {
            message
            for message in waiting
            if message.is_alarm
            and (is_failing or message in self._attempts or _is_overdue(message))
        }
        if alarms:
            return _not_delivered(alarms, "an alarm", "alarms")
        if summaries := [message for message in missed if message.is_record]:
            return _not_delivered(summaries, "the summary", "summaries")
        if missed:
            return f"the present {missed[0].event.__struct_config__.tag} has not been delivered."
        return None

    def _note(self, error: str | None) -> None:
        if error != self._error:
            self._error = error
            log.warning("output %s: %s", self.name, error or "working again")


def _is_overdue(message: Envelope) -> bool:
    """By its own age: a reload or an outbox puts it in a queue afresh."""
    return message.made_s is None or uptime_s() - message.made_s >= OVERDUE_S


def _not_delivered(messages: Collection[Envelope], one: str, many: str) -> str:
    trip = max(messages, key=lambda each: each.made_s or 0).trip
    if len(messages) == 1:
        return f"{one} of trip {trip} has not been delivered."
    return f"{len(messages)} {many} have not been delivered, the last of trip {trip}."
