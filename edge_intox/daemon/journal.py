"""Keeps the log small over months, and out of the way of the audio."""

import faulthandler
import logging
import os
import queue
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from logging.handlers import QueueHandler, QueueListener

# A loose plug can fail every few seconds for weeks. After a burst, the log gets 144 lines a day.
BURST_LINES = 40
SECONDS_PER_LINE = 600


class RateLimit(logging.Filter):
    """A token bucket."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock, self._counted_at = clock, clock()
        self._tokens = float(BURST_LINES)
        self._left_out = 0

    def filter(self, record: logging.LogRecord) -> bool:
        before, self._counted_at = self._counted_at, self._clock()
        earned = (self._counted_at - before) / SECONDS_PER_LINE
        self._tokens = min(self._tokens + earned, BURST_LINES)
        if self._tokens < 1:
            self._left_out += 1
            return False
        self._tokens -= 1
        if self._left_out:
            record.msg, self._left_out = f"({self._left_out} lines left out) {record.msg}", 0
        return True


@contextmanager
def small_log() -> Iterator[None]:
    """For the rest of the process. A thread of its own writes the log, in case nobody reads it."""
    # ALSA and PortAudio print several lines at every try of a busy or missing device.
    sys.stderr = os.fdopen(os.dup(2), "w", buffering=1, errors="backslashreplace")
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    faulthandler.enable()  # so that a watchdog's SIGABRT shows where the hang was

    lines: queue.SimpleQueue[logging.LogRecord] = queue.SimpleQueue()
    handler, writer = QueueHandler(lines), QueueListener(lines, logging.StreamHandler())
    handler.addFilter(RateLimit())
    logging.getLogger("edge_intox").handlers = [handler]
    writer.start()
    try:
        yield
    finally:
        writer.stop()
