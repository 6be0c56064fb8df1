"""All that reaches the microphone besides the voice, as banks of short-time spectra.

Spectra add as sounds do, so a window's noise costs one addition and no transform.
"""

from collections.abc import Sequence

import numpy as np
import scipy.fft
import soxr
from numpy.random import Generator
from numpy.typing import NDArray

from edge_intox import kernels
from edge_intox.audio import RATE_HZ, Samples
from edge_intox.frontend.fbank import Filterbank
from edge_intox.lab.simulator import cabin
from edge_intox.lab.simulator.noise import Noise, looped
from edge_intox.lab.training.examples import Examples

Spectra = NDArray[np.complex64]  # (frame, frequency)

CLIP_SAMPLES = 6 * RATE_HZ
MAX_CLIPS, CLIPS_PER_SPEAKER = 600, 4
# Of the other voices. A cry is a song played this much faster: a child's pitch and formants.
SUNG_SHARE, CRIED_SHARE, CRY_SPEEDS = 0.35, 0.12, (1.3, 2.0)
WITH_MUSIC_SHARE = 0.35


def spectra_of(frames: NDArray[np.float32], filterbank: Filterbank) -> Spectra:
    spectra: Spectra = scipy.fft.rfft(frames * filterbank.taper, filterbank.settings.fft_samples)
    return spectra


def amplitude_of(spectra: Spectra, filterbank: Filterbank) -> float:
    """The root mean square of the sound, by Parseval's theorem."""
    power = np.vdot(spectra, spectra).real / spectra.size
    return float(np.sqrt(power / (filterbank.taper @ filterbank.taper)))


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
        if (kind := rng.random()) < CRIED_SHARE:
            speech = soxr.resample(speaker.song, RATE_HZ * rng.uniform(*CRY_SPEEDS), RATE_HZ, "LQ")
        elif kind < CRIED_SHARE + SUNG_SHARE:
            speech = speaker.song
        clip = self._clip(speech, rng, cabin.CAR if rng.random() < 0.6 else cabin.ROOM)
        if rng.random() < WITH_MUSIC_SHARE:
            return 0.8 * clip + rng.uniform(0.2, 0.7) * self.sounds[rng.integers(len(self.sounds))]
        return clip

    def _clip(self, sound: Samples, rng: Generator, kind: cabin.Acoustics | None = None) -> Spectra:
        settings, sound = self._filterbank.settings, looped(sound, CLIP_SAMPLES, rng)
        if kind:
            (sound,) = cabin.through_cabin([sound], rng, kind)
            sound /= sound.std() or 1
        sound = np.ascontiguousarray(sound)
        frames = kernels.frames_of(sound, settings.frame_samples, settings.hop_samples)
        return spectra_of(frames, self._filterbank)
