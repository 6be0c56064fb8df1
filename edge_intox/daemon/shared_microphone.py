"""Lends the daemon's audio to one enrollment or check at a time. It never leaves the daemon."""

import queue
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from edge_intox.audio import Block, Gap, duration_s
from edge_intox.audio.loudspeaker import Loudspeaker
from edge_intox.daemon.recovery import Closed
from edge_intox.errors import DaemonError, MicrophoneError


class SharedMicrophone:
    def __init__(self) -> None:
        self.is_enrolling = False
        self.speaker: Loudspeaker | None = None  # the last borrower's: its echo outlasts them
        self._blocks: queue.SimpleQueue[Block] | None = None
        self._lock = threading.Lock()

    def is_sounding(self) -> bool:
        return bool(self.speaker and self.speaker.is_sounding())

    def put(self, block: Block, *, is_own_sound: bool = False) -> None:
        if blocks := self._blocks:
            is_muted = is_own_sound and not isinstance(block, Gap)
            blocks.put(Gap(duration_s(block)) if is_muted else block)

    @contextmanager
    def lent(self, *, to_enroll: bool) -> Iterator[Iterator[Block]]:
        """Reading raises `MicrophoneError` once the microphone is closed or has failed."""
        if not self._lock.acquire(blocking=False):
            raise DaemonError("somebody else is enrolling or being checked. Wait for them.")
        try:
            self._blocks, self.is_enrolling = queue.SimpleQueue(), to_enroll
            yield _while_open(self._blocks)
        finally:
            self._blocks, self.is_enrolling = None, False
            self._lock.release()


def _while_open(blocks: queue.SimpleQueue[Block]) -> Iterator[Block]:
    while True:
        if isinstance(block := blocks.get(), Closed) and block.cause:
            raise MicrophoneError(block.cause)
        yield block
