"""Results kept on disk, so that a run that is interrupted goes on where it stopped."""

import hashlib
import pickle
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from edge_intox.files.private import replacing
from edge_intox.lab.workers import run_all
from edge_intox.workers import Job, Result


@dataclass(frozen=True)
class Shelf:
    """A key's `repr` must differ whenever its result would."""

    folder: Path

    def path(self, key: object, suffix: str = ".kept") -> Path:
        return self.folder / (digest(key) + suffix)

    def keep(self, key: object, make: Callable[[], Result]) -> Result:
        self._store(key, make)
        result: Result = pickle.loads(self.path(key).read_bytes())
        return result

    def keep_each(
        self, task: str, work: Callable[[Job], Result], jobs: Sequence[Job], key: object
    ) -> Iterator[Result]:
        """Do the jobs that are left on every core. Then load the results, one at a time."""
        files = {self.path((key, job)): job for job in jobs}
        if left := [job for file, job in files.items() if not file.exists()]:
            run_all(task, partial(self._store_job, work, key), left)
        return (self.keep((key, job), partial(work, job)) for job in jobs)

    def _store_job(self, work: Callable[[Job], object], key: object, job: Job) -> None:
        self._store((key, job), partial(work, job))

    def _store(self, key: object, make: Callable[[], object]) -> None:
        if not (file := self.path(key)).exists():
            with replacing(file) as draft:
                pickle.dump(make(), draft)


def digest(key: object) -> str:
    return hashlib.sha256(repr(key).encode()).hexdigest()[:20]


def stamp(path: Path) -> tuple[int, int]:
    """Changes when the file does."""
    status = path.stat()
    return status.st_size, status.st_mtime_ns
