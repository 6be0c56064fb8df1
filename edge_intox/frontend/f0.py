"""A cheap F0 tracker that holds up in road noise.

It matches each frame's spectrum, less the noise under it, against a comb for each candidate
F0. As in SWIPE' (Camacho and Harris 2008) the combs have teeth only at the first and the prime
harmonics, which keeps the octave below from matching too.
"""

import numpy as np
from numpy.typing import NDArray

from edge_intox import kernels
from edge_intox.audio import RATE_HZ, Samples

DECIMATION = 4
TAPER = np.hanning(224).astype(np.float32)  # 56 ms at 4 kHz resolves the harmonics of a deep voice
HOP = 100  # 25 ms
FFT_SAMPLES = 256
BINS = slice(4, 90)  # 60 Hz to 1.4 kHz

REFERENCE_HZ = 55.0
STEP_SEMITONES = 1 / 3
CANDIDATES = np.arange(0, 40, STEP_SEMITONES)  # up to 550 Hz
NEIGHBOURS = np.array([[-1], [0], [1]])
HARMONICS = (1, 2, 3, 5, 7, 11, 13, 17, 19)

NOISE_MARGIN = 2.0
# A voiced frame has this share of the 95th percentile's loudness, and this match to its best comb.
MIN_LOUDNESS = 0.3
MIN_MATCH = 0.4
# Its F0 is this close to a neighbour's, which is rare in noise.
MAX_STEP_SEMITONES = 1.5
# Further than this from the window's median, it is an octave error or creak.
MAX_EXCURSION_SEMITONES = 9


def _combs() -> NDArray[np.float32]:
    hz = np.fft.rfftfreq(FFT_SAMPLES, DECIMATION / RATE_HZ)[BINS]
    order = hz[:, None] / (REFERENCE_HZ * 2 ** (CANDIDATES / 12))
    combs = np.zeros_like(order)
    for harmonic in HARMONICS:
        distance = np.abs(order - harmonic)
        combs += np.cos(2 * np.pi * order) * np.select([distance < 0.25, distance < 0.75], [1, 0.5])
    combs /= np.sqrt(np.maximum(hz, 100))[:, None]
    return np.asarray(combs / np.linalg.norm(combs.clip(0), axis=0), np.float32)


COMBS = kernels.BandedMatrix(_combs(), columns_at_once=16)


def track_f0(samples: Samples) -> NDArray[np.floating]:
    """Return the F0 of each clearly voiced frame, in semitones above `REFERENCE_HZ`."""
    decimated = kernels.sums_of_four(samples)
    spectra = kernels.stft_magnitudes(decimated, TAPER, HOP, FFT_SAMPLES)
    voice = spectra[:, BINS].T.copy()  # (frequency, frame)
    # Spectral subtraction, with each bin's 20th percentile as its noise. That removes engine
    # orders too: they are harmonic like a voice, but stationary.
    voice -= NOISE_MARGIN * np.sort(voice)[:, voice.shape[1] // 5, None]
    loudness = np.sqrt(np.maximum(voice, 0, out=voice).sum(axis=0))
    match = COMBS(np.sqrt(voice, out=voice).T)

    best = match[:, 1:-1].argmax(axis=1) + 1
    before, peak, after = match[np.arange(len(match)), best + NEIGHBOURS]
    loud = loudness > MIN_LOUDNESS * np.sort(loudness)[len(loudness) * 19 // 20]
    clear = loud & (peak > MIN_MATCH * loudness) & (peak > before) & (peak > after)
    # Parabolic interpolation between candidates. Unvoiced frames become NaN.
    curvature = np.where(clear, 4 * peak - 2 * before - 2 * after, np.nan)
    track = (best + (after - before) / curvature) * STEP_SEMITONES

    steady = np.zeros(len(track) + 1, bool)  # between each frame and the one before
    steady[1:-1] = np.abs(track[1:] - track[:-1]) < MAX_STEP_SEMITONES
    semitones: NDArray[np.floating] = track[steady[1:] | steady[:-1]]
    median = np.sort(semitones)[len(semitones) // 2] if len(semitones) else 0
    return semitones.compress(np.abs(semitones - median) < MAX_EXCURSION_SEMITONES)
