"""Knows a recording by its bytes, under any name."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from functools import cache
from pathlib import Path

from edge_intox.errors import AudioError

# Past any header, and yet one read from the disk.
HEAD_BYTES = 1 << 14


def content_digest(path: Path) -> str:
    try:
        status = path.stat()
        return _file_digest(path, status.st_ino, status.st_ctime_ns, status.st_size)
    except OSError as error:
        raise AudioError(f'cannot read "{path}": {error.strerror}. Check the path.') from error


def identical(paths: Iterable[Path]) -> list[list[Path]]:
    """Return each group of two or more with the same bytes.

    A file is read whole only if another has its size and its first bytes.
    """
    groups = [list(paths)]
    for key in (_size, _head, content_digest):
        groups = [part for group in groups for part in _parts(group, key) if len(part) > 1]
    return groups


def _parts(paths: list[Path], key: Callable[[Path], Hashable]) -> Iterable[list[Path]]:
    parts = defaultdict(list)
    for path in paths:
        parts[key(path)].append(path)
    return parts.values()


def _size(path: Path) -> int:
    return path.stat().st_size


def _head(path: Path) -> int:
    with path.open("rb", buffering=0) as file:
        return hash(file.read(HEAD_BYTES))


@cache
def _file_digest(path: Path, *_: int) -> str:
    """The other arguments change with the file, so it is read once for each version."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
