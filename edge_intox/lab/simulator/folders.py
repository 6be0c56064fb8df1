"""Divides a folder of noise or of impulse responses between training and testing."""

import hashlib
import logging
from functools import cache
from pathlib import Path

from edge_intox.audio.recording import SUFFIXES
from edge_intox.errors import CorpusError
from edge_intox.lab.corpus.content import identical

SIDES = ("train", "test")
# In a folder that is not divided, one recording in this many is for testing.
TEST_EVERY = 3

log = logging.getLogger(__name__)


def recordings_in(folder: Path) -> list[Path]:
    """A Mac's "._" files have a recording's suffix, and hold only its attributes."""
    found = folder.rglob("*", recurse_symlinks=True)
    paths = sorted(p for p in found if p.suffix.lower() in SUFFIXES and not p.name.startswith("._"))
    if not paths:
        raise CorpusError(f'no recordings in "{folder}". Check the folder.')
    return paths


def is_divided(folder: Path) -> bool:
    return any(_named_sides(folder).values())


def recordings_for(side: str, folder: Path) -> list[Path]:
    """Those for "train" or for "test". No recording serves both, so a side may have none."""
    return [path for path, its in _sides(folder).items() if its == side]


@cache
def _sides(folder: Path) -> dict[Path, str]:
    """Folders named for a side decide. Where only one is there, the rest is the other side's.

    Where neither is, a hash of the content does, so that adding or renaming a recording moves no
    other.
    """
    named = _named_sides(folder)
    if not any(named.values()):
        return {path: _hashed_side(path) for path in named}
    rest = next((side for side in SIDES if side not in named.values()), None)
    sides = {path: side for path in named if (side := named[path] or rest)}
    if unused := named.keys() - sides.keys():
        log.info(
            'note: recordings outside train/ and test/ are not used: %d, such as "%s".',
            len(unused),
            min(unused),
        )
    for copies in identical(sides):
        if len(found := {sides[path]: path for path in copies}) > 1:
            raise CorpusError(
                f'"{found["train"]}" and "{found["test"]}" are the same recording, which would '
                "serve both training and testing. Remove one."
            )
    return sides


def _named_sides(folder: Path) -> dict[Path, str | None]:
    """The nearest folder above each recording that is named for a side.

    Above `folder` itself, one counts only beside the other side's: /home/test is no side.
    """
    whole = folder.absolute()
    above = [up.name for up in whole.parents if all((up.parent / s).is_dir() for s in SIDES)]
    named: dict[Path, str | None] = {}
    for path in recordings_in(folder):
        names = *reversed(path.parent.relative_to(folder).parts), whole.name, *above
        named[path] = next((name for name in map(str.lower, names) if name in SIDES), None)
    return named


def _hashed_side(path: Path) -> str:
    with path.open("rb") as file:
        number = int.from_bytes(hashlib.file_digest(file, "sha256").digest())
    return "train" if number % TEST_EVERY else "test"
