"""What each speed trick is worth: `python -m tools.bench.kernels`.

It puts the plain form of one trick in its place, and times the whole detector. The tests use the
same plain forms as their references.
"""

import statistics
import time
from collections.abc import Callable
from typing import Any
from unittest.mock import patch

import numpy as np
import webrtcvad
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from edge_intox import Detector, Enrollment, Model, kernels
from edge_intox.audio import RATE_HZ
from edge_intox.kernels import Float32, Floats
from edge_intox.profile.profile import Profile
from tools.bench.inputs import voice
from tools.bench.process import print_table

ROUNDS, TALK_S = 21, 120
# In samples: as the daemon's microphone delivers them, and as a program of the user's might.
BLOCKS = {"Blocks of 0.64 s": 10_240, "Blocks of 10 ms": 160}


def _stft_magnitudes(samples: Float32, taper: Float32, hop: int, size: int) -> Float32:
    frames = sliding_window_view(samples - samples.mean(), len(taper))[::hop]
    return np.asarray(np.abs(np.fft.rfft(frames * taper, size)) / size)


def _webrtcvad(vad: Any, pcm: NDArray[np.int16]) -> list[bool]:
    wrapper = vars(vad).get("plain") or vars(vad).setdefault("plain", webrtcvad.Vad(vad.mode))
    frames = pcm.ravel()[: pcm.size // vad.frame_samples * vad.frame_samples]
    return [
        wrapper.is_speech(frame.tobytes(), vad.rate_hz)
        for frame in frames.reshape(-1, vad.frame_samples)
    ]


def _gaussian_log_densities(covariances: Floats, residuals: Floats) -> Floats:
    distances = (residuals * np.linalg.solve(covariances, residuals.mT).mT).sum(axis=2)
    return np.asarray(-(distances + np.linalg.slogdet(covariances).logabsdet[:, None]) / 2)


PLAIN: dict[str, Callable[..., object]] = {
    "frames_of": lambda samples, size, hop: sliding_window_view(samples, size)[::hop],
    "stft_magnitudes": _stft_magnitudes,
    "BandedMatrix.__call__": lambda banded, rows: rows @ banded.matrix,
    "HalvingFir.__call__": lambda fir, samples: np.convolve(samples, fir.taps, "valid")[::2].copy(),
    "WebRtcVad.__call__": _webrtcvad,
    "sums_of_four": lambda samples: samples[: len(samples) // 4 * 4].reshape(-1, 4).sum(axis=1),
    "column_moments": lambda rows: (rows.mean(axis=0), rows.var(axis=0)),
    "row_variances": lambda rows: rows.var(axis=1),
    "gaussian_log_densities": _gaussian_log_densities,
    "mean": lambda values: float(values.mean()),
    "median": np.median,
}


def main() -> None:
    model, (parked, talk) = Model.load(), voice()
    samples, enrollment = talk[: TALK_S * RATE_HZ], Enrollment(model)
    enrollment.hear([parked])
    profile = Profile.fit("driver", [enrollment.finish().features(model)], model)

    def cpu_s(block: int) -> float:
        detector, started = Detector(model, profile), time.process_time()
        for start in range(0, len(samples), block):
            detector.feed(samples[start : start + block])
        return time.process_time() - started

    def cost(name: str, block: int) -> float:
        """Each plain run lies between two fast ones, since the machine's speed drifts."""
        before = cpu_s(block)
        with patch(f"{kernels.__name__}.{name}", PLAIN[name]):
            plain = cpu_s(block)
        return 2 * plain / (before + cpu_s(block)) - 1

    def row(name: str) -> list[str]:
        costs = ([cost(name, block) for _ in range(ROUNDS)] for block in BLOCKS.values())
        return [name.removesuffix(".__call__"), *(f"{statistics.median(c):+.1%}" for c in costs)]

    print_table(("Without", *BLOCKS), map(row, PLAIN))


if __name__ == "__main__":
    main()
