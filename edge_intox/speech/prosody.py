"""Plain measurements of a window: pitch, its range, pauses, vocal effort, echo, noise."""

import math
from typing import NamedTuple

import numpy as np

from edge_intox.audio import Samples
from edge_intox.speech.filterbank import Features
from edge_intox.speech.pitch import voiced_pitch

MIN_VOICED_FRAMES = 10  # a quarter of a second

# Of the 64 mel bands, as eight groups of six: from about 250 Hz to 4.7 kHz.
SPEECH_BANDS = slice(6, 54)
GROUPING = np.eye(8, dtype=np.float32).repeat(6, axis=0)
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
    voice = above_noise(bands[:, SPEECH_BANDS] @ GROUPING)
    level = voice.sum(axis=1)
    loud = np.sort(level)[len(level) * 9 // 10]
    if not loud:
        return None
    near_sound = np.convolve(level > loud * PAUSE_LEVEL, np.ones(MIN_PAUSE_FRAMES), "same") > 0
    vowels = voice[level > loud * VOWEL_LEVEL]
    low, high = vowels[:, :3].sum(axis=1), vowels[:, 3:7].sum(axis=1)
    pitch = float(semitones.mean())
    return Prosody(
        pitch=pitch,
        pitch_range=math.log(np.abs(semitones - pitch).mean() + 0.1),
        pauses=1 - np.count_nonzero(near_sound) / len(level),
        effort=10 * float(np.log10((high + loud / 1000) / (low + loud / 1000)).mean()),
        echo=_echo(np.log(voice + loud * ECHO_LEVEL)),
    )


def above_noise(power: Features) -> Features:
    """Subtract from each band the noise that shows in its quietest frames."""
    noise = np.sort(power, axis=0)[len(power) // 12]
    return np.asarray(np.maximum(power - 2 * noise, 0))


def _echo(shapes: Features) -> float:
    """A room lets sounds start as sharply as ever, but not stop. Tempo changes both alike."""
    steps = np.sort(shapes[ECHO_FRAMES:] - shapes[:-ECHO_FRAMES], axis=None)
    return math.log((steps[-STEEPEST:].sum() + 1e-6) / (1e-6 - steps[:STEEPEST].sum()))


def noise_level_db(samples: Samples) -> float:
    """The quietest moments against the whole, over all frequencies: a car's rumble included."""
    power = np.sort(samples.reshape(50, -1).var(axis=1))
    return 10 * math.log10(max(power[2] / power.mean(), 1e-3))


def clipped_share(samples: Samples) -> float:
    """The share of samples that crowd the extremes. It is the same at any gain or offset."""
    top, bottom = samples.max(), samples.min()
    margin = 0.07 * (top - bottom)
    crowded = np.count_nonzero(samples > top - margin) + np.count_nonzero(samples < bottom + margin)
    return float(crowded / len(samples))
