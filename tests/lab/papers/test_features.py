import csv

import numpy as np
import pytest
import scipy.stats
import soundfile

opensmile = pytest.importorskip("opensmile", reason="needs the papers extra: run `make papers`")

from edge_intox.lab.corpus.read import read_corpus
from edge_intox.lab.papers import descriptors
from edge_intox.lab.papers.cutting import pieces, random_pieces, without_pauses
from edge_intox.lab.papers.functionals import functionals, hierarchical
from edge_intox.lab.papers.rate import duration_norms, rate_features
from edge_intox.lab.papers.study import Utterance
from edge_intox.lab.phones import Phone, phones_of
from tests.lab.mock_corpora import write_alc_recording
from tests.support import hiss, silence


@pytest.fixture(scope="module")
def words(sober):
    return sober[32_000:80_000]


def utterance(path, said=""):
    return Utterance(path, said, "ana", "train", unpaired=False)


def test_the_feature_sets_have_the_published_sizes(words):
    assert descriptors.smile_functionals(words, descriptors.COMPARE).shape == (6373,)
    assert descriptors.smile_functionals(words, descriptors.CHALLENGE_2011).shape == (4368,)
    assert descriptors.mfccs(descriptors.log_mel(words)).shape == (298, 39)
    assert hierarchical(descriptors.praat_contours(words)).shape == (10, 2, 15, 6)


def test_deltas_are_opensmiles_own(words):
    level = opensmile.FeatureLevel.LowLevelDescriptors_Deltas
    theirs = opensmile.Smile(descriptors.CHALLENGE_2011, level)(words, 16000)[0]
    ours = descriptors.smile_contours(words)[59:]
    sizes = np.abs(theirs).max(axis=1, keepdims=True)
    np.testing.assert_allclose(ours[:, :280] / sizes, theirs[:, :280] / sizes, atol=1e-4)


def test_praat_finds_the_pitch_and_formants_of_a_synthetic_vowel():
    pulses, formants_hz = np.zeros(16000), (700, 1200, 2600, 3500, 4500)
    pulses[::128] = 1
    vowel = scipy.signal.lfilter([1], [1, -0.97], pulses)
    for hz in formants_hz:
        pole = np.exp((2j * hz - 80) * np.pi / 16000)
        vowel = scipy.signal.lfilter([1], np.poly([pole, pole.conjugate()]).real, vowel)
    found = np.median(descriptors.praat_contours(vowel / np.abs(vowel).max()), axis=1)
    assert found[[0, 1, 3]] == pytest.approx([125, 0, 1], abs=0.05)
    assert found[[4, 6, 8]] == pytest.approx(formants_hz[:3], rel=0.05)


def test_functionals_agree_with_scipy():
    x = np.random.default_rng(0).gamma(2, size=200) + np.arange(200) / 100
    line = scipy.stats.linregress(np.arange(200), x)
    low, lower, upper, high = scipy.stats.scoreatpercentile(x, [1, 25, 75, 99])
    expected = [
        *(scipy.stats.tmean(x), scipy.ndimage.median(x), scipy.stats.tstd(x, ddof=0)),
        *(low, high, high - low, scipy.stats.skew(x), scipy.stats.kurtosis(x, fisher=False)),
        *(lower, upper, scipy.stats.iqr(x)),
        *(scipy.ndimage.minimum_position(x)[0] / 200, scipy.ndimage.maximum_position(x)[0] / 200),
        *(line.slope, np.mean((x - line.intercept - line.slope * np.arange(200)) ** 2)),
    ]
    np.testing.assert_allclose(functionals(x), expected)


@pytest.mark.parametrize("length", [1, 7, 200])
def test_a_constant_has_no_shape(length):
    found = functionals(np.full(length, 0.1))
    np.testing.assert_allclose(found[[2, 6, 7, 13, 14]], 0, atol=1e-12)


def test_hierarchical_features_are_functionals_of_each_windows_functionals():
    contours = np.random.default_rng(0).normal(size=(3, 205))
    for which, frames in enumerate((10, 50)):
        skews = [scipy.stats.skew(contours[1, i : i + frames]) for i in range(0, 200, frames)]
        expected = np.mean(skews), np.median(skews), np.std(skews)
        np.testing.assert_allclose(hierarchical(contours)[1, which, 6, :3], expected)


