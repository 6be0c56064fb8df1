"""Divides a folder of noise or of impulse responses between training and testing."""

import hashlib
from pathlib import Path

from edge_intox.audio.recording import SUFFIXES
from edge_intox.errors import CorpusError

SIDES = ("train", "test")
# In a folder that is not divided, one recording in this many is for testing.
TEST_EVERY = 3


def recordings_in(folder: Path) -> list[Path]:
    paths = sorted(path for path in folder.rglob("*") if path.suffix.lower() in SUFFIXES)
    if not paths:
        raise CorpusError(f'no recordings in "{folder}". Check the folder.')
    return paths


def is_divided(folder: Path) -> bool:
    return any(_named_side(path, folder) for path in recordings_in(folder))


def recordings_for(side: str, folder: Path) -> list[Path]:
    """Those for "train" or for "test". No recording serves both, so a side may have none.

    Folders of those names decide. Where only one is there, the rest is the other side's. Where
    neither is, a hash of the content does, so that adding or renaming a recording moves no other.
    """
    named = {path: _named_side(path, folder) for path in recordings_in(folder)}
    if not any(named.values()):
        return [path for path in named if _hashed_side(path) == side]
    wanted = side if side in named.values() else None
    return [path for path in named if named[path] == wanted]


def _named_side(path: Path, folder: Path) -> str | None:
    names = [name.lower() for name in (folder.name, *path.parent.relative_to(folder).parts)]
    return next((name for name in reversed(names) if name in SIDES), None)


def _hashed_side(path: Path) -> str:
    with path.open("rb") as file:
        number = int.from_bytes(hashlib.file_digest(file, "sha256").digest())
    return "train" if number % TEST_EVERY else "test"
