"""Keeps a queue's messages on disk while they wait, so that they outlast a power cut."""

import logging
import os
import threading
from contextlib import suppress
from pathlib import Path

from edge_intox import clock
from edge_intox.clock import uptime_s
from edge_intox.config import Config, state_folder
from edge_intox.errors import OutputError
from edge_intox.outputs.envelope import Envelope, Published
from edge_intox.outputs.outbox_file import OutboxFile, Record
from edge_intox.outputs.queue import MessageQueue
from edge_intox.profile.store import ProfileStore

# A message that is acknowledged within this time never touches the card.
GRACE_S = 2.0
LOOK_EVERY_S = 0.5
# While a backlog drains, or the disk fails, the file is written no more often than this.
REWRITE_EVERY_S = 3.0

log = logging.getLogger(__name__)


class Outbox:
    """Has a thread of its own, since the output's may hang in a send for a minute."""

    def __init__(self, folder: Path, profiles: str, *, takes_new: bool = True) -> None:
        """Without `takes_new`, it only gives up what it holds."""
        self._file, self._profiles, self._takes_new = OutboxFile(folder), profiles, takes_new
        self._queue = MessageQueue()
        self._stored: set[Envelope] = set()
        self._found: set[tuple[str, int]] = set()  # the trip and sequence of each that was read
        self._is_loaded = self._is_stale = self._awaits_clock = False
        self._written_s = -REWRITE_EVERY_S
        self._damage: str | None = None
        self._error: str | None = None
        self._lock, self._closed = threading.Lock(), threading.Event()

    @property
    def fault(self) -> str | None:
        return " ".join(filter(None, [self._damage, self._error])) or None

    def open(self, queue: MessageQueue) -> None:
        """Put what is stored into `queue`, and from now on follow it."""
        self._queue = queue
        if self._file.exists():
            with self._lock:
                self._update(store_new=False)
        threading.Thread(target=self._follow, name="outbox", daemon=True).start()

    def has_found(self, message: Envelope) -> bool:
        """Whether this message of an earlier boot was in the file, and so has been queued."""
        return message.made_s is None and message.id in self._found

    def sync(self) -> None:
        """Take from the disk, now, whatever has left the queue."""
        with self._lock:
            if self._stored and not self._closed.is_set():
                self._update(store_new=False)

    def close(self) -> None:
        with self._lock:
            if not self._closed.is_set() and (self._stored or self._queue.waiting()):
                self._update(store_new=self._takes_new)
            self._closed.set()
            self._file.release()

    def _follow(self) -> None:
        while not self._closed.wait(LOOK_EVERY_S):
            with self._lock:
                if not self._closed.is_set() and self._is_due():
                    self._update(store_new=self._takes_new)
            if not self._stored and not self._error:
                self._queue.wait(None)

    def _is_due(self) -> bool:
        waiting, now_s = self._queue.waiting(), uptime_s()
        is_rested = now_s - self._written_s >= REWRITE_EVERY_S
        if self._error:
            return is_rested
        if self._stored - waiting.keys() and (is_rested or not waiting):
            return True
        if self._awaits_clock and clock.is_set():
            return True
        # A loss of audio is not worth a write of its own.
        return self._takes_new and any(
            (message.is_retained or message.is_record)
            and message not in self._stored
            and now_s - since_s >= GRACE_S
            for message, since_s in waiting.items()
        )

    def _update(self, *, store_new: bool) -> None:
        self._written_s = uptime_s()
        try:
            if not self._is_loaded and (self._file.exists() or (store_new and self._wanted())):
                self._load()
            if self._is_loaded:
                self._write(store_new=store_new)
        except OSError as error:
            why = "another daemon uses it" if isinstance(error, BlockingIOError) else error.strerror
            fault = (
                f'cannot keep messages in "{self._file.path}": {why}. Until that is mended, a '
                "power cut would lose those that wait. Check daemon.state_folder."
            )
            if fault != self._error:
                log.warning("%s", fault)
            self._error = fault
        else:
            self._error = None

    def _load(self) -> None:
        self._file.claim()
        try:
            records, self._is_stale = self._file.read()
        except OSError:
            self._file.release()
            raise
        if self._is_stale:
            self._damage = f'"{self._file.path}" was damaged, so messages may have been lost.'
            log.warning("%s", self._damage)
        boot = clock.boot()
        self._found = {(r.trip, r.sequence) for r in records}
        self._queue.merge(record.envelope() for record in records)
        self._stored = {m for m in self._wanted() if m.id in self._found}
        self._is_stale |= len(self._stored) < len(records)  # the queue was full
        self._awaits_clock = any(not r.utc and r.boot == boot for r in records)
        self._is_loaded = True

    def _write(self, *, store_new: bool) -> None:
        wanted = self._wanted()
        kept = [message for message in wanted if message in self._stored]
        has_lost = self._is_stale or len(kept) < len(self._stored)
        if not self._takes_new:
            wanted = kept
        if has_lost:
            try:
                self._store(wanted)  # which has the redacted form of a message that was stored
            except OSError:
                self._store(kept, shrink=True)
                raise
        elif (store_new and wanted != kept) or (self._awaits_clock and clock.is_set()):
            self._store(wanted)

    def _store(self, messages: list[Envelope], *, shrink: bool = False) -> None:
        records = [Record.of(m, self._profiles) for m in messages if isinstance(m.event, Published)]
        (self._file.shrink if shrink else self._file.write)(records)
        self._stored, self._is_stale = set(messages), False
        self._awaits_clock = any(not r.utc and r.made_s is not None for r in records)

    def _wanted(self) -> list[Envelope]:
        return list(self._queue.waiting())


def configured_outbox(config: Config) -> Outbox | None:
    if not (mqtt := config.outputs.mqtt):
        return None
    return Outbox(outbox_folder(config), profiles_of(config), takes_new=mqtt.keep_on_disk)


def erase_stored(config: Config, name: str) -> bool:
    """Erase a driver from each outbox that no daemon has open. Return whether any named them.

    Somebody of the same name in another folder of profiles is another person.
    """
    own, profiles, was_there = outbox_folder(config), profiles_of(config), False
    for folder in sorted(own.parent.glob("*/")):
        if not (file := OutboxFile(folder)).exists():
            continue
        try:
            with suppress(BlockingIOError):
                file.claim()
                was_there |= _erase(file, name, None if folder == own else profiles)
        except OSError as error:
            raise OutputError(
                f'cannot erase the undelivered messages of {name} from "{file.path}": '
                f"{error.strerror}. Delete that file."
            ) from error
        finally:
            file.release()
    return was_there


def _erase(file: OutboxFile, name: str, profiles: str | None) -> bool:
    records, is_damaged = file.read()
    left = []
    for record in records:
        if kept := record.without(name) if profiles in (None, record.profiles) else record:
            left.append(kept)
    if is_damaged or left != records:  # a damaged line may hold the name too
        file.shrink(left)
    return left != records


def outbox_folder(config: Config) -> Path:
    return state_folder(config) / "outbox" / (config.daemon.outbox or "default")


def profiles_of(config: Config) -> str:
    return ascii(os.path.realpath(ProfileStore(config.profiles).folder))  # JSON takes no raw bytes
