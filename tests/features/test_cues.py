import numpy as np
import pytest
import soxr

from edge_intox import Model
from edge_intox.audio.fidelity import clipped_share
from edge_intox.features.analysis import WindowAnalysis
from edge_intox.features.cues import CUES
from edge_intox.features.quality import narrowness
from edge_intox.frontend.fbank import Filterbank, FilterbankSettings
from edge_intox.frontend.segmenter import speech_windows
from edge_intox.lab.features import extract
from edge_intox.lab.simulator.cabin import drive, through
from edge_intox.lab.simulator.effects import Effects
from edge_intox.lab.simulator.noise import change_speed, looped, road_noise
from edge_intox.lab.simulator.overlap_add import OverlapAddVoice
from edge_intox.lab.simulator.second_source import siren, under
from edge_intox.lab.simulator.singing import sung
from edge_intox.model.extractor import WindowFeatures, window_features
from tests.golden.scenarios import HERE
from tests.support import hiss, trip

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


def changes(model, profile, audio):
    return trip(model, [profile], audio)[1].cues


@pytest.fixture(scope="module")
def words(speech):
    return speech.pcm.ravel() / np.float32(32768)


def test_effects_of_an_engine_that_it_never_heard_are_reported_in_true_units(model, profile, words):
    voice, rng = OverlapAddVoice([words]), np.random.default_rng(0)
    applied = Effects(pitch_semitones=1.5, pitch_range=0.25, speech_duration=0.15)
    before, after = (changes(model, profile, *voice.render(e, rng)) for e in (Effects(), applied))
    moved = {key: after[key] - before[key] for key in after}
    assert moved["f0_semitones"] == pytest.approx(1.5, abs=0.3)
    # Its gain is that of real voices in road noise, so this clean one's change is overstated.
    assert moved["f0_range_percent"] == pytest.approx(25, abs=12)
    assert moved["duration_percent"] == pytest.approx(15, abs=5)


@pytest.mark.parametrize("below_db", [None, 14, 8])
def test_a_second_source_is_measured_by_its_amplitude(model, words, below_db):
    rng, amplitude = np.random.default_rng(0), 10 ** (-below_db / 20) if below_db else 0
    song = looped(sung(change_speed(words[:80000], rng), rng), len(words), rng)
    audio = words + song * np.float32(amplitude * words.std() / song.std())
    windows = [each for each in extract(model, audio) if isinstance(each, WindowFeatures)]
    measured = np.mean([each.measurements["second_source"] for each in windows])
    assert measured == pytest.approx(amplitude, rel=0.5, abs=0.05)


@pytest.mark.parametrize("trouble", ["a room", "a siren", "another talker"])
def test_pitch_and_tempo_are_the_voices_alone(model, profile, words, bea_speech, trouble):
    """On average within half of what a sober day moves them by: 1 semitone, and 9% in duration.

    The other talker has nearly the driver's pitch, which is the hardest case.
    """
    rng, t, errors = np.random.default_rng(0), np.arange(2400) / 16000, []
    for _ in range(4):
        dry = drive(np.array_split(words, 8), road_noise(rng), 20, rng)
        response = np.float32([1, *(rng.normal(size=len(t)) * 10 ** (-3 * t / 0.15) / 20)])
        heard = {
            "a room": through([dry], response)[0],
            "a siren": under(dry, siren(rng), rng),
            "another talker": under(dry, np.float32(bea_speech.pcm.ravel()), rng),
        }
        before, after = (changes(model, profile, each) for each in (dry, heard[trouble]))
        errors.append([after[key] - before[key] for key in ("f0_semitones", "duration_percent")])
    pitch, duration = np.abs(errors).mean(axis=0)
    assert pitch < 0.5
    assert duration < 4.5


def mean_cue(model, cue, audio):
    """In the unit of what it measures."""
    values = [window_features(model, each).measurements[cue] for each in speech_windows(audio)]
    return np.mean(values) / model.calibration.gains[model.calibration.cues.index(cue)]


def test_a_network_of_format_1_hears_a_stretch_as_slowness_and_a_room_as_echo(words):
    model, t = Model.load(HERE / "model-1"), np.arange(4800) / 16000
    voice, rng = OverlapAddVoice([words]), np.random.default_rng(0)
    same, slow = (voice.render(Effects(speech_duration=each), rng)[0] for each in (0, 0.2))
    response = np.random.default_rng(0).normal(size=len(t)) * 10 ** (-3 * t / 0.25) / 20
    (wet,) = through([words], np.float32([1, *response]))

    def change(cue, before, after):
        return mean_cue(model, cue, after) - mean_cue(model, cue, before)

    assert change("log_duration", same, slow) == pytest.approx(np.log(1.2), abs=0.07)
    assert change("reverberance", words, wet) > 0.1
    assert abs(change("log_duration", words, wet)) < np.log(1.1)


def test_clipping_is_seen_even_after_the_level_is_turned_down(parked):
    window = parked[48000:104000]
    assert clipped_share(window) < 0.01
    assert clipped_share((window * 20).clip(-1, 1) / 10) > 0.1
