"""Measures a channel's noise, clipping and bandwidth."""

from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from edge_intox.audio import Samples

# Of subbands, in the 50 Hz bins of a 20 ms frame. A telephone passes all but the last two.
EDGES = tuple(hz // 50 for hz in (300, 600, 1200, 2300, 3400, 4500, 7000))
# Noise this far below the speech does no harm, so two clean copies are equal.
HARMLESS_NOISE = 10 ** (-45 / 10)
# Clipped and narrowband windows are not scored at all, so either costs as much as heavy noise.
PENALTY_DB = 30.0
# The penalty grows between these shares of clipped samples.
CLIPPED_SHARES = (0.005, 0.03)
# And between these levels of the last band, relative to the last that a telephone passes.
TREBLE_DB = (-45.0, -25.0)
# A sample within this share of the range from either extreme counts as clipped.
CLIPPING_MARGIN = 0.07
TINY = 1e-20


class Fidelity(NamedTuple):
    """It is the same at any gain or offset, and means something only beside that of a copy."""

    snr_db: float  # the mean over subbands
    penalty_db: float


def fidelity(frames: Samples) -> Fidelity:
    """`frames` is (frame, sample) of one channel."""
    power = power_spectra(frames)
    bands = np.sort([power[:, low:high].sum(axis=1) for low, high in pairwise(EDGES)]) + TINY
    means = bands.mean(axis=1)
    floors = np.maximum(bands[:, len(frames) // 10], HARMLESS_NOISE * means.sum())
    snr_db = 10 * np.log10(np.maximum(means / floors, 1)).mean()
    narrowness = np.interp(10 * np.log10(means[-1] / means[-3]), TREBLE_DB, (1, 0))
    clipping = np.interp(clipped_share(frames.ravel()), CLIPPED_SHARES, (0, 1))
    return Fidelity(float(snr_db), float(PENALTY_DB * (narrowness + clipping)))


def power_spectra(frames: Samples) -> Samples:
    windowed = (frames - frames.mean()) * hann(frames.shape[1])
    spectra = np.fft.rfft(windowed, norm="forward")[:, : EDGES[-1]]  # this norm is the fastest
    return np.asarray(spectra.real**2 + spectra.imag**2)


def clipped_share(samples: Samples) -> float:
    """The share of samples that crowd the extremes. It is the same at any gain or offset."""
    top, bottom = samples.max(), samples.min()
    margin = CLIPPING_MARGIN * (top - bottom)
    crowded = np.count_nonzero(samples > top - margin) + np.count_nonzero(samples < bottom + margin)
    return float(crowded / len(samples))


@lru_cache(maxsize=8)
def hann(size: int) -> Samples:
    return np.hanning(size).astype(np.float32)
