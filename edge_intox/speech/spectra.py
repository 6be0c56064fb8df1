"""Short-time spectra, and products of them, in the ways that numpy does fastest."""

import numpy as np
from numpy.typing import NDArray

from edge_intox.audio import Samples

Rows = NDArray[np.float32]

# A whole window's spectra at once would take megabytes, and leave the cache.
SAMPLES_AT_ONCE = 116 * 512


def frames_of(samples: Samples, size: int, hop: int) -> Rows:
    """A view of contiguous samples. Unlike `sliding_window_view`, it costs next to nothing."""
    shape = max((len(samples) - size) // hop + 1, 0), size
    return np.ndarray(shape, samples.dtype, samples, 0, (hop * samples.itemsize, samples.itemsize))


def magnitudes(samples: Samples, taper: Samples, hop: int, size: int) -> Rows:
    """Return (frame, frequency), without the DC offset."""
    mean = np.einsum("i->", samples) / len(samples)  # in a third of the time that sum() takes
    frames = frames_of(samples - mean, len(taper), hop)
    found = np.empty((len(frames), size // 2 + 1), np.float32)
    padded = np.zeros((min(SAMPLES_AT_ONCE // size, len(frames)), size), np.float32)
    for start in range(0, len(frames), len(padded)):
        some = frames[start : start + len(padded)]
        np.einsum("ij,j->ij", some, taper, out=padded[: len(some), : len(taper)])
        # With any other norm, numpy takes a path that is several times slower for float32.
        spectra = np.fft.rfft(padded[: len(some)], norm="forward")
        np.abs(spectra, out=found[start : start + len(some)])
    return found


class Weights:
    """A matrix to multiply rows by, a few columns at a time, and without their leading and
    trailing zeros.

    That also keeps each product under the 2**18 multiplications at which OpenBLAS starts threads.
    They would then spin, in the caller's process, at more cost than the whole detector.
    """

    def __init__(self, matrix: NDArray[np.floating], columns_at_once: int) -> None:
        self._width = matrix.shape[1]
        self._blocks = []
        for start in range(0, self._width, columns_at_once):
            columns = slice(start, start + columns_at_once)
            used = np.flatnonzero(matrix[:, columns].any(axis=1))
            inputs = slice(used.min(initial=len(matrix)), used.max(initial=0) + 1)
            self._blocks.append((inputs, columns, matrix[inputs, columns].astype(np.float32)))

    def __call__(self, rows: Rows) -> Rows:
        product = np.empty((len(rows), self._width), np.float32)
        for inputs, columns, block in self._blocks:
            np.matmul(rows[:, inputs], block, product[:, columns])
        return product
