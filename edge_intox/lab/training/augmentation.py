"""Online augmentation: windows that are made for each batch, each in a new car and at a new tempo.

Most speakers have only seconds of speech. From the cached examples alone, a network would know them
by their noise and their cabin, and would know their tempo by their words.
"""

import dataclasses

import numpy as np
import soxr
from msgspec.structs import replace
from numpy.lib.stride_tricks import sliding_window_view
from numpy.random import Generator
from numpy.typing import NDArray

from edge_intox.audio import RATE_HZ
from edge_intox.frontend.fbank import Features, Filterbank, FilterbankSettings
from edge_intox.frontend.segmenter import WINDOW
from edge_intox.lab.simulator import cabin, effects
from edge_intox.lab.simulator.noise import Noise, looped
from edge_intox.lab.simulator.pitch import HOP, frame_levels_db
from edge_intox.lab.simulator.timing import time_map
from edge_intox.lab.training.examples import any_snr_db

MAX_LOG_DURATION = 0.25
# The fastest tempo takes this many times a window's length from the recording.
EXCERPT = 1.5
ROADS, ROAD_SAMPLES = 300, 2 * WINDOW
CARS, ROOMS, DRY_SHARE = 1000, 500, 0.3


class OnlineAugmenter:
    """The tempo changes by where the frames are taken, so no vocoder leaves its trace."""

    def __init__(self, noise: Noise, settings: FilterbankSettings, rng: Generator) -> None:
        self._settings = settings
        self._end_to_end = Filterbank(replace(settings, hop_samples=settings.frame_samples))
        self._roads = [looped(noise.varied(rng), ROAD_SAMPLES, rng) for _ in range(ROADS)]
        kinds = [cabin.CAR] * CARS + [cabin.ROOM] * ROOMS
        self._responses = [cabin.random_response(rng, kind) for kind in kinds]

    def draw(
        self, speech: NDArray[np.int16], speed: float, frames: int, rng: Generator
    ) -> tuple[Features, float]:
        """Return a window, and the log of its duration beside the recording's."""
        size, hop = self._settings.frame_samples, self._settings.hop_samples
        frames = min(frames, self._settings.features_shape(WINDOW)[0])
        places = rng.integers(len(speech)) + np.arange(round(frames * hop * EXCERPT))
        excerpt = speech[places % len(speech)].astype(np.float32)
        excerpt = soxr.resample(excerpt, RATE_HZ * speed, RATE_HZ, "MQ")

        # Pauses change on their own, since a speaking style changes them far more than alcohol.
        log_duration = rng.uniform(-MAX_LOG_DURATION, MAX_LOG_DURATION)
        stretch = float(np.exp(log_duration) * speed - 1)
        changes = dataclasses.replace(effects.speaking_style(rng), speech_duration=stretch)
        level_db = frame_levels_db(np.diff(excerpt), (len(excerpt) - size) // HOP)
        positions = time_map(level_db, np.zeros(len(level_db), bool), changes, rng)
        starts = np.resize(positions * HOP, frames).astype(int)

        excerpt = excerpt[: starts.max() + size]
        if rng.random() > DRY_SHARE:
            (excerpt,) = cabin.through([excerpt], self._responses[rng.integers(CARS + ROOMS)])
        spoken = sliding_window_view(excerpt, size)[starts]
        road = self._roads[rng.integers(ROADS)][rng.integers(WINDOW) :]
        noise = sliding_window_view(road, size)[: frames * hop : hop]
        gain = np.float32(spoken.std() * 10 ** (-any_snr_db(rng) / 20))
        return self._end_to_end((spoken + gain * noise).ravel()), log_duration
