"""The tag by which a recording says that it is simulated."""

import os
from pathlib import Path

from edge_intox.errors import AudioError

# The comment tag of all that `simulate` writes. It fits the 28 characters of an ID3v1 comment.
SIMULATED_TAG = "simulated by edge-intox"
# Every container keeps its tags near the start of the file or near the end.
TAG_BYTES = 1 << 16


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
