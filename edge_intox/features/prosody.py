"""F0 and its range; and tempo and pauses, for a network that does not label frames."""

import math

import numpy as np

from edge_intox import kernels
from edge_intox.features.analysis import WindowAnalysis
from edge_intox.network.head import LOG_DURATION

# Keeps the log of a monotone's range finite.
RANGE_FLOOR_SEMITONES = 0.1
MIN_LAG_S, MAX_LAG_S = 0.31, 2.01
USUAL_VOICED_S = 1.2
# A pause stays under this share of the vowels' power for longer than a stop's closure.
PAUSE_POWER, MIN_PAUSE_S = 0.03, 0.13


def mean_f0(window: WindowAnalysis) -> float:
    return kernels.mean(window.f0_semitones)


def log_f0_range(window: WindowAnalysis) -> float:
    """The log of F0's mean absolute deviation, in semitones."""
    deviation = kernels.mean(np.abs(window.f0_semitones - mean_f0(window)))
    return math.log(deviation + RANGE_FLOOR_SEMITONES)


def voicing_weight(window: WindowAnalysis) -> float:
    """Without labels there is no telling whose frames they are, so all windows count alike."""
    return len(window.voiced) / window.fbank.frames_in(USUAL_VOICED_S) if window.frames else 1.0


def log_f0_excursion(window: WindowAnalysis) -> float:
    """The log of the mean difference in F0 between nearby syllables, in semitones.

    Unlike a deviation over the window, it is the same wherever the window is cut.
    """
    f0, times_s = window.f0_semitones[::2], window.times_s[window.voiced[::2]]
    lags_s = times_s[:, None] - times_s
    differences = np.abs(f0[:, None] - f0)[(lags_s > MIN_LAG_S) & (lags_s < MAX_LAG_S)]
    return math.log(float(differences.sum()) / max(len(differences), 1) + RANGE_FLOOR_SEMITONES)


def log_duration(window: WindowAnalysis) -> float:
    """The network's estimate of how far the speech is stretched in time. Higher is slower."""
    return float(window.readouts[LOG_DURATION].item())


def pause_share(window: WindowAnalysis) -> float:
    is_sound = window.frame_power > window.vowel_power * PAUSE_POWER
    near_sound = np.convolve(is_sound, np.ones(window.fbank.frames_in(MIN_PAUSE_S)), "same") > 0
    return float(1 - np.count_nonzero(near_sound) / len(is_sound))
