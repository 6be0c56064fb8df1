"""Consent to a learned baseline, and what is kept under it, through the commands."""

import os
import shutil
import stat
from datetime import datetime, timedelta

import pytest

from edge_intox import Detector, Model, ProfileStore
from edge_intox.demo.tour import ENROLLMENT, IMPAIRED_TRIP, SOBER_TRIP
from edge_intox.profile.history import MAX_DAYS, MAX_TRIPS_A_DAY, History, PastTrip
from edge_intox.scoring.past import driver_scorer
from tests.golden.scenarios import HERE
from tests.support import ROOT, refusal, run, run_json

MONDAY = datetime(2026, 3, 2, 7, 30)


def files(store):
    return {path.name: path.read_bytes() for path in store.folder.iterdir()}


def learning(store):
    return run_json("drivers", "show", "ana", "--profiles", store.folder)[0]["learning"]


def lesson(model, store, audio):
    detector = Detector(model, store.load("ana", model))
    list(detector.run([audio]))
    return detector.lessons()


@pytest.fixture
def taught(store, model, sober):
    """ana has agreed, and one trip of hers is kept."""
    store.set_learning("ana", agreed=True)
    ((name, trip),) = lesson(model, store, sober)
    store.learn(name, "first", trip)
    return store


def test_nothing_is_kept_without_consent(store, model, sober):
    before = files(store)
    result = run("replay", SOBER_TRIP, "--learn", "--profiles", store.folder)
    assert "nothing was learned for ana, who has not agreed" in result.stderr
    store.learn("ana", "forced", PastTrip(9, 0.0, {}, {}))
    assert (files(store), learning(store), lesson(model, store, sober)) == (before, None, [])


def test_replay_writes_nothing_without_learn(taught):
    before = files(taught)
    run("replay", SOBER_TRIP, "--profiles", taught.folder)
    assert files(taught) == before


def test_recordings_are_scored_in_time_order_and_then_learned(tmp_path, wav, sober):
    store, places = ProfileStore(tmp_path / "p"), ("--profiles", tmp_path / "p")
    assert "now learns" in run("enroll", "ana", ENROLLMENT, "--learn", *places).stdout
    later, earlier = wav(sober, "a.wav"), wav(sober[80_000:], "b.wav")
    os.utime(later, (0, (MONDAY + timedelta(days=1)).timestamp()))
    (tmp_path / "trips.csv").write_text(f"path,time\na.wav,\nb.wav,{MONDAY.isoformat()}\n")

    def summaries(*arguments):
        return [e for e in run_json("replay", *arguments, *places) if e["event"] == "summary"]

    alone, learned = summaries(earlier, later), summaries(tmp_path / "trips.csv", "--learn")
    assert learned[0]["evidence"] == alone[0]["evidence"]
    began = [datetime.fromisoformat(each["began_utc"]).timestamp() for each in learned]
    assert began == [MONDAY.timestamp(), (MONDAY + timedelta(days=1)).timestamp()]
    assert learned[1]["file"] == str(later)
    assert abs(learned[1]["cues"]["f0_semitones"]) < abs(alone[1]["cues"]["f0_semitones"])
    shown = learning(store)
    assert [each["time"] for each in shown["trips"]] == [
        "2026-03-02T07:30:00",
        "2026-03-03T07:30:00",
    ]
    assert (shown["days"], shown["drift_is_bounded"]) == (2, False)
    assert (
        "Drift from the enrollment: f0_semitones" in run("drivers", "show", "ana", *places).stdout
    )
    assert stat.S_IMODE((store.folder / "ana.history").stat().st_mode) == 0o600

    os.utime(later)  # the same recording, under another date
    summaries(later, "--learn")
    assert len(learning(store)["trips"]) == 2


def test_a_recording_that_was_learned_is_not_its_own_baseline(store):
    store.set_learning("ana", agreed=True)
    first, again, plain = (
        run_json("replay", SOBER_TRIP, *learn, "--profiles", store.folder)[-1]["evidence"]
        for learn in (["--learn"], ["--learn"], [])
    )
    assert first == again == plain


def test_a_recording_is_kept_once_though_the_enrollment_has_grown(store, model, later_speech):
    store.set_learning("ana", agreed=True)
    run("replay", SOBER_TRIP, "--learn", "--profiles", store.folder)
    store.save("ana", later_speech, model, "add")
    run("replay", SOBER_TRIP, "--learn", "--profiles", store.folder)
    assert len(store.history("ana").trips) == 1


def test_times_in_utc_are_counted_by_their_local_dates(store, wav, sober, tmp_path):
    store.set_learning("ana", agreed=True)
    rows = f"{wav(sober)},2026-03-01T20:00Z\n{wav(sober[80_000:], 'b.wav')},2026-03-02T04:00Z"
    (manifest := tmp_path / "trips.csv").write_text(f"path,time\n{rows}")
    run("replay", manifest, "--learn", "--profiles", store.folder, env={"TZ": "NZDT-13"})
    assert (len(store.history("ana").trips), store.history("ana").days) == (2, 1)


