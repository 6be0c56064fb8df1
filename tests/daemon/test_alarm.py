"""What ends an alarm in a running daemon, what does not, and whose trip it belongs to."""

import json
import os
import shutil
import time
import unicodedata

import numpy as np
import pytest

from edge_intox import Detector, ProfileStore
from tests.support import eventually, hiss, states


@pytest.fixture(scope="session")
def colleagues(model, speech, bea_speech, tmp_path_factory):
    store = ProfileStore(tmp_path_factory.mktemp("colleagues"))
    store.save("ana", speech, model)
    store.save("bea", bea_speech, model)
    return store.folder


@pytest.fixture
def van(daemon, colleagues):
    """ana and bea are enrolled."""
    shutil.copytree(colleagues, daemon.profiles)
    daemon.start("--json", hurried=True)
    return daemon


@pytest.fixture
def alarmed(van, impaired):
    van.hear(impaired)
    assert about(van) == ("alarm", "ana")
    return van


def about(daemon):
    status = daemon.status()
    return status["state"], status["driver"]


def restart(daemon):
    daemon.kill()
    daemon.start("--json", hurried=True)


def move_profile(daemon, source, target):
    (daemon.profiles / source).rename(daemon.profiles / target)
    eventually(lambda: ("ana" in daemon.status()["drivers"]) == (target == "ana.profile"))


def evidence(daemon):
    return json.loads(daemon.trip_file().read_bytes())[1]["detector"]["evidence"]


def test_an_alarm_and_its_evidence_outlast_a_profile_that_is_moved_away(alarmed, other_impaired):
    trip, before = alarmed.tell("driver", name="ana")["trip"], evidence(alarmed)
    move_profile(alarmed, "ana.profile", "away")
    alarmed.hear(other_impaired)  # bea, now the only one enrolled, does not become the driver
    assert about(alarmed) == ("alarm", "ana")
    move_profile(alarmed, "away", "ana.profile")
    assert (about(alarmed), alarmed.status()["trip"]) == (("alarm", "ana"), trip)
    assert evidence(alarmed) == before


def test_a_named_driver_stays_named_while_their_profile_is_away(van, other_sober, sober):
    van.tell("driver", name="ana")
    move_profile(van, "ana.profile", "away")
    assert van.hear(other_sober)["windows"] == 0
    assert about(van) == ("unknown", "ana")
    move_profile(van, "away", "ana.profile")
    van.hear(other_sober)
    assert about(van) == ("unknown", "ana")
    van.hear(sober)
    assert about(van) == ("baseline", "ana")


def test_an_alarm_returns_with_its_driver_even_after_a_restart(alarmed, other_sober):
    for meanwhile in (lambda _: None, restart):
        alarmed.tell("driver", name="bea")
        alarmed.hear(other_sober)
        assert about(alarmed) == ("baseline", "bea")
        meanwhile(alarmed)
        alarmed.tell("driver", name="ana")
        assert about(alarmed) == ("alarm", "ana")
        eventually(lambda: (states := alarmed.printed("state")) and states[-1]["state"] == "alarm")


@pytest.mark.parametrize("named", ["ana", "bea"])
@pytest.mark.parametrize("is_running", [True, False])
def test_a_deleted_driver_leaves_no_alarm_and_no_name(alarmed, colleagues, named, is_running):
    alarmed.tell("driver", name=named)
    if not is_running:
        alarmed.stop()
    assert b"ana" in alarmed.trip_file().read_bytes()
    alarmed.run("drivers", "delete", "ana")
    assert b"ana" not in alarmed.trip_file().read_bytes()
    if not is_running:
        restart(alarmed)
        assert "ana" not in str(eventually(lambda: alarmed.printed("state")))
    assert about(alarmed) == ("unknown", "bea")
    shutil.copy(colleagues / "ana.profile", alarmed.profiles)
    assert alarmed.tell("driver", name="ana")["state"] == "unknown"


def test_deleting_a_copy_in_another_folder_leaves_the_alarm(alarmed, store):
    alarmed.stop()
    alarmed.run("drivers", "delete", "ana", "--profiles", store.folder)
    restart(alarmed)
    assert (store.names(), about(alarmed)) == ([], ("alarm", "ana"))


def test_an_alarm_is_withheld_while_its_profile_is_missing_from_the_start(alarmed):
    alarmed.stop()
    (alarmed.profiles / "ana.profile").rename(alarmed.profiles / "away")
    for _ in range(2):
        restart(alarmed)
        assert about(alarmed)[0] == "unknown"
        assert "ana" not in str(eventually(lambda: alarmed.printed("state")))
    move_profile(alarmed, "away", "ana.profile")
    assert about(alarmed) == ("alarm", "ana")


