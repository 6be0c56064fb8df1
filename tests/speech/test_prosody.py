import numpy as np
import pytest

from edge_intox.lab.simulator.cabin import through
from edge_intox.lab.simulator.effects import Effects
from edge_intox.lab.simulator.noise import looped, road_noise
from edge_intox.lab.simulator.overlap_add import OverlapAddVoice
from edge_intox.model.analyzer import Analyzer
from edge_intox.model.manifest import CUES
from edge_intox.speech.filterbank import Filterbank, FilterbankSettings
from edge_intox.speech.prosody import clipped_share, measure_prosody
from edge_intox.speech.windows import speech_windows
from tests.support import hiss

T = np.arange(56000) / 16000


def voice(hz, swing_semitones=2.0, rolloff=1.0, sounding=0.7):
    """Syllables whose pitch swings evenly about `hz`."""
    phase = (
        2
        * np.pi
        * np.cumsum(hz * 2 ** (swing_semitones * np.sin(2 * np.pi * T * 6 / 3.5) / 12))
        / 16000
    )
    wave = sum(np.sin(k * phase) / k**rolloff for k in range(1, int(5000 / hz)))
    wave *= 0.7 * sounding > (T % 0.7)
    return (0.05 * wave / wave.std()).astype(np.float32) + hiss(3.5, 1e-4)


def measure(samples):
    return measure_prosody(samples, Filterbank(FilterbankSettings()).power(samples))


@pytest.mark.parametrize("hz", [85, 120, 210, 330])
@pytest.mark.parametrize("snr_db", [40, 5])
def test_pitch_and_its_range_are_right_in_road_noise(hz, snr_db):
    rng = np.random.default_rng(hz)
    noise = looped(road_noise(rng), 56000, rng) * np.float32(0.05 * 10 ** (-snr_db / 20))
    prosody = measure(voice(hz) + noise)
    assert prosody.pitch == pytest.approx(12 * np.log2(hz / 55), abs=0.3)
    assert np.exp(prosody.pitch_range) == pytest.approx(4 / np.pi, abs=0.3)


def test_pauses_and_effort_follow_the_voice():
    plain = measure(voice(150))
    assert measure(voice(150, sounding=0.5)).pauses - plain.pauses == pytest.approx(0.2, abs=0.05)
    assert measure(voice(150, rolloff=0.5)).effort > plain.effort + 3


def mean_cues(model, audio):
    heard = map(Analyzer(model).observe, speech_windows(audio))
    return dict(zip(CUES[1:-1], np.mean([each.cues for each in heard], axis=0), strict=True))


def test_speech_stretched_by_an_engine_that_it_never_heard_is_slower(model, speech):
    def slowness(duration):
        voice = OverlapAddVoice([speech.pcm.ravel() / np.float32(32768)])
        (audio,) = voice.render(Effects(speech_duration=duration), np.random.default_rng(0))
        return mean_cues(model, audio)["slowness"] / model.calibration.gains[CUES.index("slowness")]

    assert slowness(0.2) - slowness(0) == pytest.approx(np.log(1.2), abs=0.07)


def test_a_room_shows_as_echo_and_hardly_as_slowness(model, speech):
    dry, t = speech.pcm.ravel() / np.float32(32768), np.arange(4800) / 16000
    response = np.random.default_rng(0).normal(size=len(t)) * 10 ** (-3 * t / 0.25) / 20
    (wet,) = through([dry], np.float32([1, *response]))
    before, after = mean_cues(model, dry), mean_cues(model, wet)
    assert after["echo"] - before["echo"] > 0.1
    gain = model.calibration.gains[CUES.index("slowness")]
    assert abs(after["slowness"] - before["slowness"]) / gain < np.log(1.1)


def test_clipping_is_seen_even_after_the_level_is_turned_down(parked):
    window = parked[48000:104000]
    assert clipped_share(window) < 0.01
    assert clipped_share((window * 20).clip(-1, 1) / 10) > 0.1
