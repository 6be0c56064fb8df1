"""Results on disk, so that a run goes on after an interruption and repeats no work.

A result's key is a digest of all that made it: the content of its files, the model's features, and
the code. So a stale result is never used, and nobody has to clear the cache after a change.
"""

import dataclasses
import hashlib
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from functools import partial
from pathlib import Path
from types import FunctionType, MethodType

import joblib
import msgspec

from edge_intox.lab.code_digest import code_digest
from edge_intox.lab.corpus.content import content_digest
from edge_intox.lab.parallel import run_all
from edge_intox.model.folder import Model


class DiskCache:
    """With `mmap`, arrays stay on disk and are read-only."""

    def __init__(self, work: Path, *, mmap: bool = False) -> None:
        self.folder = work / "cache"
        self.folder.mkdir(0o700, parents=True, exist_ok=True)  # it holds voiceprints
        memory = joblib.Memory(self.folder, mmap_mode="r" if mmap else None, verbose=0)
        self._stored = memory.cache(_made, ignore=["make"])

    def get[Result](self, key: object, make: Callable[[], Result]) -> Result:
        """`key` must hold all the data that `make` uses."""
        function = make.func if isinstance(make, partial) else make
        result: Result = self._stored(digest((code_digest(function.__module__), key)), make)
        return result

    def map[Job, Result](
        self, task: str, work: Callable[[Job], Result], jobs: Sequence[Job]
    ) -> Iterator[Result]:
        """Do the jobs that are left, on every core. Then load the results, one at a time."""
        common = digest(work)
        keyed = [(digest((common, job)), job) for job in jobs]
        if left := [each for each in keyed if not self._stored.check_call_in_cache(each[0], None)]:
            run_all(task, partial(self._store, work), left)
        return (self._stored(key, partial(work, job)) for key, job in keyed)

    def path(self, key: object, suffix: str) -> Path:
        """For a file that the caller writes."""
        return self.folder / (digest(key) + suffix)

    def _store[Job](self, work: Callable[[Job], object], keyed: tuple[str, Job]) -> None:
        key, job = keyed
        self._stored(key, partial(work, job))


def digest(value: object) -> str:
    return hashlib.sha256(repr(_identity(value)).encode()).hexdigest()[:32]


def _made[Result](key: str, make: Callable[[], Result]) -> Result:
    return make()


def _identity(value: object) -> object:
    """Plain data that differs whenever a result made from `value` could."""
    match value:
        case None | str() | int() | float() | datetime() | msgspec.Struct():
            return value
        case bytes():
            return hashlib.sha256(value).hexdigest()
        case Path() if value.is_dir():
            files = sorted(filter(Path.is_file, value.rglob("*", recurse_symlinks=True)))
            return [(str(path.parent.relative_to(value)), _identity(path)) for path in files]
        case Path():
            return value.name, content_digest(value)
        case Model():
            return value.fingerprint
        case DiskCache():
            return str(value.folder)
        case type() | FunctionType(__closure__=None):
            return value.__qualname__, code_digest(value.__module__)
        case MethodType():
            return _identity((value.__func__, value.__self__))
        case partial():
            return _identity((value.func, value.args, value.keywords))
        case dict():
            return _identity(list(value.items()))
        case list() | tuple() | range():
            return list(map(_identity, value))
        case _ if dataclasses.is_dataclass(value):
            fields = [
                getattr(value, each.name) for each in dataclasses.fields(value) if each.compare
            ]
            return _identity((type(value) if callable(value) else None, fields))
    raise TypeError(f"a {type(value).__name__} cannot be part of a cache's key")