@pytest.mark.parametrize("ending", ["reset", "silence", "another driver"])
def test_an_alarm_carries_its_own_trips_id(
    van, hook, model, profile, impaired, other_sober, ending
):
    van.configure(outputs={"command": hook.settings}, trip={"end_silence_s": 30})
    trip = van.tell("reload")["trip"]
    if ending == "reset":
        # Stop just short of where the alarm is told, so that the reset has to flush it.
        detector, cuts = Detector(model, profile), range(0, len(impaired), 1600)
        cut = next(n for n in cuts if "alarm" in states(detector.feed(impaired[n : n + 1600])))
        van.hear(impaired[:cut])
        time.sleep(0.3)  # for the last second, which `hear` does not wait for
        assert about(van) == ("suspect", "ana")
        van.tell("reset")
    elif ending == "silence":
        van.hear(np.append(impaired, hiss(40)))
    else:
        van.hear(np.append(impaired, np.resize(other_sober, 660 * 16000)))
    next_trip = van.status()["trip"]
    assert next_trip != trip
    eventually(lambda: next_trip in [each["trip"] for each in hook.heard("state")])
    alarms = [each for each in hook.heard("state") if each["state"] == "alarm"]
    assert (alarms[-1]["trip"], alarms[-1]["driver"]) == (trip, "ana")
    assert "ana" not in [
        each["driver"] for each in hook.heard("state") if each["trip"] == next_trip
    ]


def test_a_check_does_not_take_a_colleague_for_the_driver(
    daemon, model, speech, later_speech, bea_speech, other_sober
):
    def check():
        with daemon.connect() as connection:
            connection.sendall(b'{"request": "check", "name": "ana"}\n')
            replies = map(json.loads, connection.makefile())
            next(replies)
            daemon.hear(np.tile(other_sober, 3))
            return list(replies)[-1]

    # Some of bea's speech in ana's profile makes them alike, but not one person under two names.
    store = ProfileStore(daemon.profiles)
    store.save_all("ana", [speech, later_speech, bea_speech], model, "new")
    daemon.start(hurried=True)
    assert check()["windows"] > 0  # she passes for ana, as long as nobody knows her
    store.save("bea", bea_speech, model)
    answer = check()
    assert (answer["state"], answer["driver"], answer["windows"]) == ("unknown", "ana", 0)


def test_a_session_is_deleted_and_the_alarm_stays(alarmed, model, later_speech):
    store = ProfileStore(alarmed.profiles)
    store.save("ana", later_speech, model, "add")
    kept = store.sessions("ana")[1:]
    alarmed.configure(profiles=None)  # so that only the daemon knows the folder
    assert "no session 3" in alarmed.tell("delete", name="ana", session=3)["message"]
    assert "no session 0" in alarmed.tell("delete", name="ana", session=0)["message"]
    alarmed.run("drivers", "delete", "ana", "--session", 1)
    assert store.sessions("ana") == kept
    assert "only that session" in alarmed.tell("delete", name="ana", session=1)["message"]
    assert about(alarmed) == ("alarm", "ana")


def test_odd_profiles_disable_nobody_and_can_be_deleted(daemon, colleagues, sober):
    shutil.copytree(colleagues, daemon.profiles)
    bea = daemon.profiles / "bea.profile"
    (daemon.profiles / "cut.profile").write_bytes(bea.read_bytes()[:50_000])
    bea.rename(daemon.profiles / unicodedata.normalize("NFD", "Zoë.profile"))
    daemon.start(hurried=True)
    status = daemon.hear(sober)
    assert (about(daemon), status["drivers"]) == (("baseline", "ana"), ["Zoë", "ana", "cut"])
    assert ["cut.profile" in problem for problem in status["problems"]] == [True]
    assert daemon.tell("driver", name=unicodedata.normalize("NFD", "Zoë"))["driver"] == "Zoë"
    daemon.configure(profiles=None)
    for name in ("Zoë", "cut"):
        daemon.run("drivers", "delete", name)
    assert [file.name for file in daemon.profiles.iterdir()] == ["ana.profile"]
    assert daemon.status()["problems"] == []


def test_what_is_no_file_disables_only_its_own_driver(daemon, colleagues, sober, wav):
    shutil.copytree(colleagues, daemon.profiles)
    (daemon.profiles / "dangling.profile").symlink_to("nowhere")
    (daemon.profiles / "loop.profile").symlink_to("loop.profile")
    (daemon.profiles / "folder.profile").mkdir()
    os.mkfifo(daemon.profiles / "pipe.profile")
    odd = ["dangling", "folder", "loop", "pipe"]
    daemon.start(hurried=True)
    problems = daemon.hear(sober)["problems"]
    assert about(daemon) == ("baseline", "ana")
    replayed = daemon.run("replay", wav(sober))
    assert "baseline (ana" in replayed.stdout
    for name, problem in zip(odd, problems, strict=True):
        assert f"{name}.profile" in problem
        assert f"{name}.profile" in replayed.stderr

    (notes := daemon.profiles / "folder.profile/notes").touch()
    assert "by hand" in daemon.run("drivers", "delete", "folder", status=2).stderr
    notes.unlink()
    for name in odd:
        daemon.run("drivers", "delete", name)
    assert (daemon.status()["drivers"], daemon.status()["problems"]) == (["ana", "bea"], [])


@pytest.mark.parametrize("is_running", [True, False])
def test_a_held_alarm_is_erased_even_if_the_profile_was_removed_by_hand(alarmed, is_running):
    alarmed.tell("driver", name="bea")
    if not is_running:
        alarmed.stop()
    (alarmed.profiles / "ana.profile").unlink()
    assert "no driver" in alarmed.run("drivers", "delete", "cid", status=2).stderr
    alarmed.run("drivers", "delete", "ana")
    assert b"ana" not in alarmed.trip_file().read_bytes()
