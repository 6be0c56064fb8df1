"""Work in other processes and in codecs, and how Ctrl-C ends it."""

import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor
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

    Python's handlers, which run only on the main thread, are put off until the call returns.
    """
    if threading.current_thread() is not threading.main_thread():
        return call()
    arrived: list[int] = []
    handled = [each for each in (signal.SIGINT, signal.SIGTERM) if callable(signal.getsignal(each))]
    before = {each: signal.signal(each, lambda got, _: arrived.append(got)) for each in handled}
    try:
        return call()
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
        for got in arrived:
            signal.raise_signal(got)


def _end_with(parent_pid: int) -> None:
    while os.getppid() == parent_pid:
        time.sleep(PARENT_POLL_S)
    os._exit(1)
