"""Online augmentation: every window gets a new tempo, cabin and noise, and its references follow.

Most speakers have only seconds of speech. From stored windows, a network would know them by their
noise and their cabin, and would know their tempo by their words.
"""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
import scipy.fft
from numpy.lib.stride_tricks import sliding_window_view
from numpy.random import Generator
from numpy.typing import NDArray

from edge_intox.audio import RATE_HZ, Samples
from edge_intox.frontend.fbank import Features, Filterbank, FilterbankSettings
from edge_intox.frontend.runs import runs
from edge_intox.lab.simulator import cabin
from edge_intox.lab.simulator.effects import Effects
from edge_intox.lab.simulator.noise import Noise
from edge_intox.lab.simulator.pitch import HOP
from edge_intox.lab.simulator.timing import FRAME_S, Track, time_map
from edge_intox.lab.training.examples import Examples, Take
from edge_intox.lab.training.interference import Interference, Spectra, amplitude_of, spectra_of
from edge_intox.lab.training.references import UNKNOWN_PHONE, References
from edge_intox.network.frames import MIN_PAUSE_S

# Playback speeds, each of which makes another person. Resampling by these keeps the FFTs short.
SPEEDS = (5 / 6, 9 / 10, 1.0, 10 / 9, 6 / 5)
# A window is cut from a stretch of so many times its length, in blocks of so many samples.
SOURCE_FACTOR, SOURCE_BLOCK = 1.3, 17280

ACOUSTICS = {None: 0.2, cabin.CAR: 0.27, cabin.ROOM: 0.18, cabin.ENCLOSED: 0.35}
RESPONSES_PER_CLIP = 4
SECOND_SOURCE_SHARE, TALKER_SHARE = 0.45, 0.55
SOUND_BELOW_DB, TALKER_BELOW_DB = (3, 22), (6, 22)
# A second source keeps the VAD open while the driver is silent, for up to this share of a window.
ABSENT_SHARE, MAX_ABSENT = 0.4, 0.65
# With less of the main voice than this, nothing would tell it from a second one.
MIN_SPEECH_SHARE = 0.2
MAX_SILENT_FRAMES = 60
NARROWBAND_SHARE, NARROWBAND_HZ = 0.03, 3800
MASKED_SHARE = 0.3

# The columns of a window's targets. NaN is unknown. The last is a second source's amplitude beside
# the voice's, over the whole window.
SPEECH, VOICED, ONSET, F0, PHONE, SECOND = COLUMNS = range(6)
Targets = NDArray[np.float32]


class Scene(NamedTuple):
    """Where a voice is heard."""

    response: int | None
    road: Spectra
    snr_db: float
    second: Spectra | None
    below_db: float
    is_narrowband: bool


