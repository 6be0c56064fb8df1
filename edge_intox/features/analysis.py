"""What the cues of one window are measured from. Each part is computed once, when first needed."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from edge_intox.audio import Samples
from edge_intox.frontend.f0 import track_f0
from edge_intox.frontend.fbank import Features, FilterbankSettings, subbands
from edge_intox.kernels import Floats

# Below this range a car's noise dominates, and above it microphones differ most.
LOW_HZ, HIGH_HZ = 260, 4712
SUBBANDS = 8
# A subband's noise is taken to be this many times the power of its quietest twelfth of frames.
NOISE_MARGIN = 2


@dataclass
class WindowAnalysis:
    samples: Samples
    fbank: FilterbankSettings
    mel_power: Features
    embedding: Floats
    readouts: dict[str, Floats]  # the network's, by name

    @cached_property
    def f0_semitones(self) -> Floats:
        """Of the voiced frames."""
        return track_f0(self.samples)

    @cached_property
    def subband_power(self) -> Features:
        return self.denoised_power(SUBBANDS)

    @cached_property
    def frame_power(self) -> Floats:
        return np.asarray(self.subband_power.sum(axis=0))

    @cached_property
    def vowel_power(self) -> np.float32:
        """The 90th percentile of `frame_power`. Levels relative to it change little in noise."""
        return np.float32(np.sort(self.frame_power)[len(self.frame_power) * 9 // 10])

    def denoised_power(self, count: int) -> Features:
        """Return (subband, frame) for `count` subbands, after spectral subtraction."""
        power = subbands(self.fbank, LOW_HZ, HIGH_HZ, count) @ self.mel_power.T
        power -= NOISE_MARGIN * np.sort(power)[:, len(self.mel_power) // 12, None]
        return np.asarray(np.maximum(power, 0, out=power))
