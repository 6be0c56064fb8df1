import numpy as np
import pytest

from edge_intox.frontend.segmenter import speech_windows
from edge_intox.kernels import WebRtcVad
from edge_intox.lab.simulator.noise import looped, road_noise
from tests.support import hiss, silence


@pytest.mark.parametrize(
    ("mode", "published"),
    [
        (0, "011110111111111111111111111100"),
        (1, "011110111111111111111111111100"),
        (2, "000000111111111111111111110000"),
        (3, "000000111111111111111100000000"),
    ],
)
def test_webrtcvad_gives_its_published_verdicts(reference_audio, mode, published):
    pcm = np.fromfile(reference_audio / "vad/test-audio-8khz-s16le.raw", "<i2")
    assert "".join(str(int(v)) for v in WebRtcVad(mode, 8000, 240)(pcm)) == published


def vowel(seconds):
    t = np.arange(int(seconds * 16000)) / 16000
    return sum(np.sin(2 * np.pi * 140 * k * t) / k for k in range(1, 25)).astype(np.float32) / 10


def talk(sound_s, pause_s, times):
    audio = np.concatenate([silence(1), *[vowel(sound_s), silence(pause_s)] * times])
    return audio + hiss(len(audio) / 16000 + 1, 0.001)[: len(audio)]


def test_short_pauses_stay_in_a_window():
    windows = speech_windows(talk(0.4, 0.3, times=51))
    assert len(windows) == 10  # 51 times 0.7 s is 35.7 s
    assert all(len(window.samples) == 56000 and not window.joins for window in windows)


def test_short_utterances_add_up_without_the_silence_between():
    windows = speech_windows(talk(0.8, 4, times=15))
    assert len(windows) == 4  # each utterance is 1 s with its edges
    assert all(len(window.joins) >= 3 for window in windows)


def test_clicks_are_not_speech():
    assert speech_windows(talk(0.04, 1, times=100)) == []


def test_snr_is_the_ratio_in_the_speech_band():
    quiet, loud = (speech_windows(talk(0.4, 0.3, 20) + hiss(15, level)) for level in (0.004, 0.016))
    assert quiet[1].snr_db - loud[1].snr_db == pytest.approx(10.6, abs=1)  # (16 + 1) / (4 + 1)


@pytest.mark.parametrize("seed", range(4))
def test_loud_road_noise_is_not_speech(seed):
    rng = np.random.default_rng(seed)
    assert speech_windows(looped(road_noise(rng), 60 * 16000, rng) * 0.05) == []


def test_a_road_that_swells_is_not_speech():
    swell_db = 8 * np.sin(2 * np.pi * np.arange(60 * 16000) / 16000 / 12)
    assert speech_windows(hiss(60) * 10 ** (swell_db / 20).astype(np.float32)) == []


def test_held_vowels_are_not_taken_for_a_road():
    assert len(speech_windows(talk(2.5, 0.3, times=13))) == 10  # 13 times 2.8 s is 36.4 s
