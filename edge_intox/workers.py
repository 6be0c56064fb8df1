"""Work in other processes and threads, and how Ctrl-C ends it."""

import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, ThreadPoolExecutor
from contextlib import contextmanager

from edge_intox.errors import EdgeIntoxError

PARENT_POLL_S = 0.2


def prepare_worker(parent_pid: int) -> None:
    """Make a worker end with its parent, and at Ctrl-C without a traceback."""
    if signal.getsignal(signal.SIGINT) != signal.SIG_IGN:  # as it is in a shell's background
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    threading.Thread(target=_end_with, args=[parent_pid], daemon=True).start()


@contextmanager
def explaining_a_killed_worker() -> Iterator[None]:
    try:
        yield
    except BrokenExecutor as error:
        raise EdgeIntoxError(
            "a worker process was killed, most likely for lack of memory. Free some, or use fewer "
            "cores."
        ) from error


def away_from_signals[Result](call: Callable[[], Result]) -> Result:
    """For libsndfile on a file object: its callbacks would swallow Ctrl-C, or fail on it.

    Signal handlers run only on the main thread, so this calls it on another.
    """
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(call).result()


def _end_with(parent_pid: int) -> None:
    while os.getppid() == parent_pid:
        time.sleep(PARENT_POLL_S)
    os._exit(1)
