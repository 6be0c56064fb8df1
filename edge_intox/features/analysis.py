"""What the cues of one window are measured from. Each part is computed once, when first needed."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edge_intox.audio import RATE_HZ, Samples
from edge_intox.frontend.f0 import MAX_EXCURSION_SEMITONES, track_f0
from edge_intox.frontend.fbank import Features, FilterbankSettings, subbands
from edge_intox.frontend.runs import runs
from edge_intox.frontend.segmenter import Joins
from edge_intox.kernels import Floats
from edge_intox.network.frames import MIN_PAUSE_S, Frames

# Below this range a car's noise dominates, and above it microphones differ most.
LOW_HZ, HIGH_HZ = 260, 4712
SUBBANDS = 8
# Spectral subtraction takes out this many times a subband's noise.
NOISE_MARGIN = 2
# A longer silence is the end of what was being said.
MAX_PAUSE_S = 0.95
# A pause lasts while speech is less probable than this. Noise can mask weak sounds, so it counts by
# this power of its probability.
PAUSE_SPEECH, PAUSE_DOUBT = 0.7, 4


class Pause(NamedTuple):
    seconds: float
    certainty: float


class Levels(NamedTuple):
    power: Features  # (subband, frame)
    noise: Features  # of each subband: the most in its quietest twelfth of frames
    loud: Features  # the least in its loudest tenth

    def denoised(self) -> Features:
        """The power after spectral subtraction."""
        return np.asarray(np.maximum(self.power - NOISE_MARGIN * self.noise[:, None], 0))


@dataclass
class WindowAnalysis:
    samples: Samples
    fbank: FilterbankSettings
    mel_power: Features
    embedding: Floats
    readouts: dict[str, Floats]  # the network's, by name
    frames: Frames | None = None  # from a network that labels them
    joins: Joins = ()

    @cached_property
    def f0_semitones(self) -> Floats:
        """Of the voiced frames."""
        if not self.frames:
            return track_f0(self.samples)
        return self.frames.f0_semitones[self.voiced]

    @cached_property
    def voiced(self) -> NDArray[np.intp]:
        """The frames in which the main voice is voiced, without octave errors and creak."""
        frames = np.flatnonzero(self._labels.voiced > 0.5)
        f0 = self._labels.f0_semitones[frames]
        median = np.sort(f0)[len(f0) // 2] if len(f0) else 0
        return frames[np.abs(f0 - median) < MAX_EXCURSION_SEMITONES]

    @cached_property
    def times_s(self) -> Floats:
        """Of each frame, and of the end, with the silences that were cut out put back."""
        times = np.arange(len(self.mel_power) + 1) * self._hop_s
        for frame, cut_s in self._join_frames:
            times[frame:] += cut_s
        return times

    @cached_property
    def speech_s(self) -> float:
        return max(float(self._labels.speech.sum()), 1) * self._hop_s

    @cached_property
    def phones(self) -> float:
        return max(float(self._labels.onset.sum()), 1)

    @cached_property
    def pauses(self) -> list[Pause]:
        """Of the main voice. Those at the window's ends are left out, having no known length."""
        if self.joins is None:
            return []
        speech, pauses = self._labels.speech.copy(), []
        for frame, _ in self._join_frames:
            speech[frame - 1 : frame + 1] = 0
        for start, end in runs(speech < PAUSE_SPEECH).tolist():
            seconds = round(float(self.times_s[end] - self.times_s[start]), 3)
            if start > 0 and end < len(speech) and MIN_PAUSE_S <= seconds <= MAX_PAUSE_S:
                pauses.append(Pause(seconds, float(1 - speech[start:end].min()) ** PAUSE_DOUBT))
        return pauses

    @cached_property
    def subband_levels(self) -> Levels:
        return self.levels(SUBBANDS)

    @cached_property
    def subband_power(self) -> Features:
        return self.subband_levels.denoised()

    @cached_property
    def frame_power(self) -> Floats:
        return np.asarray(self.subband_power.sum(axis=0))

    @cached_property
    def vowel_power(self) -> np.float32:
        """The 90th percentile of `frame_power`. Levels relative to it change little in noise."""
        power: np.float32 = np.sort(self.frame_power)[len(self.frame_power) * 9 // 10]
        return power

    def levels(self, count: int) -> Levels:
        """In `count` subbands."""
        power = subbands(self.fbank, LOW_HZ, HIGH_HZ, count) @ self.mel_power.T
        ordered, frames = np.sort(power), len(self.mel_power)
        return Levels(power, ordered[:, frames // 12], ordered[:, frames * 9 // 10])

    @property
    def _labels(self) -> Frames:
        assert self.frames  # a model that has a cue for them and no labels does not load
        return self.frames

    @property
    def _hop_s(self) -> float:
        return self.fbank.hop_samples / RATE_HZ

    @property
    def _join_frames(self) -> list[tuple[int, float]]:
        size, hop = self.fbank.frame_samples, self.fbank.hop_samples
        return [(max((at - size // 2) // hop + 1, 1), cut_s) for at, cut_s in self.joins or ()]
