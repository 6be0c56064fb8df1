"""A window's references must fit what is heard in it, whatever was done to the speech."""

import numpy as np
import pytest

pytest.importorskip("pocketsphinx", reason="needs the aligner: run `make lab`")

from edge_intox.frontend.fbank import WITH_HARMONICS
from edge_intox.lab.simulator.effects import Effects
from edge_intox.lab.simulator.noise import Noise
from edge_intox.lab.training.augmentation import F0, ONSET, SECOND, SPEECH, SPEEDS, OnlineAugmenter
from edge_intox.lab.training.examples import Examples, Take
from edge_intox.lab.training.references import FRAME, references

HZ, FRAMES = 250, 174


def bursts():
    """Ten seconds of a tone that sounds for 0.7 s of each, with a phone every 0.1 s."""
    t = np.arange(160_000) / 16000
    return (3000 * np.sin(2 * np.pi * HZ * t) * (t % 1 < 0.7)).astype(np.int16)


@pytest.fixture(scope="module")
def speaker():
    known, frame = np.zeros(1000, FRAME), np.arange(1000)
    known["silent"] = frame % 100 >= 70
    known["f0"] = np.where(known["silent"], np.nan, 12 * np.log2(HZ / 55))
    known["onset"] = (frame % 10 == 0) & ~known["silent"]
    return Examples(bursts().reshape(-1, 160), known, [Take(0, 1000, "", 0, False, True)], bursts())


@pytest.fixture(scope="module")
def augmenter(speaker):
    return OnlineAugmenter(Noise(), [speaker], WITH_HARMONICS, np.random.default_rng(0))


@pytest.mark.parametrize("speed", SPEEDS)
@pytest.mark.parametrize("stretch", [-0.15, 0.25])
def test_the_references_follow_the_tempo_and_the_speed(augmenter, speaker, speed, stretch):
    rng = np.random.default_rng(0)
    scene = augmenter.scene(rng, hardness=0)._replace(snr_db=40, is_narrowband=False)
    timing = Effects(speech_duration=stretch)
    window, targets = augmenter.speech(speaker, *speaker.takes, speed, timing, scene, FRAMES, rng)
    is_speech, harmonics = targets[:, SPEECH] == 1, window[:, WITH_HARMONICS.bands :]
    heard_hz = 25 * (2 + np.median(harmonics[is_speech], axis=0).argmax())
    assert heard_hz == pytest.approx(HZ * speed, abs=26)
    assert 55 * 2 ** (np.nanmean(targets[:, F0]) / 12) == pytest.approx(HZ * speed, rel=1e-3)
    level = harmonics[:, heard_hz // 25 - 2]
    assert np.mean((level > level.max() - 1.5) == is_speech) > 0.93
    phone_s = is_speech.sum() * 0.02 / targets[:, ONSET].sum()
    assert phone_s == pytest.approx(0.1 * (1 + stretch), rel=0.07)


def test_a_second_source_is_never_labelled_as_the_voice(augmenter, speaker):
    rng, shares = np.random.default_rng(0), []
    for _ in range(30):
        scene = augmenter.scene(rng)._replace(second=augmenter.scene(rng).road)
        _, targets = augmenter.speech(speaker, *speaker.takes, 1.0, Effects(), scene, FRAMES, rng)
        assert np.isnan(targets[targets[:, SPEECH] == 0, F0]).all()
        shares.append(targets[:, SPEECH].mean())
    assert min(shares) < 0.4 < 0.65 < max(shares)  # the voice is absent from part of some


def test_a_recording_without_a_transcript_has_f0_and_pauses_but_no_phones(tmp_path):
    t = np.arange(48_000) / 16000
    voice = sum(np.sin(2 * np.pi * 150 * k * t) / k for k in range(1, 20)) * (t % 1 < 0.6)
    known = references(
        np.float32(voice + np.random.default_rng(0).normal(0, 1e-3, len(t))), tmp_path, ""
    )
    assert np.nanmedian(known["f0"]) == pytest.approx(12 * np.log2(150 / 55), abs=0.1)
    assert known["silent"].mean() == pytest.approx(0.4, abs=0.05)
    assert np.isnan(known["onset"]).all()


@pytest.mark.parametrize("below_db", [6, 20])
def test_a_second_source_is_labelled_with_its_amplitude(augmenter, speaker, below_db):
    rng, amplitudes = np.random.default_rng(0), []
    for _ in range(20):
        scene = augmenter.scene(rng)._replace(second=augmenter.scene(rng).road, below_db=below_db)
        _, targets = augmenter.speech(speaker, *speaker.takes, 1.0, Effects(), scene, FRAMES, rng)
        amplitudes.append(targets[0, SECOND])
    assert np.median(amplitudes) == pytest.approx(10 ** (-below_db / 20), rel=0.15)
    alone = scene._replace(second=None)
    _, targets = augmenter.speech(speaker, *speaker.takes, 1.0, Effects(), alone, FRAMES, rng)
    assert not targets[:, SECOND].any()
