"""Whether a folder could be written to, found out before it is needed."""

import os
import tempfile
from pathlib import Path


def nearest_existing(folder: Path) -> Path:
    """Itself, or if it has yet to be made, the place in which it would be."""
    return next(filter(os.path.lexists, (folder, *folder.absolute().parents)))


def why_unwritable(folder: Path) -> str | None:
    """It tries, since permissions do not tell of a file system that takes no new files."""
    try:
        tempfile.TemporaryFile(dir=nearest_existing(folder)).close()
    except OSError as error:
        return error.strerror
    return None
