"""Puts utterances in a car."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.signal import oaconvolve

from edge_intox.audio import RATE_HZ, Samples
from edge_intox.lab.simulator.noise import looped

PARKED_SNR_DB = 25.0
DRIVING_SNRS_DB = (5.0, 10.0, 15.0, 20.0)
BETWEEN_UTTERANCES_S = (1.0, 3.0)
SPEECH_RMS = 10 ** (-26 / 20)


class Acoustics(NamedTuple):
    samples: int
    decay_s: tuple[float, float]  # by 60 dB
    reflections_db: tuple[float, float]  # beside the direct sound
    colour_db: float
    resonances: int
    build_up_s: float = 0.0  # the longest that the reflections take to reach their peak


CAR = Acoustics(2048, (0.04, 0.15), (-25, 0), 3, 0)
# A bare van, a lorry's cab, or the office that somebody enrolled in.
ROOM = Acoustics(6144, (0.08, 0.4), (-10, 3), 5, 4)
# A microphone behind a panel or far from the mouth, which hears hardly any direct sound.
ENCLOSED = Acoustics(6144, (0.06, 0.3), (0, 20), 7, 4, build_up_s=0.06)


def drive(utterances: Sequence[Samples], noise: Samples, snr_db: float, rng: Generator) -> Samples:
    """Space the utterances out over noise. The ratio is of full-band power, during utterances."""
    parts = []
    for utterance in utterances:
        parts += [_silence(rng), utterance]
    speech = np.concatenate([*parts, _silence(rng)])
    speech *= SPEECH_RMS / (np.concatenate(utterances).std() or 1)
    return speech + looped(noise, len(speech), rng) * np.float32(SPEECH_RMS * 10 ** (-snr_db / 20))


def through_cabin(
    utterances: Sequence[Samples], rng: Generator, kind: Acoustics = CAR
) -> list[Samples]:
    return through(utterances, random_response(rng, kind))


def random_response(rng: Generator, kind: Acoustics) -> Samples:
    """One cabin's reflections, and one microphone's colour."""
    t = np.arange(kind.samples) / RATE_HZ
    reflections = rng.normal(size=len(t)) * 10 ** (-3 * t / rng.uniform(*kind.decay_s))
    if kind.build_up_s:
        reflections *= np.minimum(t / rng.uniform(0.001, kind.build_up_s), 1) ** 2
        reflections *= rng.random(len(t)) < 10 ** rng.uniform(-2, 0)  # a few strong ones, or many
    reflections *= 10 ** (rng.uniform(*kind.reflections_db) / 20) / np.linalg.norm(reflections)
    for _ in range(kind.resonances):
        ringing = np.sin(2 * np.pi * 2 ** rng.uniform(7, 11) * t)
        ringing *= 10 ** (-3 * t / rng.uniform(*kind.decay_s))
        reflections += ringing * 10 ** (rng.uniform(0, 25) / 20) * 2 / np.abs(ringing).sum()
    response = np.concatenate([[1], reflections])
    colour_db = rng.normal(0, kind.colour_db, 8)
    hz = np.fft.rfftfreq(512, 1 / RATE_HZ)
    colour = 10 ** (np.interp(hz, np.geomspace(80, 8000, len(colour_db)), colour_db) / 20)
    microphone = np.fft.fftshift(np.fft.irfft(colour)) * np.hanning(512)
    return np.convolve(response, microphone).astype(np.float32)


def through(utterances: Sequence[Samples], response: Samples) -> list[Samples]:
    """Apply an impulse response."""
    return [oaconvolve(utterance, response)[: len(utterance)] for utterance in utterances]


def _silence(rng: Generator) -> Samples:
    return np.zeros(int(rng.uniform(*BETWEEN_UTTERANCES_S) * RATE_HZ), np.float32)
