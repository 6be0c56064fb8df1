"""The network's input: log-mel filterbank energies, less their mean over the window (CMN)."""

from functools import cache
from typing import Annotated

import msgspec
import numpy as np
from msgspec import Meta
from numpy.typing import NDArray

from edge_intox import kernels
from edge_intox.audio import RATE_HZ, Samples

Features = NDArray[np.float32]  # (frame, band)

TINY = np.finfo(np.float32).tiny
# With fewer, some of the frequency ranges that the cues measure would hold no band.
MIN_BANDS, MAX_BANDS = 32, 128


class FilterbankSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Stored with each model, which works only on the features that it learned from."""

    bands: Annotated[int, Meta(ge=MIN_BANDS, le=MAX_BANDS)] = 64
    frame_samples: int = 400  # 25 ms, under a Hann window
    hop_samples: int = 160  # 10 ms
    fft_samples: int = 512
    low_hz: Annotated[float, Meta(ge=0, le=250)] = 60.0
    # Resamplers begin to roll off at 7.3 kHz; staying below makes every source rate look alike.
    high_hz: Annotated[float, Meta(ge=5000, le=RATE_HZ / 2)] = 7200.0
    # The log has a floor this far below the median band. That hides quantization noise and
    # digital silence, and unlike a fixed floor it moves with the gain.
    range_db: float = 30.0
    # This many bins of the spectrum itself follow the bands, from `low_hz` up. Mel bands are too
    # wide to resolve the harmonics of a deep voice.
    harmonic_bins: Annotated[int, Meta(ge=0)] = 0

    def __post_init__(self) -> None:
        if not 0 < self.hop_samples <= self.frame_samples <= self.fft_samples:
            raise ValueError("a hop must fit in a frame, and a frame in the FFT")
        if self.harmonic_bins > self.fft_samples // 4:
            raise ValueError("the harmonic bins must lie below 4 kHz")

    def features_shape(self, samples: int) -> tuple[int, int]:
        frames = (samples - self.frame_samples) // self.hop_samples + 1
        return frames, self.bands + self.harmonic_bins

    def frames_in(self, seconds: float) -> int:
        return max(round(seconds * RATE_HZ / self.hop_samples), 1)

    def edges_mel(self) -> NDArray[np.floating]:
        """Each triangle peaks at one of these, and ends at its two neighbours."""
        return np.linspace(mel(self.low_hz), mel(self.high_hz), self.bands + 2)


# One spectrum serves every cue: 40 ms resolves harmonics, and a hop of 20 ms resolves phones.
WITH_HARMONICS = FilterbankSettings(
    frame_samples=640, hop_samples=320, fft_samples=640, harmonic_bins=80
)


class Filterbank:
    def __init__(self, settings: FilterbankSettings) -> None:
        self.settings = settings
        self.taper = np.hanning(settings.frame_samples).astype(np.float32)
        edges = settings.edges_mel()
        bins = mel(np.fft.rfftfreq(settings.fft_samples, 1 / RATE_HZ))
        distance = np.abs(bins[:, None] - edges[1:-1]) / (edges[1] - edges[0])
        first = int(settings.low_hz * settings.fft_samples / RATE_HZ)
        harmonics = np.eye(len(bins), settings.harmonic_bins, -first)
        filters = np.hstack([np.maximum(1 - distance, 0), harmonics])
        self.filters = kernels.BandedMatrix(filters, columns_at_once=8)

    def __call__(self, samples: Samples) -> Features:
        """Gain and DC offset make no difference to the result."""
        return self.features(self.power(samples))

    def power(self, samples: Samples) -> Features:
        hop, size = self.settings.hop_samples, self.settings.fft_samples
        spectra = kernels.stft_magnitudes(samples, self.taper, hop, size)
        return self.filters(np.square(spectra, out=spectra))

    def features(self, power: Features) -> Features:
        # Not `.mean()`: it rounds differently, and int8 quantization turns that into a change of
        # about 0.01 in every score.
        average = np.full(len(power), 1 / len(power), np.float32)
        median = kernels.median((average @ power)[: self.settings.bands])
        features: Features = power + (median * 10 ** (-self.settings.range_db / 10) + TINY)
        features -= average @ np.log(features, out=features)
        return features


@cache
def subbands(settings: FilterbankSettings, low_hz: float, high_hz: float, count: int) -> Features:
    """Divide a range into equal parts of the mel scale. Return (part, band): 1 where it peaks."""
    edges = np.linspace(mel(low_hz), mel(high_hz), count + 1)
    parts = np.searchsorted(edges, settings.edges_mel()[1:-1]) - 1
    return np.asarray(parts == np.arange(count)[:, None], np.float32)


def mel(hz: float | NDArray[np.floating]) -> NDArray[np.float64]:
    return np.asarray(1127 * np.log1p(np.asarray(hz) / 700), np.float64)
