"""Runs of frames, such as silences."""

import numpy as np
from numpy.typing import NDArray


def runs(marked: NDArray[np.bool_]) -> NDArray[np.intp]:
    """Return (run, 2): where each run of marked frames starts, and the frame after its last."""
    padded = np.zeros(len(marked) + 2, bool)
    padded[1:-1] = marked
    return np.flatnonzero(padded[1:] != padded[:-1]).reshape(-1, 2)
