import kaldi_native_fbank as knf
import numpy as np
import pytest

from edge_intox.frontend.fbank import Filterbank, FilterbankSettings


@pytest.fixture
def window(parked):
    samples = parked[48000:104000]
    return samples - samples.mean()


def kaldi(samples):
    options = knf.FbankOptions()
    options.frame_opts.dither = options.frame_opts.preemph_coeff = 0
    options.frame_opts.remove_dc_offset = False
    options.frame_opts.window_type = "hanning"
    options.mel_opts.num_bins, options.mel_opts.low_freq, options.mel_opts.high_freq = 64, 60, 7200
    fbank = knf.OnlineFbank(options)
    fbank.accept_waveform(16000, (samples * 32768).tolist())
    return np.array([fbank.get_frame(index) for index in range(fbank.num_frames_ready)])


def test_it_agrees_with_kaldi(window):
    expected = kaldi(window)
    actual = Filterbank(FilterbankSettings(range_db=200))(window)
    assert actual.shape == (348, 64)
    np.testing.assert_allclose(actual, expected - expected.mean(axis=0), atol=0.01)


def test_the_floor_lies_30_db_under_the_median_band(window):
    power = np.exp(kaldi(window))
    expected = np.log(power + np.median(power.mean(axis=0)) / 1000)
    actual = Filterbank(FilterbankSettings())(window)
    np.testing.assert_allclose(actual, expected - expected.mean(axis=0), atol=0.01)


def test_gain_and_offset_make_no_difference(window):
    filterbank = Filterbank(FilterbankSettings())
    np.testing.assert_allclose(filterbank(window / 100 + 0.01), filterbank(window), atol=0.01)
