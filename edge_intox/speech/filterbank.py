"""The network's input: log-mel bands, less their mean over the window (Wang et al. 2019)."""

import msgspec
import numpy as np
from numpy.typing import NDArray

from edge_intox.audio import RATE_HZ, Samples
from edge_intox.speech.spectra import Weights, magnitudes

Features = NDArray[np.float32]

TINY = np.finfo(np.float32).tiny


class FilterbankSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Stored with each model, which works only on the features that it learned from."""

    bands: int = 64
    frame_samples: int = 400  # 25 ms, under a Hann window
    hop_samples: int = 160  # 10 ms
    fft_samples: int = 512
    low_hz: float = 60.0
    # Resamplers begin to roll off at 7.3 kHz; staying below makes every source rate look alike.
    high_hz: float = 7200.0
    # Power this far below the median band is levelled off. That hides quantization noise and
    # digital silence, and unlike a fixed floor it moves with the gain.
    range_db: float = 30.0

    def __post_init__(self) -> None:
        if not 0 < self.hop_samples <= self.frame_samples <= self.fft_samples:
            raise ValueError("a hop must fit in a frame, and a frame in the FFT")

    def features_shape(self, samples: int) -> tuple[int, int]:
        return (samples - self.frame_samples) // self.hop_samples + 1, self.bands


class Filterbank:
    def __init__(self, settings: FilterbankSettings) -> None:
        self._settings = settings
        self._taper = np.hanning(settings.frame_samples).astype(np.float32)
        edges = np.linspace(mel(settings.low_hz), mel(settings.high_hz), settings.bands + 2)
        bins = mel(np.fft.rfftfreq(settings.fft_samples, 1 / RATE_HZ))
        distance = np.abs(bins[:, None] - edges[1:-1]) / (edges[1] - edges[0])
        self._triangles = Weights(np.maximum(1 - distance, 0), columns_at_once=8)

    def __call__(self, samples: Samples) -> Features:
        """Return (frames, bands). Gain and DC offset make no difference to it."""
        return self.features(self.power(samples))

    def features(self, power: Features) -> Features:
        average = np.full(len(power), 1 / len(power), np.float32)  # as a product, it is faster
        bands = np.sort(average @ power)  # np.median would import 1.6 MiB of masked arrays
        median = (bands[(len(bands) - 1) // 2] + bands[len(bands) // 2]) / 2
        features: Features = power + (median * 10 ** (-self._settings.range_db / 10) + TINY)
        features -= average @ np.log(features, out=features)
        return features

    def power(self, samples: Samples) -> Features:
        """Return the power in each band, as (frames, bands)."""
        settings = self._settings
        spectra = magnitudes(samples, self._taper, settings.hop_samples, settings.fft_samples)
        return self._triangles(np.square(spectra, out=spectra))


def mel(hz: float | NDArray[np.floating]) -> NDArray[np.float64]:
    return np.asarray(1127 * np.log1p(np.asarray(hz) / 700), np.float64)
