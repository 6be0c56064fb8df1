"""The daemon learns from the trips of a driver who has agreed, and from nobody else's."""

import json
import signal

import pytest

from edge_intox import ProfileStore
from edge_intox.demo.tour import SOBER_TRIP
from tests.support import eventually


@pytest.fixture
def van(daemon, model, speech):
    ProfileStore(daemon.profiles).save("ana", speech, model)
    daemon.start(hurried=True)
    return daemon


def kept(van):
    return [each.id for each in ProfileStore(van.profiles).history("ana").trips]


def evidence(van):
    van.tell("pause"), van.tell("resume")  # saves the trip
    return json.loads(van.trip_file().read_bytes())[1]["detector"]["evidence"]["ana"]


def test_without_consent_no_file_changes(van, sober):
    before = {path: path.read_bytes() for path in van.profiles.iterdir()}
    assert van.hear(sober)["state"] == "baseline"
    van.tell("reset")
    van.stop()
    assert {path: path.read_bytes() for path in van.profiles.iterdir()} == before


def test_a_trip_is_kept_once_even_if_the_power_is_cut(van, sober):
    van.run("drivers", "learn", "ana")
    first = van.hear(sober)["trip"]
    eventually(lambda: kept(van) == [first])
    van.kill()
    van.start(hurried=True)
    van.tell("reset")
    second = van.hear(sober)["trip"]
    van.stop()
    assert kept(van) == [first, second]


def test_an_alarm_takes_its_trip_back_out(van, sober, impaired):
    van.run("drivers", "learn", "ana")
    van.hear(sober)
    eventually(lambda: kept(van))
    eventually(lambda: van.hear(impaired)["state"] == "alarm", within_s=60)
    eventually(lambda: not kept(van))
    van.tell("reset")
    van.stop()
    assert not kept(van)


def test_an_alarm_does_not_wait_for_the_next_look(van, sober, impaired):
    van.run("drivers", "learn", "ana")
    van.stop()
    van.start(hurried=True, prelude="import edge_intox.daemon.service as s; s.LOOK_EVERY_S = 1e5")
    van.hear(sober)
    van.process.send_signal(signal.SIGHUP)  # which has it look once
    eventually(lambda: kept(van))
    eventually(lambda: van.hear(impaired)["state"] == "alarm", within_s=60)
    eventually(lambda: not kept(van))


@pytest.mark.parametrize("is_running", [True, False])
@pytest.mark.parametrize("undoing", ["--erase", "--off"])
def test_an_erased_trip_stays_out_and_the_next_is_learned(van, sober, undoing, is_running):
    van.run("drivers", "learn", "ana")
    van.hear(sober)
    if not is_running:
        van.stop()
    van.run("drivers", "learn", "ana", undoing)
    van.run("drivers", "learn", "ana")
    if not is_running:
        van.start(hurried=True)
    van.tell("reset")
    second = van.hear(sober)["trip"]
    van.stop()
    assert kept(van) == [second]


def test_speech_from_before_consent_is_not_learned(van, sober):
    van.hear(sober)
    van.run("drivers", "learn", "ana")
    van.stop()
    assert not kept(van)


def test_commands_reach_its_histories_and_leave_the_trip_as_it_is(van, sober):
    van.hear(sober)
    before = evidence(van)
    van.run("drivers", "learn", "ana")
    van.run("replay", SOBER_TRIP, "--learn")
    shown = json.loads(van.run("drivers", "show", "ana", "--json").stdout)["learning"]
    assert shown["trips"]
    van.run("drivers", "learn", "ana", "--off")
    assert evidence(van)["cues"] == before["cues"]
    van.stop()
    assert [path.name for path in van.profiles.iterdir()] == ["ana.profile"]


def test_a_share_that_the_model_cannot_support_is_refused_by_a_reload(van):
    van.configure(alarm={"referral_share": 0.9})
    assert "supports only" in van.tell("reload")["message"]
    van.configure(alarm={"referral_share": 0.03})
    assert van.tell("reload")["problems"] == []
