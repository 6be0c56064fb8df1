import numpy as np
import pytest

from edge_intox.frontend.fbank import FilterbankSettings
from edge_intox.lab.simulator.noise import Noise
from edge_intox.lab.training.augmentation import OnlineAugmenter


@pytest.fixture(scope="module")
def augmenter():
    return OnlineAugmenter(Noise(), FilterbankSettings(), np.random.default_rng(0))


@pytest.mark.parametrize("speed", [0.9, 1.0, 1.11])
def test_a_window_is_as_slow_as_its_label_says_at_any_playback_speed(augmenter, speed):
    rng, t = np.random.default_rng(0), np.arange(10 * 16000) / 16000
    five_a_second = (2 + np.sin(2 * np.pi * 5 * t)) * rng.normal(0, 2000, len(t))
    for _ in range(8):
        window, log_duration = augmenter.draw(five_a_second.astype(np.int16), speed, 348, rng)
        rhythm = np.abs(np.fft.rfft(window[:, 32:].mean(axis=1), 10_000))[300:800]
        assert (300 + rhythm.argmax()) / 100 == pytest.approx(5 / np.exp(log_duration), rel=0.02)
