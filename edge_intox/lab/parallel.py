"""Long jobs: on every core, with their progress in the log."""

import logging
import os
import time
from collections.abc import Callable, Iterable, Iterator, Sequence

import joblib

from edge_intox.progress import reporting
from edge_intox.workers import explaining_a_killed_worker, prepare_worker

REPORT_EVERY_S = 30

log = logging.getLogger(__name__)


def run_all[Job, Result](
    task: str, work: Callable[[Job], Result], jobs: Sequence[Job]
) -> list[Result]:
    pool = joblib.Parallel(
        n_jobs=-1,
        return_as="generator",
        max_nbytes=None,  # or large arrays, which may be voices, go through temporary files
        initializer=prepare_worker,
        initargs=(os.getpid(),),
    )
    with explaining_a_killed_worker():
        return list(progress(task, pool(map(joblib.delayed(work), jobs)), len(jobs)))


def progress[Result](task: str, items: Iterable[Result], total: int) -> Iterator[Result]:
    log.info("%s: 0 of %d", task, total)
    started = time.monotonic()

    def report(done: int) -> None:
        minutes_left = (time.monotonic() - started) / done * (total - done) / 60
        log.info("%s: %d of %d, about %.0f min left", task, done, total, minutes_left)

    yield from reporting(items, REPORT_EVERY_S, report)
