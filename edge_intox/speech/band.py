"""The speech band, at 8 kHz. Most of a car's noise lies below it."""

import numpy as np
from numpy.typing import NDArray

from edge_intox.audio import RATE_HZ, Samples
from edge_intox.speech.spectra import Weights, frames_of

BAND_RATE_HZ = RATE_HZ // 2
LOW_HZ, HIGH_HZ = 230, 3800
# The filter looks this many samples to each side.
MARGIN = 80
# It is applied to this many samples at a time as a matrix product, at half the cost of an FFT.
STRIDE = 96


def _filter() -> NDArray[np.floating]:
    n = np.arange(-MARGIN, MARGIN + 1)
    taper = np.hanning(len(n) + 20)[10:-10]  # with its feet cut off, for a steeper edge
    low, high = (np.sinc(2 * hz / RATE_HZ * n) * taper for hz in (LOW_HZ, HIGH_HZ))
    taps = high / high.sum() - low / low.sum()  # they add up to 0, so no DC offset gets through
    matrix = np.zeros((STRIDE + 2 * MARGIN, STRIDE // 2))
    for column in range(matrix.shape[1]):
        matrix[2 * column : 2 * column + len(taps), column] = taps
    return matrix


FILTER = Weights(_filter(), columns_at_once=8)


def speech_band(samples: Samples) -> Samples:
    """Filter a whole number of strides, which come with a margin before and after."""
    return FILTER(frames_of(samples, STRIDE + 2 * MARGIN, STRIDE).copy()).ravel()
