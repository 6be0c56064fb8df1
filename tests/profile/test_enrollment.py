import numpy as np
import pytest

from edge_intox import Enrollment
from edge_intox.errors import EnrollmentError
from edge_intox.lab.simulator.noise import tune
from tests.support import hiss, silence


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


def test_a_second_voice_is_left_out(model, parked, speech, sober, as_a_man):
    mixed = enroll(model, parked, as_a_man(sober[: 25 * 16000]))
    assert speech.seconds <= mixed.seconds <= speech.seconds + 3.5


def test_no_more_is_kept_than_is_of_use(model, parked):
    assert 230 < enroll(model, *[parked] * 6).seconds <= 245


def test_a_long_recording_is_read_no_further_than_is_of_use(model, parked):
    source = iter([parked] * 100)
    Enrollment(model).hear(source)
    assert len(list(source)) > 90


def test_the_speech_that_is_kept_is_the_main_voice(model, parked, profile, sober, as_a_man):
    heard = enroll(model, as_a_man(sober[: 25 * 16000]), parked).features(model).windows
    unlike = [
        each.speaker_embedding @ profile.speaker_embedding
        < model.calibration.verification.same_speaker
        for each in heard
    ]
    assert not any(unlike[1:])  # the first window joins the two
