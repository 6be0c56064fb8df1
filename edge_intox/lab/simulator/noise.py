"""Sounds other than speech: from a folder of recordings, and synthesized."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import soxr
from numpy.random import Generator

from edge_intox.audio import RATE_HZ, Samples
from edge_intox.audio.recording import load_recording
from edge_intox.lab.simulator.folders import recordings_for

# Recordings in subfolders of these names are sounds that come and go, not a car's background.
FOREGROUND_FOLDERS = {"music", "events"}
SYNTHESIZED_SAMPLES = 1 << 18  # 16 s
SYNTHESIZED_ROADS = 64


@dataclass(frozen=True)
class Noise:
    background: Sequence[Samples] = ()
    foreground: Sequence[Samples] = ()

    @staticmethod
    @cache
    def load(folder: Path | None, split: str) -> Noise:
        """Read a folder's recordings for "train", or those for "test"."""
        if folder is None:
            return Noise()
        background: list[Samples] = []
        foreground: list[Samples] = []
        for path in recordings_for(split, folder):
            passing = FOREGROUND_FOLDERS.intersection(path.relative_to(folder).parts)
            (foreground if passing else background).append(load_recording(path))
        return Noise(background, foreground)

    def recorded(self, rng: Generator) -> Samples:
        """A background as it was recorded; a synthesized one if there are no recordings."""
        return _choose(self.background, rng) if self.background else road_noise(rng)

    def varied(self, rng: Generator) -> Samples:
        """A background for training, where a few recordings must stand for every car."""
        if not self.background or rng.random() < 0.4:
            return change_speed(_road(int(rng.integers(SYNTHESIZED_ROADS))), rng)
        return change_speed(_choose(self.background, rng), rng)

    def non_speech(self, rng: Generator) -> Samples:
        """Something that the VAD could take for speech."""
        kind = rng.random()
        if kind < 0.6 and self.foreground:
            return change_speed(_choose(self.foreground, rng), rng)
        if kind < 0.7:
            return tune(rng)
        if kind < 0.93:
            return wail(rng)
        sound = self.varied(rng)
        swell_db = _wander(len(sound), rng.uniform(0.1, 1), rng) * 6
        return np.asarray(sound * 10 ** (swell_db / 20), np.float32)


def synthesized_notes(folder: Path | None, split: str) -> list[str]:
    """Say so if `Noise.load` finds no car's background to use."""
    if Noise.load(folder, split).background:
        return []
    cause = f"--noise has no background for {split}" if folder else "no --noise was given"
    return [f"{cause}, so road noise was synthesized"]


def road_noise(rng: Generator) -> Samples:
    """Tyre rumble, wind, and an engine's orders, at a speed that drifts."""
    hz = np.fft.rfftfreq(SYNTHESIZED_SAMPLES, 1 / RATE_HZ)
    rumble = (1 + (hz / rng.uniform(60, 250)) ** 2) ** (-rng.uniform(1, 2.2) / 2)
    wind = 10 ** (rng.uniform(-50, -22) / 20) / np.sqrt(1 + (hz / rng.uniform(600, 3000)) ** 2)
    spectrum = (rumble + wind) * (hz > 20) * np.exp(2j * np.pi * rng.random(len(hz)))
    road = np.fft.irfft(spectrum)
    road *= 10 ** (_wander(len(road), 2.0, rng) * rng.uniform(0, 1.5) / 20) / road.std()
    firing_hz = rng.uniform(25, 100) * (1 + 0.03 * _wander(len(road), 4.0, rng))
    phase = 2 * np.pi * np.cumsum(firing_hz, dtype=np.float64) / RATE_HZ
    engine = sum(np.sin(order * phase) * rng.random() / order**1.5 for order in range(1, 7))
    return np.asarray(road + engine * rng.uniform(0, 1), np.float32)


@cache
def _road(index: int) -> Samples:
    return road_noise(np.random.default_rng(index))


def tune(rng: Generator) -> Samples:
    """Random notes on a few random instruments."""
    sound = np.zeros(SYNTHESIZED_SAMPLES, np.float32)
    beat = int(rng.uniform(0.1, 0.5) * RATE_HZ)
    for _ in range(rng.integers(1, 4)):
        root_hz, decay_s = 2 ** rng.uniform(6, 9), 10 ** rng.uniform(-1, 0.5)
        vibrato, attack_s = rng.choice([0, 0.01, 0.02]), 10 ** rng.uniform(-2.5, -0.8)
        orders = np.arange(1, rng.integers(3, 24))
        timbre = rng.random(len(orders)) / orders ** rng.uniform(0.3, 1.5)
        cycle = timbre @ np.sin(np.outer(orders, np.linspace(0, 2 * np.pi, 1024, endpoint=False)))
        start = 0
        while start < len(sound):
            note = sound[start : start + beat * rng.integers(1, 4)]
            t = np.arange(len(note)) / RATE_HZ
            hz = root_hz * 2 ** (rng.integers(13) / 12) * (1 + vibrato * np.sin(35 * t))
            wave = cycle[(np.cumsum(hz) / RATE_HZ * len(cycle)).astype(int) % len(cycle)]
            note += wave * np.exp(-t / decay_s) * np.minimum(t / attack_s, 1) * rng.random()
            start += len(note)
    return sound


def wail(rng: Generator) -> Samples:
    """A harmonic tone that glides and breaks off: between a siren, a cry and a sung vowel."""
    length = SYNTHESIZED_SAMPLES
    glide = _wander(length, 10 ** rng.uniform(-1.1, 0.3), rng) * rng.uniform(0.05, 0.45)
    phase = np.cumsum(2 ** (rng.uniform(7.3, 10.3) + glide), dtype=np.float64) / RATE_HZ % 1
    orders = np.arange(1, rng.integers(3, 14))
    timbre = rng.random(len(orders)) / orders ** rng.uniform(0, 1.2)
    tone = sum(gain * np.sin(2 * np.pi * n * phase) for n, gain in zip(orders, timbre, strict=True))
    gate = 4 * (_wander(length, rng.uniform(0.2, 1), rng) + rng.uniform(0, 3))
    return np.asarray(tone * gate.clip(0, 1), np.float32)


def looped(sound: Samples, length: int, rng: Generator) -> Samples:
    """Return `length` samples from a random place, with a power of 1."""
    stretch = np.resize(np.roll(sound, rng.integers(len(sound))), length)
    return np.asarray(stretch / (stretch.std() or 1), np.float32)


def _choose(sounds: Sequence[Samples], rng: Generator) -> Samples:
    weights = np.sqrt([len(sound) for sound in sounds])
    return sounds[rng.choice(len(sounds), p=weights / weights.sum())]


def change_speed(sound: Samples, rng: Generator) -> Samples:
    return np.asarray(soxr.resample(sound, RATE_HZ * 2 ** rng.uniform(-0.3, 0.6), RATE_HZ, "LQ"))


def _wander(length: int, period_s: float, rng: Generator) -> Samples:
    """A random curve with a deviation of about 1."""
    knots = rng.normal(size=int(length / RATE_HZ / period_s) + 2)
    curve = np.interp(np.arange(length) / RATE_HZ / period_s, np.arange(len(knots)), knots)
    return curve.astype(np.float32)
