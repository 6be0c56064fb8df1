"""Whether a window can be trusted: its noise, second sources, voicing and bandwidth."""

import math

import numpy as np

from edge_intox import kernels
from edge_intox.audio import RATE_HZ, Samples
from edge_intox.features.analysis import WindowAnalysis
from edge_intox.frontend.fbank import TINY, subbands
from edge_intox.network.head import SECOND_SOURCE

MIN_VOICED_FRAMES = 10  # a quarter of a second
NOISE_FRAMES = 50  # of 70 ms

# A telephone passes the first range, and not the second.
PASSBAND_HZ, TREBLE_HZ = (2340, 3360), (4520, RATE_HZ / 2)
# The treble's level relative to the passband. Wideband speech seldom falls below the first, and
# 8 kHz audio seldom reaches the second, even with the noise of quiet 16-bit samples.
WIDE_DB, NARROW_DB = -20.0, -45.0
MAX_NARROWNESS_DIFFERENCE = 0.5


def is_voiced(window: WindowAnalysis) -> bool:
    return len(window.f0_semitones) >= MIN_VOICED_FRAMES and bool(window.vowel_power)


def noise_level_db(samples: Samples) -> float:
    """The third quietest frame's power over the mean. It is full-band, so rumble counts."""
    power = np.sort(kernels.row_variances(samples.reshape(NOISE_FRAMES, -1)))
    return 10 * math.log10(max(power[2] / kernels.mean(power), 1e-3))


def masking(window: WindowAnalysis) -> float:
    """How far noise covers the speech: the mean over subbands of its amplitude beside theirs.

    It is 1 where the noise lies 20 dB under the loud frames. The cues' errors grow in proportion.
    Rumble and sirens leave most subbands clear most of the time, and count for little.
    """
    _, noise, loud = window.subband_levels
    return 10 * kernels.mean(np.sqrt(noise / (loud + TINY)))


def second_source(window: WindowAnalysis) -> float:
    """The amplitude of a song, a cry or another talker, as a share of the main voice's."""
    return float(window.readouts[SECOND_SOURCE].item())


def narrowness(window: WindowAnalysis) -> float:
    """From 0 for wideband speech, to 1 for speech from a telephone or an 8 kHz recorder.

    The sample rate cannot tell, since such audio is often converted to a higher one.
    """
    ranges = np.concatenate([subbands(window.fbank, *hz, 1) for hz in (PASSBAND_HZ, TREBLE_HZ)])
    power = np.sort(ranges @ window.mel_power[::3].T)
    # The 90th percentile, not the maximum: a join between utterances clicks in every band.
    passband, treble = (power[:, power.shape[1] * 9 // 10] / ranges.sum(axis=1) + TINY).tolist()
    return min(max((10 * math.log10(treble / passband) - WIDE_DB) / (NARROW_DB - WIDE_DB), 0), 1)


def same_bandwidth(narrowness: float, other: float) -> bool:
    return abs(narrowness - other) < MAX_NARROWNESS_DIFFERENCE
