"""Writing a private file so that a power cut leaves the old or the new one, whole."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO


def create_private(path: Path) -> IO[bytes]:
    """Open a new file that only its owner can read."""
    return open(path, "xb", opener=lambda at, flags: os.open(at, flags, 0o600))


@contextmanager
def creating(path: Path) -> Iterator[IO[bytes]]:
    """Write a new private file. If that fails, none of it is left."""
    file = create_private(path)
    try:
        with file:
            yield file
    except BaseException:
        path.unlink(missing_ok=True)
        raise


def draft_of(path: Path) -> Path:
    return path.with_name(f".{path.name}.new")


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """The caller keeps other writers out, and syncs the folder if the rename must last."""
    draft = draft_of(path)
    draft.unlink(missing_ok=True)
    try:
        with create_private(draft) as file:
            if os.geteuid() == 0:  # or a service could not read what root enrolled for it
                os.fchown(file.fileno(), path.parent.stat().st_uid, -1)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def make_folder(folder: Path) -> None:
    """Each new level is private, and is synced, or a power cut could take it with its content."""
    if not folder.exists():
        make_folder(folder.parent)
        folder.mkdir(0o700, exist_ok=True)
        sync_folder(folder.parent)


def sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
