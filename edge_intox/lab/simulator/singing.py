"""Turns speech into singing, which a network then learns to tell from the driver's voice."""

import numpy as np
from numpy.random import Generator
from scipy.ndimage import uniform_filter1d

from edge_intox.audio import Samples
from edge_intox.lab.simulator.effects import Effects
from edge_intox.lab.simulator.timing import FRAME_S, Track
from edge_intox.lab.simulator.vocoder import Voice

# The others glide as speech does: a chant, a wail, or a child's cry.
MELODY_SHARE = 0.6
NOTE_FRAMES, GLIDE_FRAMES = (15, 70), 7
VIBRATO_HZ, VIBRATO_SEMITONES = (4.5, 7), (0, 0.8)


def sung(speech: Samples, rng: Generator) -> Samples:
    manner = Effects(
        pitch_semitones=rng.uniform(0, 10),
        pitch_range=rng.uniform(0, 1),
        speech_duration=2 ** rng.uniform(0.5, 2) - 1,
        tilt_db_per_octave=rng.uniform(-1, 3),
    )
    voice = _Singer if rng.random() < MELODY_SHARE else Voice
    return voice([speech]).render(manner, rng)[0]


class _Singer(Voice):
    def _intoned(self, pitch_hz: Track, rng: Generator) -> Track:
        """Hold notes around the voice's own pitch, with vibrato."""
        frames = np.arange(len(pitch_hz))
        lengths = rng.integers(*NOTE_FRAMES, len(frames) // NOTE_FRAMES[0] + 1)
        notes = rng.integers(-5, 6, len(lengths)).repeat(lengths)[frames].astype(float)
        vibrato = np.sin(2 * np.pi * rng.uniform(*VIBRATO_HZ) * frames * FRAME_S)
        melody = uniform_filter1d(notes, GLIDE_FRAMES) + rng.uniform(*VIBRATO_SEMITONES) * vibrato
        is_voiced = pitch_hz > 0
        key_hz = pitch_hz.sum() / max(int(is_voiced.sum()), 1)
        return np.asarray(is_voiced * key_hz * 2 ** (melody / 12))
