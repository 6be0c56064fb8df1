"""Work shared among processes."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from typing import Any, TypeVar

from edge_intox.errors import EdgeIntoxError

Job = TypeVar("Job")
Result = TypeVar("Result")

# Short jobs are handed over in batches, but never so few that one worker idles at the end.
BATCHES_PER_PROCESS = 50

_work: Callable[[Any], Any]  # in a worker


def in_parallel(
    work: Callable[[Job], Result],
    jobs: Sequence[Job],
    processes: int,
    start: str,
) -> Generator[Result]:
    """Yield the results in the order of the jobs. No worker outlives this process."""
    processes = max(min(processes, len(jobs)), 1)
    pool = ProcessPoolExecutor(processes, multiprocessing.get_context(start), _take_up, (work,))
    try:
        yield from pool.map(
            _do, jobs, chunksize=len(jobs) // (processes * BATCHES_PER_PROCESS) or 1
        )
    except BrokenExecutor as error:
        raise EdgeIntoxError(
            "a worker process was killed, most likely for lack of memory. Free some, or use fewer "
            "cores."
        ) from error
    finally:
        pool.shutdown(cancel_futures=True)


def _take_up(work: Callable[[Any], Any]) -> None:
    global _work
    _work = work
    if signal.getsignal(signal.SIGINT) != signal.SIG_IGN:  # as it is in a shell's background
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C ends it without a traceback
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _do(job: object) -> Any:
    return _work(job)


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
