"""The hand-over from the capture thread to the thread that does the work."""

import threading

import numpy as np

from edge_intox.audio import Samples


class RingBuffer:
    """A fixed store of frames for one writer and one reader.

    The writer never waits for the reader. When the ring is full it drops the oldest frames, and
    the next read says how many.
    """

    def __init__(self, frames: int, channels: int) -> None:
        self._store = np.zeros((frames, channels), np.float32)
        # Counts from the last read, and each read starts the ring over. So until the reader
        # stalls, most of the store is never touched, and takes no memory.
        self._unread = 0
        self._arrived = threading.Condition()

    def write(self, block: Samples) -> None:
        size = len(self._store)
        kept = block[-size:]
        with self._arrived:
            self._unread += len(block)
            start = (self._unread - len(kept)) % size
            first, rest = kept[: size - start], kept[size - start :]
            self._store[start : start + len(first)] = first
            self._store[: len(rest)] = rest
            self._arrived.notify()

    def read(self, timeout_s: float) -> tuple[int, Samples]:
        """Return how many frames were lost, and all that came after them. Empty on a time-out."""
        size = len(self._store)
        with self._arrived:
            self._arrived.wait_for(lambda: self._unread, timeout_s)
            unread, self._unread = self._unread, 0
            count = min(unread, size)
            start = (unread - count) % size
            first = self._store[start : start + count]
            return unread - count, np.concatenate([first, self._store[: count - len(first)]])
