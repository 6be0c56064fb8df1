"""The processes of `replay --jobs`.

They are forked, so they start at once and share the model and the profiles. joblib, which the lab
uses, would start a new interpreter for each, and that takes longer than a short replay.
"""

import multiprocessing
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import Any

from edge_intox.workers import explaining_a_killed_worker, prepare_worker

START_METHOD = "fork" if sys.platform == "linux" else "spawn"  # a Mac's libraries break in a fork
# Short jobs are handed over in batches, but never so few that one worker idles at the end.
BATCHES_PER_PROCESS = 50

_work: Callable[[Any], Any]  # in a worker


def in_parallel[Job, Result](
    work: Callable[[Job], Result], jobs: Sequence[Job], processes: int
) -> Iterator[Result]:
    """Yield the results in the order of the jobs."""
    processes, context = min(processes, len(jobs)), multiprocessing.get_context(START_METHOD)
    pool = ProcessPoolExecutor(processes, context, _start_worker, (work, os.getpid()))
    batch = len(jobs) // (processes * BATCHES_PER_PROCESS) or 1
    try:
        with explaining_a_killed_worker():
            yield from pool.map(_run, jobs, chunksize=batch)
    finally:
        pool.shutdown(cancel_futures=True)


def _start_worker(work: Callable[[Any], Any], parent_pid: int) -> None:
    global _work
    _work = work
    prepare_worker(parent_pid)


def _run(job: object) -> Any:
    return _work(job)