def spoken(*phones):
    ends = np.cumsum([seconds for _, seconds in phones])
    kinds = {"a": "vowel", "t": "consonant", "_": "pause"}
    return [Phone(p, kinds[p], end - s, end) for (p, s), end in zip(phones, ends, strict=True)]


def test_rate_features_are_durations_in_each_classs_units():
    training = [
        spoken(("a", 0.08), ("t", 0.04), ("a", 0.12), ("t", 0.08)),
        spoken(("a", 0.10), ("t", 0.05), ("a", 0.20), ("t", 0.15)),
    ]
    norms = duration_norms(training, np.array([False, True]))
    found = rate_features(spoken(("_", 1), ("a", 0.14), ("_", 0.12), ("t", 0.10), ("_", 1)), norms)
    assert found.shape == (103,)
    # The mean: 2 sober deviations for both phones, and -0.2 and 0 intoxicated ones.
    assert found[[0, 30]] == pytest.approx([2, -0.1])
    assert found[-3:] == pytest.approx([10 / 14, 10 / 14, 0.5])
    assert np.isnan(rate_features([], norms)).all()


@pytest.mark.parametrize("layout", ["download", "original", "emu"])
def test_alcs_own_alignment_gives_the_phones_and_the_pauses(tmp_path, words, layout):
    phones = [("<p:>", 0, 8000), ("a:", 8000, 8000), ("<nib>", 16000, 800), ("t", 16800, 1600)]
    write_alc_recording(tmp_path, layout, 1, 2001, 8, words, 0, phones=phones)
    ((path, said),) = read_corpus(tmp_path)[0].words.items()
    found = phones_of(path, said)
    assert [phone.kind for phone in found] == ["pause", "vowel", "pause", "consonant"]
    assert found[1][2:] == pytest.approx((0.5, 1))
    expected = np.concatenate([words[8000:16000], words[16800:18400]])
    np.testing.assert_allclose(without_pauses(utterance(path, said)), expected, atol=1e-4)


def test_an_english_transcript_is_aligned_with_unknown_words_sounded_out(reference_audio, wav):
    with (reference_audio / "speech.csv").open(encoding="utf-8") as file:
        rows = (row for row in csv.DictReader(file) if row["corpus"] == "librispeech")
        row = next(r for r in rows if r["transcript"].startswith("HE ") and float(r["seconds"]) < 4)
    speech = soundfile.read(reference_audio / row["path"])[0]
    path, text = wav(np.concatenate([silence(1), speech])), row["transcript"]
    phones = phones_of(path, f'"{text.capitalize()}."')
    first, second, *_ = (phone for phone in phones if phone.kind != "pause")
    assert (first.label, second.label, second.kind) == ("HH", "IY", "vowel")
    assert 1 <= first.start_s < 2
    misspelled = text.replace("HE", "HHEE", 1)
    assert phones_of(path, misspelled, max_unknown=1) == phones
    assert phones_of(path, misspelled, max_unknown=0) == []
    assert phones_of(path, f"{text} 1984") == phones_of(path, "ER GEHT HEUTE SPAZIEREN") == []
    assert phones_of(path, " ".join([text] * 30)) == []
    assert phones_of(path, text) == phones


def test_pieces_have_the_published_lengths_and_leave_out_short_recordings(wav, words):
    lengths_s = [len(each) / 16000 for each in random_pieces(silence(10_000))]
    assert (np.mean(lengths_s), np.std(lengths_s)) == pytest.approx((3.5, 1.48), abs=0.08)
    assert len(pieces(utterance(wav(np.tile(words, 5))))) >= 2
    assert pieces(utterance(wav(np.concatenate([silence(3), words[:24000], silence(3)])))) == []


@pytest.mark.parametrize("samples", [silence(2), hiss(0.01), hiss(1, level=5).clip(-1, 1)])
def test_any_recording_has_features_that_are_finite_or_missing(wav, samples):
    speech = without_pauses(utterance(wav(samples)))
    contours = descriptors.smile_contours(speech), descriptors.praat_contours(speech)
    found = [descriptors.smile_functionals(speech, descriptors.CHALLENGE_2011)]
    assert not any(np.isinf(each).any() for each in [*found, *map(hierarchical, contours)])
    assert np.isfinite(descriptors.mfccs(descriptors.log_mel(speech))).all()
