"""Whether two stretches of speech are one recording."""

import numpy as np
from numpy.typing import NDArray

from edge_intox.kernels import Floats

# A window repeats a recording if their envelopes, in frames of 20 ms, correlate this well at some
# lag. The same words, read again, do not.
ENVELOPE_FRAME, REPEAT_CORRELATION = 320, 0.9
# Without audio, only a window that was cut alike is known again, by its speaker embedding.
REPEAT_COSINE = 0.97


def envelopes(pcm: NDArray[np.int16]) -> Floats:
    """Return (window, frame). Pre-emphasis keeps a car's rumble out of it."""
    frames = (window.reshape(-1, ENVELOPE_FRAME).astype(np.float32) for window in pcm)
    return np.array([np.diff(each).std(axis=1) for each in frames])


def repeated_share(new: Floats, old: Floats) -> float:
    """The share of new windows that occur in the old, however they were cut, scaled or coded."""
    lagged = _standardized(np.lib.stride_tricks.sliding_window_view(old.ravel(), new.shape[1] // 2))
    halves = _standardized(new[:, : new.shape[1] // 2 * 2].reshape(-1, new.shape[1] // 2))
    return float(np.mean([(lagged @ half).max() > REPEAT_CORRELATION for half in halves]))


def _standardized(rows: Floats) -> Floats:
    centred = rows - rows.mean(axis=1, keepdims=True)
    centred /= np.sqrt(np.vecdot(centred, centred))[:, None] + 1e-9
    return np.asarray(centred)
