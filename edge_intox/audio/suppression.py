"""Tells a copy with less noise from one whose noise was suppressed afterwards.

A gate or a noise suppressor takes weak sounds out with the noise, and so hides slow speech. It can
only turn bins of the spectrum down. A microphone with less noise also hears the bins in which the
other's noise happened to cancel the speech.
"""

import numpy as np

from edge_intox.audio import Samples
from edge_intox.audio.fidelity import TINY, hann, power_spectra

# Subbands of 800 Hz from 400 Hz up, in the 50 Hz bins of a 20 ms frame.
FIRST_BIN, SUBBAND_BINS, MAX_SUBBANDS = 8, 16, 8
# Weak speech lies between these multiples of its subband's noise floor, and loud speech above.
WEAK, LOUD = 2, 10
# A bin is revealed if it is this many times louder in the cleaner copy, at an equal gain.
REVEALED = 2
# A better microphone typically reveals 1% of weak speech's bins for each dB of its lead in SNR, up
# to 10% or more, and a suppressor 0.2% for each. These two were chosen on dev speakers.
SHARE_PER_DB, MAX_SHARE = 0.0055, 0.06
# Fewer bins of weak speech tell nothing.
MIN_BINS = 200


def needed_share(lead_db: float) -> float:
    """What a copy must reveal for its lead in SNR to be believed."""
    return min(SHARE_PER_DB * lead_db, MAX_SHARE)


def revealed_share(cleaner: Samples, noisier: Samples, frame: int, max_lag: int) -> float | None:
    """The share of weak speech's bins in which the cleaner copy holds what the other lacks."""
    lag = _lag(cleaner, noisier, frame, max_lag)
    size = (len(cleaner) - abs(lag)) // frame * frame
    clean, noisy = (
        _subbands(samples[max(start, 0) :][:size].reshape(-1, frame))
        for samples, start in ((cleaner, lag), (noisier, -lag))
    )
    clean_levels, noisy_levels = clean.sum(axis=2), noisy.sum(axis=2)
    floors = np.sort(noisy_levels, axis=0)[len(noisy) // 4]
    is_loud = noisy_levels > LOUD * floors
    gains = np.vecdot(clean_levels.T, is_loud.T) / (np.vecdot(noisy_levels.T, is_loud.T) + TINY)
    is_weak = (noisy_levels > WEAK * floors) & ~is_loud & (gains > 0)
    is_revealed = (clean > REVEALED * gains[:, None] * noisy)[is_weak]
    return float(is_revealed.mean()) if is_revealed.size >= MIN_BINS else None


def _subbands(frames: Samples) -> Samples:
    """Return the power as (frame, subband, bin)."""
    power = power_spectra(frames)[:, FIRST_BIN:]
    count = min(power.shape[1] // SUBBAND_BINS, MAX_SUBBANDS)
    return power[:, : count * SUBBAND_BINS].reshape(len(frames), count, SUBBAND_BINS)


def _lag(samples: Samples, other: Samples, frame: int, most: int) -> int:
    """By how many samples the first comes later, by GCC-PHAT over the band of speech."""
    bins = len(samples) // frame * (FIRST_BIN + MAX_SUBBANDS * SUBBAND_BINS)
    first, second = (np.fft.rfft(each * hann(len(each)))[:bins] for each in (samples, other))
    cross = first * second.conj()
    correlation = np.fft.irfft(cross / (np.abs(cross) + TINY), len(samples))
    return int(np.abs(np.roll(correlation, most)[: 2 * most + 1]).argmax()) - most
