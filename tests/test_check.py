import numpy as np
import pytest

from edge_intox.audio.blocks import in_blocks
from edge_intox.check import Check
from edge_intox.events import State
from edge_intox.frontend.segmenter import speech_windows
from tests.support import hiss, run, silence


@pytest.fixture
def check(model, profile):
    def answer(*audio):
        check = Check(model, profile)
        list(check.listen(in_blocks(audio, 4000)))
        return check.answer()

    return answer


def first_windows(samples, count):
    return samples[: round(speech_windows(samples)[count - 1].t * 16000)]


def test_it_ends_after_eight_windows(check, sober, impaired):
    plain, changed = check(sober), check(impaired)
    assert (plain.state, plain.windows, plain.seconds < 45) == (State.BASELINE, 8, True)
    assert changed.state in (State.SUSPECT, State.ALARM)


def test_stopping_before_an_alarm_is_possible_is_no_way_to_baseline(check, sober):
    answer = check(first_windows(sober, 5), hiss(200))
    assert (answer.state, answer.windows) == (State.UNKNOWN, 5)
    assert answer.seconds < 55


def test_a_microphone_that_falls_silent_after_the_reading_changes_nothing(check, sober):
    assert check(first_windows(sober, 7), silence(60)).state == State.BASELINE


def test_somebody_else_cannot_read_for_the_driver(check, other_sober):
    answer = check(other_sober)
    assert (answer.state, answer.reason_codes[-1].cause) == (State.UNKNOWN, "another speaker")


def test_a_trickle_of_speech_cannot_keep_it_going(check, sober):
    pieces = [np.concatenate([each.samples, hiss(15)]) for each in speech_windows(sober)]
    assert check(*pieces).seconds == 90


def test_unknown_has_an_exit_status_of_its_own(tmp_path):
    assert "no driver is enrolled" in run("check", "--profiles", tmp_path, status=3).stdout
