import numpy as np
import pytest
import soxr

from edge_intox.features.analysis import WindowAnalysis
from edge_intox.features.cues import CUES
from edge_intox.features.quality import clipped_share, narrowness
from edge_intox.frontend.fbank import Filterbank, FilterbankSettings
from edge_intox.frontend.segmenter import speech_windows
from edge_intox.lab.simulator.cabin import through
from edge_intox.lab.simulator.effects import Effects
from edge_intox.lab.simulator.noise import looped, road_noise
from edge_intox.lab.simulator.overlap_add import OverlapAddVoice
from edge_intox.model.extractor import window_features
from tests.support import hiss

FILTERBANKS = [FilterbankSettings(bands) for bands in (32, 40, 64, 80, 128)]
FILTERBANKS += [FilterbankSettings(hop_samples=320)]
T = np.arange(56000) / 16000


def voice(hz, swing_semitones=2.0, rolloff=1.0, sounding=0.7, formant_db=0.0):
    """Syllables whose pitch swings evenly about `hz`."""
    phase = (
        2
        * np.pi
        * np.cumsum(hz * 2 ** (swing_semitones * np.sin(2 * np.pi * T * 6 / 3.5) / 12))
        / 16000
    )
    gains = {k: 10 ** (formant_db * (1500 < k * hz < 2300) / 20) for k in range(1, int(5000 / hz))}
    wave = sum(gain * np.sin(k * phase) / k**rolloff for k, gain in gains.items())
    wave *= 0.7 * sounding > (T % 0.7)
    return (0.05 * wave / wave.std()).astype(np.float32) + hiss(3.5, 1e-4)


def analysis(samples, fbank=FilterbankSettings()):  # noqa: B008 (frozen)
    return WindowAnalysis(samples, fbank, Filterbank(fbank).power(samples), np.zeros(0), {})


def measure(cue, samples, *fbank):
    return CUES[cue].measure(analysis(samples, *fbank))


@pytest.mark.parametrize("hz", [85, 120, 210, 330])
@pytest.mark.parametrize("snr_db", [40, 5])
def test_pitch_and_its_range_are_right_in_road_noise(hz, snr_db):
    rng = np.random.default_rng(hz)
    noise = looped(road_noise(rng), 56000, rng) * np.float32(0.05 * 10 ** (-snr_db / 20))
    assert measure("f0", voice(hz) + noise) == pytest.approx(12 * np.log2(hz / 55), abs=0.3)
    for swing in (2, 4):  # the mean deviation of a sine is 2 / pi of its amplitude
        found = np.exp(measure("log_f0_range", voice(hz, swing) + noise))
        assert found == pytest.approx(swing * 2 / np.pi, abs=0.3)


@pytest.mark.parametrize("fbank", FILTERBANKS, ids=lambda each: f"{each.bands}-{each.hop_samples}")
def test_the_cues_follow_the_voice_with_any_filterbank(fbank, parked):
    def change(cue, **altered):
        return measure(cue, voice(150, **altered), fbank) - measure(cue, voice(150), fbank)

    assert change("pause_share", sounding=0.5) == pytest.approx(0.2, abs=0.05)
    assert 3 < change("alpha_ratio", rolloff=0.5) < 10
    assert np.abs(change("ltas_distance", swing_semitones=2.1)).max() < 1
    assert 6 < change("ltas_distance", formant_db=12).max() < 12
    wide = speech_windows(parked)[1].samples
    narrow = soxr.resample(soxr.resample(wide, 16000, 8000), 8000, 16000)
    assert [round(narrowness(analysis(each, fbank))) for each in (wide, narrow)] == [0, 1]


def mean_cue(model, cue, audio):
    """In the unit of what it measures."""
    values = [window_features(model, each).measurements[cue] for each in speech_windows(audio)]
    return np.mean(values) / model.calibration.gains[model.calibration.cues.index(cue)]


def test_speech_stretched_by_an_engine_that_it_never_heard_is_slower(model, speech):
    def slowness(duration):
        voice = OverlapAddVoice([speech.pcm.ravel() / np.float32(32768)])
        (audio,) = voice.render(Effects(speech_duration=duration), np.random.default_rng(0))
        return mean_cue(model, "log_duration", audio)

    assert slowness(0.2) - slowness(0) == pytest.approx(np.log(1.2), abs=0.07)


def test_a_room_shows_as_echo_and_hardly_as_slowness(model, speech):
    dry, t = speech.pcm.ravel() / np.float32(32768), np.arange(4800) / 16000
    response = np.random.default_rng(0).normal(size=len(t)) * 10 ** (-3 * t / 0.25) / 20
    (wet,) = through([dry], np.float32([1, *response]))

    def change(cue):
        return mean_cue(model, cue, wet) - mean_cue(model, cue, dry)

    assert change("reverberance") > 0.1
    assert abs(change("log_duration")) < np.log(1.1)


def test_clipping_is_seen_even_after_the_level_is_turned_down(parked):
    window = parked[48000:104000]
    assert clipped_share(window) < 0.01
    assert clipped_share((window * 20).clip(-1, 1) / 10) > 0.1
