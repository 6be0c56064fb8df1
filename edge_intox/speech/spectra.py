"""Short-time spectra, and products of them, in the ways that numpy does fastest."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from edge_intox.audio import Samples

# OpenBLAS starts threads for a product of more multiplications than this. They would then spin,
# in the caller's process, at more cost than the whole detector.
ONE_THREAD_PRODUCTS = 1 << 18
# A whole window's spectra at once would take megabytes, and leave the cache.
SAMPLES_AT_ONCE = 48 * 512


def magnitudes(samples: Samples, taper: Samples, hop: int, size: int) -> NDArray[np.float32]:
    """Return the spectra as (frame, bin), without the samples' DC offset."""
    frames = sliding_window_view(samples - samples.mean(), len(taper))[::hop]
    found = np.empty((len(frames), size // 2 + 1), np.float32)
    padded = np.zeros((SAMPLES_AT_ONCE // size, size), np.float32)
    for start in range(0, len(frames), len(padded)):
        some = frames[start : start + len(padded)]
        np.multiply(some, taper, out=padded[: len(some), : len(taper)])
        # With any other norm, numpy takes a path that is several times slower for float32.
        spectra = np.fft.rfft(padded[: len(some)], norm="forward")
        np.abs(spectra, out=found[start : start + len(some)])
    return found


def one_thread_product(
    rows: NDArray[np.float32], matrix: NDArray[np.float32]
) -> NDArray[np.float32]:
    at_once = max(ONE_THREAD_PRODUCTS // matrix.size, 1)
    whole = len(rows) // at_once * at_once
    batches = rows[:whole].reshape(-1, at_once, rows.shape[1]) @ matrix
    return np.concatenate([batches.reshape(whole, matrix.shape[1]), rows[whole:] @ matrix])
