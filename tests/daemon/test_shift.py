"""When a trip goes on over stops and power cuts, and when it ends."""

import numpy as np
import pytest

from edge_intox.config import (
    CheckConfig,
    TripConfig,
)
from edge_intox.daemon.checking import DaemonCheck
from edge_intox.daemon.erasure import erase_while_stopped
from edge_intox.frontend.segmenter import speech_windows
from tests.daemon.van import HOUR, MINUTE
from tests.support import hiss


def test_a_shift_of_ten_stops_and_two_power_cuts_is_one_trip_with_one_summary(van, sober):
    van.boot()
    van.runner.name_driver("ana")
    for number, talk in enumerate(np.array_split(np.tile(sober, 2), 10)):
        van.hear(talk)
        if number in (3, 7):
            van.runner.stop_ignition()
            van.cut_power(20 * MINUTE)
            van.boot()
        else:
            van.stop_for(20 * MINUTE)
        assert van.state == "baseline" or number < 2
    assert len({each["trip"] for each in van.sent}) == 1
    sequences = [each["sequence"] for each in van.sent]
    assert sequences == sorted(set(sequences))
    van.stand(3 * HOUR)
    (summary,) = van.messages("summary")
    assert summary["trip"] == van.sent[0]["trip"]
    assert (summary["kind"], summary["driver"], summary["identified"]) == ("trip", "ana", "named")
    assert (summary["state"], summary["evidence"], "cues" in summary) == ("baseline", None, False)
    assert summary["speech_s"] == 3.5 * summary["windows"] > 60
    assert summary["began_utc"] == "2030-03-04T06:00:00+00:00"
    assert "2030-03-04T09:22" < summary["ended_utc"] < "2030-03-04T09:24"
    assert summary["seconds"] == pytest.approx(3 * HOUR + 23 * MINUTE, abs=MINUTE)


def test_a_stop_closes_the_microphone_and_keeps_an_alarm(van, impaired, sober):
    van.boot()
    van.hear(impaired)
    van.stand(MINUTE)
    windows = van.runner.summary().windows
    van.hear(sober, sober)
    assert (van.runner.wants_audio(), van.runner.summary().windows) == (False, windows)
    van.cut_power(HOUR)
    van.boot()
    assert (van.runner.wants_audio(), van.state) == (True, "alarm")


@pytest.mark.parametrize("cuts_power", [False, True])
def test_after_a_long_stop_it_is_another_trip(van, impaired, cuts_power):
    van.boot()
    van.hear(impaired)
    if cuts_power:
        van.cut_power(9 * HOUR)
        van.boot()
    else:
        van.stand(9 * HOUR)
        van.stop_for(9 * HOUR)
    (summary,) = van.messages("summary")
    assert (summary["state"], summary["alarms"], summary["identified"]) == ("alarm", 1, "voice")
    assert (van.state, van.runner.trip == summary["trip"]) == ("unknown", False)


def test_another_badge_after_a_stop_begins_another_trip(van, impaired):
    van.boot()
    van.runner.name_driver("ana")
    van.hear(impaired)
    van.stop_for(MINUTE)
    van.runner.name_driver("ana")
    assert (van.state, van.messages("summary")) == ("alarm", [])
    van.stop_for(MINUTE)
    van.runner.name_driver("bea")
    (summary,), state = van.messages("summary"), van.messages("state")[-1]
    assert (summary["driver"], summary["state"]) == ("ana", "alarm")
    assert (state["driver"], state["state"], state["begins_trip"]) == ("bea", "unknown", True)


@pytest.mark.parametrize("restarts", [False, True])
def test_a_badge_puts_off_a_long_stop_but_not_the_trips_end(van, sober, restarts):
    long_s = van.config.trip.long_stop_s
    van.boot()
    van.runner.name_driver("ana")
    van.hear(sober)
    van.stand(long_s - MINUTE)
    van.runner.name_driver("ana")
    if restarts:
        van.boot()
    van.stand(long_s - MINUTE)
    assert not van.messages("summary")
    van.stand(2 * MINUTE)
    van.stand(1)
    (summary,) = van.messages("summary")
    assert summary["ended_utc"] < "2030-03-04T06:03"
    assert summary["seconds"] < 3 * MINUTE


def test_another_voice_after_a_stop_begins_another_trip(van, sober, other_sober):
    van.boot()
    van.hear(sober)
    van.stop_for(MINUTE)
    van.hear(other_sober)
    (summary,), state = van.messages("summary"), van.messages("state")[-1]
    assert (summary["driver"], summary["state"]) == ("ana", "baseline")
    assert (state["driver"], state["state"]) == ("bea", "baseline")


def test_a_passengers_remark_after_a_stop_does_not_end_an_alarm(van, impaired, other_sober):
    van.boot()
    van.hear(impaired)
    van.stop_for(MINUTE)
    van.hear(other_sober[: 20 * 16000])
    assert (van.state, van.messages("summary")) == ("alarm", [])


def test_a_named_drivers_verdict_does_not_cover_whoever_gets_in(van, sober, other_sober):
    van.boot()
    van.runner.name_driver("ana")
    van.hear(sober)
    van.stop_for(MINUTE)
    van.hear(other_sober)
    van.runner.reset()
    (summary,) = van.messages("summary")
    assert (summary["state"], summary["reason_codes"][-1]["code"]) == ("unknown", "voice_mismatch")


@pytest.mark.parametrize(("off_s", "trips"), [(20 * MINUTE, 1), (9 * HOUR, 2)])
def test_with_no_clock_the_evidence_is_kept_until_there_is_one(van, sober, off_s, trips):
    van.boot()
    van.hear(sober)
    van.stand(1)
    evidence, van.has_clock = van.runner.summary().evidence, False
    for _ in range(2):
        van.cut_power(off_s / 2)
        van.boot()
        assert (van.runner.summary().evidence, van.state) == (evidence, "unknown")
    van.runner.name_driver("ana")
    van.has_clock = True
    van.hear(hiss(2))
    assert len({each["trip"] for each in van.sent}) == trips
    assert (van.runner.summary().identified, len(van.messages("summary"))) == ("named", trips - 1)


