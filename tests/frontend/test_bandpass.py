import numpy as np
import pytest

from edge_intox.frontend.bandpass import MARGIN, speech_band
from edge_intox.kernels import FIR_BLOCK


def tone(hz, rate_hz, start, count):
    return np.cos(2 * np.pi * hz * (start + np.arange(count)) / rate_hz).astype(np.float32)


def filtered(hz):
    return speech_band(tone(hz, 16000, -MARGIN, 4 * FIR_BLOCK + 2 * MARGIN))


@pytest.mark.parametrize("hz", [400, 1000, 2345, 3600])
def test_speech_passes_at_half_the_rate_and_with_no_delay(hz):
    np.testing.assert_allclose(filtered(hz), tone(hz, 8000, 0, 2 * FIR_BLOCK), atol=0.02)


@pytest.mark.parametrize(("hz", "down_db"), [(0, 110), (30, 45), (60, 45), (100, 35), (4400, 60)])
def test_rumble_and_aliases_do_not(hz, down_db):
    assert np.abs(filtered(hz)).max() < 10 ** (-down_db / 20)
