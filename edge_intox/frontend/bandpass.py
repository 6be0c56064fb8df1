"""The speech band, at 8 kHz, for the VAD. Most of a car's noise lies below it."""

import numpy as np

from edge_intox.audio import RATE_HZ
from edge_intox.kernels import Floats, HalvingFir

BAND_RATE_HZ = RATE_HZ // 2
LOW_HZ, HIGH_HZ = 230, 3800
# The filter looks this many samples to each side.
MARGIN = 80


def _windowed_sinc() -> Floats:
    n = np.arange(-MARGIN, MARGIN + 1)
    taper = np.hanning(len(n) + 20)[10:-10]  # a truncated Hann window gives a steeper edge
    low, high = (np.sinc(2 * hz / RATE_HZ * n) * taper for hz in (LOW_HZ, HIGH_HZ))
    return np.asarray(high / high.sum() - low / low.sum())  # sums to 0, so it blocks a DC offset


speech_band = HalvingFir(_windowed_sinc())
