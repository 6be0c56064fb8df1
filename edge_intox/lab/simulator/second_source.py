"""Sounds that go on under the driver's voice: a baby, a siren, a song, the radio."""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator

from edge_intox.audio import RATE_HZ, Samples
from edge_intox.lab.simulator.cabin import SPEECH_RMS
from edge_intox.lab.simulator.effects import Effects
from edge_intox.lab.simulator.noise import looped
from edge_intox.lab.simulator.overlap_add import OverlapAddVoice

BELOW_DB = 10.0
SIREN_S = 20
# Speech with these changes stands in for singing.
SUNG = Effects(pitch_semitones=5, pitch_range=0.8, speech_duration=1.0)


def under(trip: Samples, sound: Samples, rng: Generator, below_db: float = BELOW_DB) -> Samples:
    """Add it to what `cabin.drive` made, from start to end."""
    return trip + looped(sound, len(trip), rng) * np.float32(SPEECH_RMS * 10 ** (-below_db / 20))


def siren(rng: Generator) -> Samples:
    """A wail, a yelp or two tones, between 450 and 1,500 Hz."""
    period_s, has_two_tones = [(4.0, False), (0.3, False), (1.2, True)][rng.integers(3)]
    sweep = np.sin(2 * np.pi * np.arange(SIREN_S * RATE_HZ) / RATE_HZ / period_s)
    octaves = np.sign(sweep) * 0.2 if has_two_tones else sweep * 0.55
    phase = 2 * np.pi * np.cumsum(rng.uniform(650, 1000) * 2**octaves) / RATE_HZ
    return np.asarray(sum(np.sin(order * phase) / order for order in (1, 2, 3, 5)), np.float32)


def song(words: Sequence[Samples], music: Samples, rng: Generator) -> Samples:
    sung = np.concatenate(OverlapAddVoice(words).render(SUNG, rng))
    return np.asarray(sung / (sung.std() or 1) + looped(music, len(sung), rng) / 2, np.float32)
