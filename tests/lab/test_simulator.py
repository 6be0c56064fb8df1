from dataclasses import astuple

import numpy as np
import pytest
import pyworld
from scipy.stats import theilslopes

from edge_intox.lab.simulator.cabin import drive
from edge_intox.lab.simulator.effects import Effects, alcohol
from edge_intox.lab.simulator.noise import road_noise
from edge_intox.lab.simulator.overlap_add import OverlapAddVoice
from edge_intox.lab.simulator.singing import sung
from edge_intox.lab.simulator.timing import is_silent, time_map
from edge_intox.lab.simulator.vocoder import Voice
from tests.support import silence

ENGINES = pytest.mark.parametrize("engine", [Voice, OverlapAddVoice])


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="module")
def words(speech):
    return speech.pcm[:2].ravel() / np.float32(32768)


def pitch_change(before, after):
    """Return the shift in semitones and the gain in range, by a tracker that no engine uses."""
    a, b = (pyworld.harvest(x.astype(float), 16000, frame_period=10.0)[0] for x in (before, after))
    a, b = a[: len(b)], b[: len(a)]
    a, b = 12 * np.log2([a[(a > 150) & (b > 150)], b[(a > 150) & (b > 150)]])
    slope = theilslopes(b, a).slope
    return np.median(b - a - (slope - 1) * (a - np.median(a))), slope


@pytest.mark.parametrize("dose", [0.5, 1, 2])
def test_alcohol_has_the_published_sizes(rng, dose):
    draws = np.array([astuple(alcohol(dose, rng)) for _ in range(20000)])
    means, deviations = np.array([[0.8, 0.10, 0.06, 0.15, 0.15], [0.9, 0.12, 0.07, 0.15, 0.15]])
    np.testing.assert_allclose(draws[:, :5].mean(axis=0), means * dose, rtol=0.04)
    np.testing.assert_allclose(draws[:, :5].std(axis=0), deviations * min(dose, 1), rtol=0.04)
    np.testing.assert_allclose((draws[:, 5:8] > 0).mean(axis=0), 0.5, atol=0.02)
    np.testing.assert_allclose(np.corrcoef(draws[:, :7].T), np.eye(7), atol=0.03)


def test_a_song_is_slower_and_higher_than_its_words(words, rng):
    def median_hz(audio):
        hz, _ = pyworld.dio(audio.astype(float), 16000, f0_ceil=1000)
        return np.median(hz[hz > 0])

    songs = [sung(words[:48000], rng) for _ in range(5)]
    assert min(map(len, songs)) > 1.2 * 48000
    assert np.median(list(map(median_hz, songs))) > 1.12 * median_hz(words[:48000])


def test_dose_zero_changes_nothing(rng):
    assert alcohol(0, rng) == Effects()


@ENGINES
def test_pitch_range_and_duration_change_as_asked_and_level_does_not(engine, words, rng):
    voice = engine([words])
    (plain,) = voice.render(Effects(), rng)
    (changed,) = voice.render(Effects(pitch_semitones=2.0, pitch_range=0.3), rng)
    (slowed,) = voice.render(Effects(speech_duration=0.2, pause_length=0.2), rng)
    shift, gain = pitch_change(plain, changed)
    assert shift == pytest.approx(2, abs=0.4)
    assert gain == pytest.approx(1.3, abs=0.1)
    assert len(slowed) / len(plain) == pytest.approx(1.2, abs=0.01)
    assert 20 * np.log10(changed.std() / words.std()) == pytest.approx(0, abs=1)


@ENGINES
def test_mains_hum_is_not_taken_for_the_voice(engine, words, rng):
    hum = (0.01 * np.sin(2 * np.pi * 60 * np.arange(len(words)) / 16000)).astype(np.float32)
    (changed,) = engine([words + hum]).render(Effects(pitch_range=0.3), rng)
    shift, gain = pitch_change(words, changed)
    assert shift == pytest.approx(0, abs=0.4)
    assert gain > 1.1  # an engine that changes nothing shifts nothing either


@ENGINES
@pytest.mark.parametrize("seconds", [0.001, 1, 45])
def test_silence_stays_silence(engine, rng, seconds):
    (rendered,) = engine([silence(seconds)]).render(alcohol(2, rng), rng)
    assert len(rendered)
    assert not rendered.any()


@pytest.mark.parametrize(
    ("effects", "count", "frames"),
    [
        (Effects(pause_count=0.5), 30, 30),
        (Effects(pause_count=-0.25), 15, 30),
        (Effects(pause_length=0.5), 20, 45),
    ],
)
def test_pauses_change_in_number_and_length(rng, effects, count, frames):
    phrase = np.repeat([0, -50, 0, -50], [40, 5, 40, 30])  # a closure, then a pause
    level_db = np.concatenate([*[phrase] * 20, np.zeros(40)])
    positions = time_map(is_silent(level_db, level_db == 0), effects, rng)
    quiet = np.diff(level_db[positions.astype(int)] < 0, prepend=False, append=False)
    lengths = np.diff(np.flatnonzero(quiet))[::2]
    assert lengths[lengths > 12] == pytest.approx([frames] * count, abs=1)


def test_a_drive_has_the_stated_snr(words, rng):
    noise = road_noise(rng)
    noisy, clean = (drive([words], noise, snr, np.random.default_rng(1)) for snr in (10, 200))
    speech_power = (clean**2).sum() / len(words)
    assert 10 * np.log10(speech_power / (noisy - clean).var()) == pytest.approx(10, abs=0.1)