def test_a_trip_that_alarmed_is_not_learned(taught):
    summary = run_json("replay", IMPAIRED_TRIP, "--learn", "--profiles", taught.folder)[-1]
    assert summary["alarms"] == 1
    assert [each.id for each in taught.history("ana").trips] == ["first"]


@pytest.mark.parametrize("time", ["3/2/26", "0001-01-01T00:00:00", "9999-12-31T23:59:59"])
def test_a_time_that_cannot_be_read_is_refused_before_anything_is_learned(taught, tmp_path, time):
    (tmp_path / "trips.csv").write_text(f"path,time\n{SOBER_TRIP},{time}\n")
    error = refusal("replay", tmp_path / "trips.csv", "--learn", "--profiles", taught.folder)
    assert f'time is "{time}"' in error


@pytest.mark.parametrize(
    ("command", "left", "still_agrees"),
    [
        (("drivers", "learn", "ana", "--erase"), ["ana.profile"], True),
        (("drivers", "learn", "ana", "--off"), ["ana.profile"], False),
        (("enroll", "ana", ENROLLMENT, "--replace"), ["ana.profile"], False),
        (("drivers", "delete", "ana"), [], False),
    ],
)
def test_the_history_can_be_erased(taught, command, left, still_agrees):
    run(*command, "--profiles", taught.folder)
    assert list(files(taught)) == left
    assert bool(left and taught.history("ana")) == still_agrees


def test_it_outlasts_another_session_and_an_export(taught, model, later_speech, tmp_path):
    history = taught.history("ana")
    taught.save("ana", later_speech, model, "add")
    taught.delete_session("ana", 2, model)
    run("drivers", "export", "ana", tmp_path / "copy", "--profiles", taught.folder)
    run("drivers", "import", tmp_path / "copy", "--profiles", tmp_path / "van")
    assert ProfileStore(tmp_path / "van").history("ana") == taught.history("ana") == history


def test_an_older_copy_does_not_undo_a_withdrawal(taught, tmp_path):
    places = "--profiles", taught.folder
    run("drivers", "export", "ana", tmp_path / "copy", *places)
    taught.set_learning("ana", agreed=False)
    for _ in range(2):
        run("drivers", "import", tmp_path / "copy", "--replace", *places)
        assert (taught.history("ana"), list(files(taught))) == (None, ["ana.profile"])


def test_a_namesake_does_not_inherit_it(taught, model, bea_speech, tmp_path):
    other = ProfileStore(tmp_path / "other")
    other.save("ana", bea_speech, model)
    other.set_learning("ana", agreed=True)
    shutil.copy(other.path("ana"), taught.folder)
    assert taught.history("ana").trips == ()


def test_a_damaged_history_does_not_stop_the_driver_being_scored(taught):
    (taught.folder / "ana.history").write_text('{"agreed_at": ')
    result = run("replay", SOBER_TRIP, "--profiles", taught.folder)
    assert "is damaged, so learning starts again" in result.stderr
    assert "BASELINE" in result.stdout.upper()


def test_another_model_keeps_the_cues_that_are_unchanged(taught, model):
    released, history = Model.load(HERE / "model-1"), taught.history("ana")
    taught.refresh("ana", released)
    drift = driver_scorer(taught.load("ana", released), released).drift()
    assert {cue for cue, moved in drift.items() if abs(moved) > 1e-4} == {"f0"}
    assert taught.load("ana", model).history == history


def test_a_profile_of_format_1_can_learn(tmp_path, model):
    shutil.copy(ROOT / "tests/fixtures/format-1.profile", tmp_path / "ana.profile")
    store = ProfileStore(tmp_path)
    before = store.sessions("ana")
    run("drivers", "learn", "ana", "--profiles", tmp_path)
    summary = run_json("replay", SOBER_TRIP, "--learn", "--profiles", tmp_path)[-1]
    assert (store.sessions("ana"), len(store.history("ana").trips)) == (before, 1)
    # It did not keep where its silences were cut out, so it says nothing of pauses.
    for reported in (summary["cues"], learning(store)["drift"]):
        assert ("f0_semitones" in reported, "pause_length_percent" in reported) == (True, False)


def test_it_is_bounded_and_one_busy_day_pushes_out_no_other():
    history = History(MONDAY)
    times = [MONDAY + timedelta(days=day) for day in range(100)]
    for number, time in enumerate(times + times[-1:] * 200):
        history = history.with_trip(str(number), PastTrip(9, 0.0, {}, {}, time=time))
    assert (history.days, len(history.trips)) == (MAX_DAYS, MAX_DAYS - 1 + MAX_TRIPS_A_DAY)
    assert history.trips[0].time == times[-MAX_DAYS]
    assert history.with_trip("old", PastTrip(9, 0.0, {}, {}, time=times[0])) == history
    assert history.with_trip("undated", PastTrip(9, 0.0, {}, {})).trips[-1].id == "undated"
