"""Plain measurements of a window: pitch, its range, pauses, vocal effort, echo, noise."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edge_intox.audio import Samples
from edge_intox.speech.filterbank import Features
from edge_intox.speech.pitch import voiced_pitch

MIN_VOICED_FRAMES = 10  # a quarter of a second

# Of the 64 mel bands, as eight groups of six: from about 250 Hz to 4.7 kHz.
SPEECH_BANDS = slice(6, 54)
GROUPING = np.eye(8, dtype=np.float32).repeat(6, axis=1)
LOW_AND_HIGH = np.array([[1, 1, 1, 0, 0, 0, 0, 0], [0, 0, 0, 1, 1, 1, 1, 0]], np.float32)
# Levels are set against the window's loud frames, not its noise, so noise moves them little.
VOWEL_LEVEL = 0.3
PAUSE_LEVEL = 0.03
MIN_PAUSE_FRAMES = 13
ECHO_LEVEL, ECHO_FRAMES, STEEPEST = 0.003, 4, 40


class Prosody(NamedTuple):
    pitch: float  # semitones
    pitch_range: float  # the log of the pitch's mean absolute deviation
    pauses: float  # as a share of the window
    effort: float  # dB above 1 kHz against below, in vowels: a raised voice is brighter
    echo: float  # the log of how much more steeply levels rise than fall


def measure_prosody(samples: Samples, bands: Features) -> Prosody | None:
    """Return None if too little is voiced. `bands` is the filterbank's power."""
    semitones = voiced_pitch(samples)
    if len(semitones) < MIN_VOICED_FRAMES:
        return None
    voice = voice_in_groups(bands, GROUPING)
    level = voice.sum(axis=0)
    loud = np.sort(level)[len(level) * 9 // 10]
    if not loud:
        return None
    near_sound = np.convolve(level > loud * PAUSE_LEVEL, np.ones(MIN_PAUSE_FRAMES), "same") > 0
    low, high = (LOW_AND_HIGH @ voice)[:, level > loud * VOWEL_LEVEL] + loud / 1000
    pitch = _mean(semitones)
    return Prosody(
        pitch=pitch,
        pitch_range=math.log(_mean(np.abs(semitones - pitch)) + 0.1),
        pauses=1 - np.count_nonzero(near_sound) / len(level),
        effort=10 * _mean(np.log10(high / low)),
        echo=_echo(np.log(voice + loud * ECHO_LEVEL)),
    )


def voice_in_groups(bands: Features, grouping: Features) -> Features:
    """Return (group, frame), less the noise that shows in each group's quietest frames."""
    power = grouping @ bands[:, SPEECH_BANDS].T
    power -= 2 * np.sort(power)[:, len(bands) // 12, None]
    return np.asarray(np.maximum(power, 0, out=power))


def _echo(shapes: Features) -> float:
    """A room lets sounds start as sharply as ever, but not stop. Tempo changes both alike."""
    steps = np.sort(shapes[:, ECHO_FRAMES:] - shapes[:, :-ECHO_FRAMES], axis=None)
    return math.log((steps[-STEEPEST:].sum() + 1e-6) / (1e-6 - steps[:STEEPEST].sum()))


def noise_level_db(samples: Samples) -> float:
    """The quietest moments against the whole, over all frequencies: a car's rumble included."""
    moments = (samples - samples[0]).reshape(50, -1)  # or a DC offset would drown the variance
    power = np.sort(
        np.vecdot(moments, moments) - np.einsum("ij->i", moments) ** 2 / moments.shape[1]
    )
    return 10 * math.log10(max(power[2] / _mean(power), 1e-3))


def clipped_share(samples: Samples) -> float:
    """The share of samples that crowd the extremes. It is the same at any gain or offset."""
    top, bottom = samples.max(), samples.min()
    margin = 0.07 * (top - bottom)
    crowded = np.count_nonzero(samples > top - margin) + np.count_nonzero(samples < bottom + margin)
    return float(crowded / len(samples))


def _mean(values: NDArray[np.floating]) -> float:
    """For so few values, numpy's own spends most of its time in Python."""
    return float(np.add.reduce(values)) / len(values)
