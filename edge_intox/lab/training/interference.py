"""All that reaches the microphone besides the voice, as banks of short-time spectra.

Spectra add as sounds do, so a window's noise costs one addition and no transform.
"""

from collections.abc import Sequence

import numpy as np
import scipy.fft
from numpy.random import Generator
from numpy.typing import NDArray

from edge_intox import kernels
from edge_intox.audio import RATE_HZ, Samples
from edge_intox.frontend.fbank import Filterbank
from edge_intox.lab.simulator import cabin
from edge_intox.lab.simulator.noise import Noise, change_speed, looped
from edge_intox.lab.training.examples import Examples

Spectra = NDArray[np.complex64]  # (frame, frequency)

CLIP_SAMPLES = 6 * RATE_HZ
MAX_CLIPS, CLIPS_PER_SPEAKER = 600, 4
# A talker who is slowed and raised this far stands in for a singer.
SUNG_SHARE, SUNG_STRETCH = 0.15, (1.5, 4.0)
WITH_MUSIC_SHARE = 0.25


def spectra_of(frames: NDArray[np.float32], filterbank: Filterbank) -> Spectra:
    spectra: Spectra = scipy.fft.rfft(frames * filterbank.taper, filterbank.settings.fft_samples)
    return spectra


class Interference:
    """Every clip has a power of about 1."""

    def __init__(
        self, noise: Noise, speakers: Sequence[Examples], filterbank: Filterbank, rng: Generator
    ) -> None:
        self._filterbank = filterbank
        clips = range(min(MAX_CLIPS, CLIPS_PER_SPEAKER * len(speakers)))
        self.roads = [self._clip(noise.varied(rng), rng) for _ in clips]
        self.sounds = [self._clip(noise.non_speech(rng), rng, cabin.CAR) for _ in clips]
        self.talkers = [self._talker(speakers[index % len(speakers)], rng) for index in clips]

    def _talker(self, speaker: Examples, rng: Generator) -> Spectra:
        take = speaker.takes[0]
        speech = speaker.pcm[take.start : take.start + take.frames].ravel().astype(np.float32)
        stretch = 1.0
        if rng.random() < SUNG_SHARE:
            speech, stretch = change_speed(speech, rng), rng.uniform(*SUNG_STRETCH)
        clip = self._clip(speech, rng, cabin.CAR if rng.random() < 0.6 else cabin.ROOM, stretch)
        if rng.random() < WITH_MUSIC_SHARE:
            return 0.8 * clip + rng.uniform(0.2, 0.7) * self.sounds[rng.integers(len(self.sounds))]
        return clip

    def _clip(
        self,
        sound: Samples,
        rng: Generator,
        kind: cabin.Acoustics | None = None,
        stretch: float = 1,
    ) -> Spectra:
        settings, sound = self._filterbank.settings, looped(sound, CLIP_SAMPLES, rng)
        if kind:
            (sound,) = cabin.through_cabin([sound], rng, kind)
            sound /= sound.std() or 1
        hop = round(settings.hop_samples / stretch)
        frames = kernels.frames_of(np.ascontiguousarray(sound), settings.frame_samples, hop)
        return spectra_of(frames[: settings.features_shape(CLIP_SAMPLES)[0]], self._filterbank)