def test_a_late_clock_does_not_end_this_mornings_alarm(van, impaired):
    van.boot()
    van.cut_power(9 * HOUR)
    van.has_clock = False
    van.boot()
    van.hear(impaired)
    van.has_clock = True
    van.hear(hiss(2))
    assert van.state == "alarm"


def test_a_check_is_due_once_a_shift_and_not_after_a_short_stop(van):
    van.boot(trip=TripConfig(), check=CheckConfig(at_shift_start=True))
    assert [van.runner.take_due_check() for _ in range(2)] == [True, False]
    van.stop_for(20 * MINUTE)
    van.runner.reset()
    assert not van.runner.take_due_check()
    van.cut_power(20 * MINUTE)
    van.boot()
    assert not van.runner.take_due_check()
    van.stand(9 * HOUR)
    assert not van.runner.take_due_check()
    van.stop_for(1)
    assert van.runner.take_due_check()
    van.cut_power(9 * HOUR)
    van.boot()
    assert van.runner.take_due_check()


def test_four_short_commands_an_hour_add_up_to_a_verdict_and_keep_it(van, sober):
    van.boot()
    van.runner.name_driver("ana")
    talk, states = np.concatenate([each.samples for each in speech_windows(sober)]), []
    road = hiss(15 * MINUTE, level=float(np.sort(np.abs(sober))[len(sober) // 4]))
    for command in np.split(talk[: 16 * 24000], 16):  # of 1.5 s
        van.hear(command, road)
        states.append(van.state)
    assert states.index("baseline") <= 10
    assert set(states[states.index("baseline") :]) == {"baseline"}
    assert not van.messages("summary")


def about(van):
    last = van.messages("state")[-1]
    return last["driver"], last["state"]


@pytest.mark.parametrize("meanwhile", ["nothing", "a stop", "a restart", "a power cut", "talk"])
def test_an_alarm_outlasts_a_wrong_badge_after_a_stop(van, impaired, other_sober, meanwhile):
    van.boot()
    van.hear(impaired)
    van.stop_for(MINUTE)
    before = van.runner.summary()
    van.runner.name_driver("bea")
    if meanwhile == "a stop":
        van.stop_for(MINUTE)
    elif meanwhile == "talk":
        van.hear(other_sober)
    elif meanwhile == "a power cut":
        van.cut_power(MINUTE)
    if meanwhile in ("a restart", "a power cut"):
        van.boot()
    assert about(van) == ("bea", "baseline" if meanwhile == "talk" else "unknown")
    van.runner.name_driver("ana")
    assert about(van) == ("ana", "alarm")
    after = van.runner.summary()
    assert (after.reasons, after.evidence) == (before.reasons, before.evidence)
    van.runner.reset()
    last = van.messages("summary")[-1]
    assert (last["state"], last["alarms"], last["alarmed_drivers"]) == ("alarm", 1, ["ana"])


@pytest.mark.parametrize("has_stopped", [False, True])
def test_a_check_does_not_pass_a_driver_whose_alarm_waits(van, impaired, has_stopped):
    van.boot()
    van.hear(impaired)
    if has_stopped:
        van.stop_for(MINUTE)
    van.runner.name_driver("bea")
    van.stand(MINUTE)  # so the check ends at once, with nothing heard
    answer = DaemonCheck(van.runner, "ana", spoken=None).run(print)
    assert (answer.driver, answer.state, answer.alarmed_drivers) == ("ana", "alarm", ("ana",))
    assert van.runner.alarm_of("bea") is None


def test_a_held_alarm_returns_when_its_driver_is_named_after_a_stop(van, impaired):
    van.boot()
    van.hear(impaired)
    van.runner.name_driver("bea")
    van.stop_for(MINUTE)
    van.runner.name_driver("ana")
    assert about(van) == ("ana", "alarm")


@pytest.mark.parametrize("ending", ["time", "reset"])
def test_an_earlier_trips_alarm_does_not_wait_for_ever(van, impaired, ending):
    van.boot()
    van.hear(impaired)
    van.stop_for(MINUTE)
    van.runner.name_driver("bea")
    if ending == "reset":
        van.runner.reset()
    else:
        for _ in range(2):
            van.stop_for(0.6 * van.config.trip.long_stop_s)
    assert b'"ana":' not in van.on_the_card()
    van.runner.name_driver("ana")
    assert about(van) == ("ana", "unknown")


@pytest.mark.parametrize("is_running", [True, False])
@pytest.mark.parametrize("stops", [False, True])
@pytest.mark.parametrize("deleted", ["ana", "bea"])
def test_a_deletion_erases_a_waiting_alarm_only_if_it_is_that_drivers(
    van, store, impaired, deleted, stops, is_running
):
    van.boot()
    van.hear(impaired)
    trip = van.runner.trip
    if stops:
        van.stop_for(MINUTE)
    van.runner.name_driver("bea")
    store.delete(deleted)
    if is_running:
        van.runner.forget(deleted)
    else:
        erase_while_stopped(van.config, deleted)
    assert f'"{deleted}"'.encode() not in van.on_the_card()
    if not is_running:
        van.boot()
    if deleted == "bea":
        van.runner.name_driver("ana")
        assert about(van) == ("ana", "alarm")
        van.runner.reset()
        summary = van.messages("summary")[0]
        assert (summary["trip"], summary["driver"], summary["state"]) == (trip, "ana", "alarm")
