import numpy as np
import pytest
from scipy.signal import correlate

from edge_intox import Enrollment
from edge_intox.errors import EnrollmentError
from edge_intox.frontend.segmenter import speech_windows
from edge_intox.lab.simulator.noise import tune
from tests.support import hiss, silence
from tools.bench.inputs import shuffled


def enroll(model, *audio):
    enrollment = Enrollment(model)
    enrollment.hear(audio)
    return enrollment.finish()


@pytest.mark.parametrize(
    ("spoil", "advice"),
    [
        (lambda x: silence(60), "is silent"),
        (lambda x: silence(60) + 0.1, "is silent"),
        (lambda x: hiss(60), "has 0 s of usable speech"),
        (lambda x: x[: 25 * 16000], "Talk for longer"),
        (lambda x: (x * 15).clip(-1, 1), "clipped"),
        (
            lambda x: np.concatenate([tune(np.random.default_rng(i)) for i in range(6)]),
            "not speech",
        ),
    ],
)
def test_a_bad_recording_is_explained(model, parked, spoil, advice):
    with pytest.raises(EnrollmentError, match=advice):
        enroll(model, spoil(parked))


def test_a_second_voice_is_left_out(model, parked, speech, other_sober):
    mixed = enroll(model, parked, other_sober[: 35 * 16000])
    assert speech.seconds <= mixed.seconds <= speech.seconds + 3.5


def test_no_more_is_kept_than_is_of_use(model, parked):
    assert 230 < enroll(model, shuffled(parked, 6 * len(parked))).seconds <= 245


@pytest.mark.parametrize(("seconds", "times"), [(12, 4), (8, 8)])
def test_a_recording_that_is_given_again_is_no_more_speech(model, parked, seconds, times):
    copies = [parked[333 * n : seconds * 16000] / (n + 1) for n in range(times)]
    with pytest.raises(EnrollmentError, match="same speech more than once"):
        enroll(model, *copies)


@pytest.mark.parametrize("seconds", [25, 60])
def test_with_enough_speech_a_repeat_is_left_out(model, parked, seconds):
    once = len(list(speech_windows(parked[: seconds * 16000])))
    thrice = enroll(model, *(parked[333 * n : seconds * 16000] / (n + 1) for n in range(3)))
    assert once - 2 <= len(thrice.pcm) <= once + 2


def test_a_long_recording_is_read_no_further_than_is_of_use(model, parked):
    source = iter([parked] * 100)
    Enrollment(model).hear(source)
    assert 90 < len(list(source)) < 98  # 245 s of speech take more than two


def test_the_speech_that_is_kept_is_the_main_voice(model, parked, speech, other_sober):
    def is_cut_from_parked(pcm):
        """By the normalized cross-correlation of its loudest tenth of a second."""
        piece = max(pcm.reshape(-1, 1600).astype(float), key=np.std)
        matches = correlate(parked, piece, "valid") / np.sqrt(energies)
        return matches.max() / np.linalg.norm(piece) > 0.9

    energies = correlate(parked.astype(float) ** 2, np.ones(1600), "valid")
    kept = enroll(model, other_sober[: 35 * 16000], parked)
    assert kept.seconds == pytest.approx(speech.seconds, abs=3.5)
    assert all(map(is_cut_from_parked, kept.pcm[1:]))  # the first window joins the two
