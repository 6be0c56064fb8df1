"""Of many profiles only the voiceprints are read, until a driver is heard."""

import json
import shutil

import numpy as np
import pytest
from click.testing import CliRunner
from msgspec.structs import replace

from edge_intox import ProfileStore
from edge_intox.check import Check
from edge_intox.cli import program
from edge_intox.profile.store import FEW_PROFILES
from tests.support import eventually, run, run_json


def crowd(store, model, bea_speech, count=FEW_PROFILES + 5):
    store.save("bea", bea_speech, model)
    for index in range(count):
        shutil.copy(store.path("bea"), store.path(f"colleague {index}"))


def damage_its_speech(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 0xFF
    path.write_bytes(data)


@pytest.mark.parametrize("options", [(), ("--driver", "ana")])
def test_a_replay_gives_what_it_would_with_every_profile_read_whole(
    store, model, bea_speech, sober, impaired, wav, options, monkeypatch
):
    crowd(store, model, bea_speech)
    store.set_learning("ana", agreed=True)
    trips = wav(sober, "a.wav"), wav(impaired, "b.wav")
    run("replay", trips[0], "--learn", "--profiles", store.folder)
    arguments = ["replay", *trips, *options, "--profiles", store.folder]
    deferred = run_json(*arguments, "--jobs", 2)
    monkeypatch.setattr("edge_intox.cli.setup.FEW_PROFILES", 99)
    whole = CliRunner().invoke(program, [*map(str, arguments), "--json"]).stdout
    assert deferred == list(map(json.loads, whole.splitlines()))
    assert (deferred[-1]["driver"], deferred[-1]["state"]) == ("ana", "alarm")


def test_a_damaged_profile_is_named_once_when_its_driver_is_heard(
    store, model, bea_speech, sober, wav
):
    crowd(store, model, bea_speech)
    damage_its_speech(store.path("ana"))
    result = run("replay", wav(sober), "--profiles", store.folder)
    assert result.stderr.count('ana.profile" is damaged') == 1
    assert "0 windows scored" in result.stdout


def test_under_a_new_model_the_driver_is_scored_while_the_others_are_rebuilt(
    daemon, model, speech, bea_speech, sober
):
    store = ProfileStore(daemon.profiles)
    earlier = model.recalibrated(replace(model.calibration, min_speech_logit=0.0))
    store.save("ana", speech, earlier)
    crowd(store, earlier, bea_speech, count=60)
    damage_its_speech(store.path("colleague 7"))
    daemon.start("--json", hurried=True)
    status = daemon.hear(sober)
    assert (status["driver"], status["state"], status["loading"] > 0) == ("ana", "baseline", True)
    assert "still to check or rebuild" in daemon.run("status").stdout

    eventually(lambda: not daemon.status()["loading"], within_s=120)
    after = daemon.status()
    assert (after["state"], after["windows"]) == ("baseline", status["windows"])
    assert ["colleague 7.profile" in each for each in after["problems"]] == [True]
    assert [each["state"] for each in daemon.printed("state")][-2:] == ["unknown", "baseline"]
    for name in "ana", "colleague 59":
        with store.archive(name) as archive:
            assert archive.profile(name, model)
    assert daemon.memory_mib("VmHWM") < 90


def test_status_and_doctor_name_only_the_first_few(daemon, model, bea_speech):
    crowd(ProfileStore(daemon.profiles), model, bea_speech, count=29)
    daemon.start()
    for printed in daemon.run("status").stdout, daemon.run("doctor", status=1).stdout:
        assert ("bea, colleague 0, " in printed, "colleague 9" in printed) == (True, False)
        assert " and 25 more\n" in printed
    assert len(daemon.status()["drivers"]) == 30


def test_a_replay_that_is_slow_to_rebuild_profiles_says_so(
    store, model, bea_speech, sober, wav, monkeypatch
):
    earlier = model.recalibrated(replace(model.calibration, min_speech_logit=0.0))
    crowd(store, earlier, bea_speech, count=1)
    monkeypatch.setattr("edge_intox.cli.setup.PATIENCE_S", 0)
    arguments = ["replay", str(wav(sober)), "--json", "--profiles", str(store.folder)]
    result = CliRunner().invoke(program, arguments)
    assert "Rebuilding profiles for this model: 2 of 3." in result.stderr
    assert json.loads(result.stdout.splitlines()[-1])["driver"] == "ana"


def test_a_check_among_many_is_judged_as_among_few(store, model, bea_speech, sober):
    crowd(store, model, bea_speech)
    answers = []
    for load in store.load, store.deferred:
        check = Check(model, *(load(name, model) for name in store.names()), spoken=True)
        list(check.listen(np.array_split(sober, 100)))
        answers.append(check.answer())
    assert (answers[0], answers[0].state) == (answers[1], "baseline")
