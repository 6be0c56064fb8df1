import dataclasses

import numpy as np
import pytest
from msgspec.structs import replace

from edge_intox.audio.blocks import in_blocks
from edge_intox.check import Check
from edge_intox.events import State
from edge_intox.frontend.segmenter import speech_windows
from edge_intox.model.calibration import Thresholds
from edge_intox.model.extractor import FeatureExtractor, WindowFeatures
from edge_intox.profile.baseline import Baseline, SoberSession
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


@pytest.mark.parametrize(
    ("spoken", "has_task", "state"),
    [(False, True, State.SUSPECT), (True, False, State.SUSPECT), (True, True, State.ALARM)],
)
def test_it_has_thresholds_of_its_own_for_each_baseline(
    model, profile, sober, spoken, has_task, state
):
    whole, task = Thresholds(-99, -98, 99, 1), Thresholds(-99, -98, -97, 1)
    strict = model.recalibrated(replace(model.calibration, check=whole, task_check=task))
    profile = dataclasses.replace(profile, task=profile.baseline if has_task else None)
    list((check := Check(strict, profile, spoken=spoken)).listen(in_blocks([sober], 4000)))
    assert (check.answer().state, check.answer().alarms) == (state, state is State.ALARM)


def test_a_spoken_check_is_compared_with_the_task(model, profile, impaired):
    """This driver always describes a scene more slowly than they read."""
    windows = [e for e in FeatureExtractor(model).feed(impaired) if isinstance(e, WindowFeatures)]
    task = Baseline.fit([SoberSession(None, windows[8:])], model)
    states = []
    for spoken in False, True:
        check = Check(model, dataclasses.replace(profile, task=task), spoken=spoken)
        list(check.listen(in_blocks([impaired], 4000)))
        states.append(check.answer().state)
    assert states == [State.ALARM, State.BASELINE]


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
