"""Each speed trick against its plain form."""

import inspect
import re
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from edge_intox import kernels
from tests.support import ROOT
from tools.bench.kernels import PLAIN

NOISE = np.random.default_rng(0).normal(0.3, 0.1, 56001).astype(np.float32)
ROWS = NOISE[:108].reshape(3, 4, 9).astype(float)
TAPS = np.hanning(161) / 80


def test_every_kernel_has_a_plain_form():
    own = inspect.getmembers(kernels, lambda each: inspect.getmodule(each) is kernels)
    assert {name for name, _ in own} == {name.partition(".")[0] for name in PLAIN}


def test_no_function_is_imported_by_name_where_the_benchmark_could_not_replace_it():
    sources = "".join(path.read_text() for path in (ROOT / "edge_intox").rglob("*.py"))
    imports = " ".join(re.findall(r"from edge_intox.kernels import (.*)", sources))
    assert "Floats" in imports
    assert not set(re.findall(r"\w+", imports)) & set(PLAIN)


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("frames_of", (NOISE, 400, 160)),
        ("stft_magnitudes", (NOISE, np.hanning(400).astype(np.float32), 160, 512)),
        ("stft_magnitudes", (NOISE[:700], np.hanning(224).astype(np.float32), 100, 256)),
        ("HalvingFir.__call__", (kernels.HalvingFir(TAPS), NOISE[: 960 + 160])),
        ("sums_of_four", (NOISE,)),
        ("column_moments", (NOISE[:5632].reshape(22, 256),)),
        ("row_variances", (NOISE[1:].reshape(50, -1),)),
        ("row_variances", (NOISE[1:].reshape(50, -1) / 100 + 0.5,)),
        ("gaussian_log_densities", (ROWS @ ROWS.mT, ROWS[:, :2, :4])),
        ("mean", (NOISE[:99],)),
        ("median", (NOISE[:64],)),
        ("median", (NOISE[:65],)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_kernel_gives_the_plain_result(name, arguments):
    fast = type(arguments[0]).__call__ if "." in name else getattr(kernels, name)
    expected = np.array(PLAIN[name](*arguments), float)
    found = np.array(fast(*arguments), float)
    np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-5 * np.abs(expected).max())


def test_the_vad_decides_as_its_python_wrapper_does(sober):
    pcm = (sober[: 20 * 16000 : 2] * 32767).astype(np.int16)
    new = partial(kernels.WebRtcVad, 2, 8000, 240)
    assert (decisions := new()(pcm)) == PLAIN["WebRtcVad.__call__"](new(), pcm)
    assert set(decisions) == {False, True}


@given(
    arrays(float, array_shapes(min_dims=2, max_dims=2, max_side=12), elements=st.integers(0, 2)),
    st.integers(1, 5),
)
def test_leaving_out_zeros_changes_no_product(matrix, columns_at_once):
    rows = np.arange(3 * len(matrix), dtype=np.float32).reshape(3, -1) + 1
    product = kernels.BandedMatrix(matrix, columns_at_once)(rows)
    np.testing.assert_array_equal(product, rows @ matrix)
