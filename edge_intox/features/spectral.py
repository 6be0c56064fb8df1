"""The cues that alcohol leaves alone, and that reveal Lombard speech or another channel."""

import math

import numpy as np

from edge_intox import kernels
from edge_intox.features.analysis import WindowAnalysis
from edge_intox.kernels import Floats

# Of the analysis's eight subbands: 260 to 1,140 Hz, and from there to 3,660 Hz.
LOW_AND_HIGH = np.array([[1, 1, 1, 0, 0, 0, 0, 0], [0, 0, 0, 1, 1, 1, 1, 0]], np.float32)
# A frame with this share of the vowels' power is part of a vowel.
VOWEL_POWER = 0.3

# Onsets and decays are changes of log power over this time, down to this share of the vowels'.
SLOPE_S, SLOPE_FLOOR = 0.04, 0.003
STEEPEST_SLOPES = 40

LTAS_SUBBANDS = 16
# The LTAS has a floor at this share of its total, since noise decides what lies lower.
LTAS_FLOOR = 1e-3
# Projects out level and tilt: the first is the gain, and the second is vocal effort.
_LINE = np.vander(np.arange(LTAS_SUBBANDS), 2)
DETREND = np.eye(LTAS_SUBBANDS) - _LINE @ np.linalg.pinv(_LINE)


def alpha_ratio_db(window: WindowAnalysis) -> float:
    """The vowels' power above about 1 kHz over that below. It rises with vocal effort."""
    is_vowel = window.frame_power > window.vowel_power * VOWEL_POWER
    low, high = (LOW_AND_HIGH @ window.subband_power)[:, is_vowel] + window.vowel_power / 1000
    return 10 * kernels.mean(np.log10(high / low))


def voiced_alpha_ratio_db(window: WindowAnalysis) -> float:
    """The same in the main voice's stronger voiced frames. Medians pass over a second source."""
    low, high = LOW_AND_HIGH @ window.subband_power[:, window.voiced] + window.vowel_power / 1000
    is_strong = low >= kernels.median(low)
    return 10 * math.log10(kernels.median((high / low)[is_strong]))


def reverberance(window: WindowAnalysis) -> float:
    """The log ratio of the steepest onsets to the steepest decays.

    Reverberation slows only the decays. A change of tempo slows both, and so cancels.
    """
    levels = np.log(window.subband_power + window.vowel_power * SLOPE_FLOOR)
    lag = window.fbank.frames_in(SLOPE_S)
    slopes = np.sort(levels[:, lag:] - levels[:, :-lag], axis=None)
    onsets, decays = slopes[-STEEPEST_SLOPES:].sum(), -slopes[:STEEPEST_SLOPES].sum()
    return math.log((onsets + 1e-6) / (decays + 1e-6))


def ltas_db(window: WindowAnalysis) -> Floats:
    """The long-term average spectrum (LTAS), without its level and its tilt."""
    return _shape_db(window.levels(LTAS_SUBBANDS).denoised().sum(axis=1))


def voiced_ltas_db(window: WindowAnalysis) -> Floats:
    """The same of the main voice's voiced frames. Roots keep a few loud ones from deciding it."""
    power = window.levels(LTAS_SUBBANDS).denoised()[:, window.voiced]
    return _shape_db(np.sqrt(power).sum(axis=1) ** 2)


def _shape_db(power: Floats) -> Floats:
    return np.asarray(DETREND @ (10 * np.log10(power / (power.sum() or 1) + LTAS_FLOOR)))
