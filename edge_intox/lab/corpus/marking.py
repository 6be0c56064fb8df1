"""Tells simulated recordings from real ones, so that no model or figure passes for recorded."""

import os
from collections.abc import Iterable
from pathlib import Path

from edge_intox.errors import AudioError
from edge_intox.lab.corpus.sessions import Session

# The comment tag of all that `simulate` writes. It fits the 28 characters of an ID3v1 comment.
SIMULATED_TAG = "simulated by edge-intox"
# Every container keeps its tags near the start of the file or near the end.
TAG_BYTES = 1 << 16
SIMULATED_NOTE = "the corpus holds simulated speech, so the basis is simulated"


def any_simulated(sessions: Iterable[Session]) -> bool:
    """Whether the manifest, or a recording's own tag, says so of any of them."""
    return any(each.simulated or any(map(is_tagged, each.paths)) for each in sessions)


def is_tagged(path: Path) -> bool:
    """It searches the bytes, since a conversion may move the comment to a tag of another name."""
    try:
        with path.open("rb") as file:
            ends = file.read(TAG_BYTES)
            file.seek(max(file.seek(0, os.SEEK_END) - TAG_BYTES, 0))
            ends += file.read()
    except OSError as error:
        raise AudioError(f'cannot read "{path}": {error.strerror}. Check the path.') from error
    return any(SIMULATED_TAG.encode(encoding) in ends for encoding in ("ascii", "utf-16-le"))