class OnlineAugmenter:
    """The tempo changes by where the frames are taken, so no vocoder leaves its trace."""

    def __init__(
        self,
        noise: Noise,
        speakers: Sequence[Examples],
        settings: FilterbankSettings,
        rng: Generator,
    ) -> None:
        self.settings, self._filterbank = settings, Filterbank(settings)
        self._banks = Interference(noise, speakers, self._filterbank, rng)
        count = RESPONSES_PER_CLIP * len(self._banks.roads)
        kinds = rng.choice(len(ACOUSTICS), count, p=list(ACOUSTICS.values()))
        self._responses = [
            cabin.random_response(rng, kind) if (kind := list(ACOUSTICS)[index]) else np.ones(1)
            for index in kinds
        ]
        self._transfer = cache(self._transfer_function)

    def scene(self, rng: Generator, hardness: float = 1.0) -> Scene:
        """With a `hardness` below 1, so much fewer have a cabin or a second source."""
        banks, is_talker = self._banks, rng.random() < TALKER_SHARE
        second = _any(banks.talkers if is_talker else banks.sounds, rng)
        return Scene(
            int(rng.integers(len(self._responses))) if rng.random() < hardness else None,
            _any(banks.roads, rng),
            rng.uniform(20, 45) if rng.random() < 0.35 else rng.uniform(4, 20),
            second if rng.random() < SECOND_SOURCE_SHARE * hardness else None,
            rng.uniform(*(TALKER_BELOW_DB if is_talker else SOUND_BELOW_DB)),
            rng.random() < NARROWBAND_SHARE,
        )

    def speech(
        self,
        speaker: Examples,
        take: Take,
        speed: float,
        timing: Effects,
        scene: Scene,
        frames: int,
        rng: Generator,
    ) -> tuple[Features, Targets]:
        size, hop = self.settings.frame_samples, self.settings.hop_samples
        length = int(np.ceil(frames * hop * SOURCE_FACTOR / SOURCE_BLOCK)) * SOURCE_BLOCK
        kept = _without_long_silences(speaker, take)
        source = kept[(rng.integers(len(kept)) + np.arange(length // HOP)) % len(kept)]
        known = np.asarray(speaker.references)[source]
        spectrum = scipy.fft.rfft(np.asarray(speaker.pcm)[source].ravel().astype(np.float32))
        if scene.response is not None:
            spectrum *= self._transfer(scene.response, length)
        audio: Samples = scipy.fft.irfft(spectrum, round(length / speed))

        positions = time_map(known["silent"], timing, rng)
        is_heard = np.ones(len(positions), bool)
        if scene.second is not None and rng.random() < ABSENT_SHARE:
            positions, is_heard = _with_an_absence(positions, known, frames * hop // HOP, rng)
        # Where each frame is centred among `positions`. If those run out, the tempo is lowered.
        last = min(frames * hop / HOP, len(positions) - 1)
        centres = np.linspace(0, last, frames, endpoint=False)
        middles = np.interp(centres, np.arange(len(positions)), positions) * HOP / speed
        wrapped = np.concatenate([audio[-size // 2 :], audio, audio[:size]])
        spoken = sliding_window_view(wrapped, size)[middles.astype(int)]
        spectra = spectra_of(spoken, self._filterbank)
        spectra *= (is_heard[centres.astype(int)] / (audio.std() or 1)).astype(np.float32)[:, None]

        targets = _targets(known, positions, is_heard, centres)
        targets[:, F0] += np.nan if take.rendered else 12 * np.log2(speed)
        if scene.second is not None and targets[:, SPEECH].mean() >= MIN_SPEECH_SHARE:
            second = _stretch(scene.second, frames, rng) * _gain(scene.below_db)
            targets[:, SECOND] = amplitude_of(second, self._filterbank)
            spectra += second
        return self._features(spectra, scene, rng), targets

    def non_speech(self, frames: int, rng: Generator) -> tuple[Features, Targets]:
        targets = np.zeros((frames, len(COLUMNS)), np.float32)
        targets[:, F0], targets[:, PHONE] = np.nan, UNKNOWN_PHONE
        sound = _stretch(_any(self._banks.sounds, rng), frames, rng).copy()
        return self._features(sound, self.scene(rng), rng), targets

    def _features(self, spectra: Spectra, scene: Scene, rng: Generator) -> Features:
        spectra += _stretch(scene.road, len(spectra), rng) * _gain(scene.snr_db)
        if scene.is_narrowband:
            spectra[:, NARROWBAND_HZ * self.settings.fft_samples // RATE_HZ :] = 0
        power = self._filterbank.filters(np.square(np.abs(spectra)))
        features = self._filterbank.features(power)
        if rng.random() < MASKED_SHARE:  # frequency masking, as in SpecAugment
            low = rng.integers(self.settings.bands)
            features[:, low : min(low + rng.integers(1, 7), self.settings.bands)] = 0
        return features

    def _transfer_function(self, index: int, length: int) -> Spectra:
        """Without the response's delay, so that the references still fit in time."""
        response = np.pad(self._responses[index], (0, length))[:length].astype(np.float32)
        energy = np.cumsum(response**2)
        delay = np.searchsorted(energy, energy[-1] / 4)
        transfer: Spectra = scipy.fft.rfft(np.roll(response, -delay))
        return transfer


def _without_long_silences(speaker: Examples, take: Take) -> NDArray[np.intp]:
    """The frames of a take that the segmenter would keep."""
    silences = runs(np.asarray(speaker.references)["silent"][take.start : take.start + take.frames])
    is_kept, edge = np.ones(take.frames, bool), MAX_SILENT_FRAMES // 4
    for start, end in silences[silences[:, 1] - silences[:, 0] > MAX_SILENT_FRAMES].tolist():
        is_kept[start + edge : end - edge] = False
    return take.start + np.flatnonzero(is_kept)


def _with_an_absence(
    positions: Track, known: References, needed: int, rng: Generator
) -> tuple[Track, NDArray[np.bool_]]:
    """Draw one silent frame out, and mute it."""
    count = int(rng.uniform(0.15, MAX_ABSENT) * needed)
    silent = np.flatnonzero(known["silent"][positions[: needed - count].astype(int)])
    place = rng.choice(silent) if len(silent) else 0
    is_heard = np.ones(len(positions) + count, bool)
    is_heard[place : place + count] = False
    return np.insert(positions, place, np.full(count, positions[place])), is_heard


def _targets(
    known: References, positions: Track, is_heard: NDArray[np.bool_], centres: Track
) -> Targets:
    mapped, at = known[np.rint(positions).astype(int)], np.rint(centres).astype(int)
    is_speech = np.ones(len(positions), bool)
    for start, end in runs(mapped["silent"] | ~is_heard).tolist():
        is_speech[start:end] = (end - start) * FRAME_S < MIN_PAUSE_S * (1 if start else 0.5)
    targets = np.zeros((len(centres), len(COLUMNS)), np.float32)
    targets[:, SPEECH] = is_speech[at]
    targets[:, F0] = np.where(is_heard[at], mapped["f0"][at], np.nan)
    targets[:, VOICED] = np.isfinite(targets[:, F0])
    targets[:, PHONE] = np.where(is_heard[at], mapped["phone"][at], UNKNOWN_PHONE)
    # Each onset is shared between the two frames that it falls between.
    onsets = np.flatnonzero(known["onset"] == 1) - 0.5
    places = np.interp(onsets, positions, np.arange(len(positions)), np.inf, np.inf) / centres[1]
    shares = 1 - np.abs(places[:, None] - np.arange(len(centres)))
    is_aligned = np.isfinite(mapped["onset"][at])
    targets[:, ONSET] = np.where(is_aligned, shares.clip(0).sum(axis=0).clip(max=1), np.nan)
    return targets


def _gain(below_db: float) -> np.float32:
    return np.float32(10 ** (-below_db / 20))


def _any(clips: list[Spectra], rng: Generator) -> Spectra:
    return clips[rng.integers(len(clips))]


def _stretch(clip: Spectra, frames: int, rng: Generator) -> Spectra:
    start = rng.integers(len(clip) - frames)
    return clip[start : start + frames]
