import dataclasses
import json
import os
import resource
import shutil
import stat
import zipfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from msgspec.structs import replace

from edge_intox import Detector, Enrollment, Model, ProfileStore
from edge_intox.errors import EdgeIntoxError, EnrollmentError, ProfileError
from edge_intox.events import State, to_json
from edge_intox.profile.archive import FORMAT
from edge_intox.profile.history import Lesson, PastTrip
from tests.support import ROOT, trip

TRIP = PastTrip(3, 0.0, {}, {})


def same(a, b):
    np.testing.assert_equal(dataclasses.asdict(a), dataclasses.asdict(b))


def test_a_profile_loads_as_it_was_saved(store, model, profile):
    same(store.load("ana", model), profile)


def test_only_the_owner_can_read_a_profile(tmp_path, model, speech):
    umask = os.umask(0)
    try:
        store = ProfileStore(tmp_path / "new")
        store.save("ana", speech, model)
    finally:
        os.umask(umask)
    assert stat.S_IMODE(store.folder.stat().st_mode) == 0o700
    assert [stat.S_IMODE(file.stat().st_mode) for file in store.folder.iterdir()] == [0o600]


@pytest.mark.parametrize("version", range(1, FORMAT + 1))
def test_a_profile_of_each_format_opens(tmp_path, model, sober, impaired, version):
    shutil.copy(ROOT / f"tests/fixtures/format-{version}.profile", tmp_path / "ana.profile")
    profile = ProfileStore(tmp_path).load("ana", model)
    assert profile.windows == 10
    assert trip(model, [profile], sober)[1].state == State.BASELINE
    assert trip(model, [profile], impaired)[1].state in (State.SUSPECT, State.ALARM)


def test_a_profile_is_rebuilt_for_another_model(store, model, profile):
    filterbank = replace(model.spec.filterbank, range_db=20)
    other = dataclasses.replace(model, spec=replace(model.spec, filterbank=filterbank))
    rebuilt, f0 = store.load("ana", other), model.calibration.cues.index("f0")
    assert rebuilt.model == other.fingerprint != profile.model
    assert not np.allclose(rebuilt.speaker_embedding, profile.speaker_embedding, atol=1e-3)
    assert rebuilt.baseline.mean[f0] == pytest.approx(profile.baseline.mean[f0], abs=0.2)


def test_a_name_is_overwritten_only_on_request(store, model, speech, later_speech):
    with pytest.raises(ProfileError, match="--replace"):
        store.save("ana", speech, model)
    store.save("ana", later_speech, model, "add")
    assert store.load("ana", model).baseline.effective_days == pytest.approx(2, abs=0.05)
    store.save("ana", speech, model, "replace")
    assert len(store.sessions("ana")) == 1


def test_somebody_else_cannot_be_added(store, model, other_parked):
    enrollment = Enrollment(model)
    enrollment.hear([other_parked])
    with pytest.raises(EnrollmentError, match='does not sound like "ana"'):
        store.save("ana", enrollment.finish(), model, "add")
    assert len(store.sessions("ana")) == 1


def test_writers_at_the_same_time_lose_nothing(store, model, later_speech):
    def add(part):
        session = dataclasses.replace(
            later_speech, pcm=later_speech.pcm[part], snr_db=[20.0] * 4, joins=None
        )
        ProfileStore(store.folder).save("ana", session, model, "add")

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(add, np.arange(16).reshape(4, 4)))
    assert len(store.sessions("ana")) == 5


def test_a_write_that_fails_leaves_the_old_profile(store, model, later_speech):
    before, limits = store.path("ana").read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(before) + 1000, limits[1]))
    try:
        with pytest.raises(ProfileError, match="cannot write"):
            store.save("ana", later_speech, model, "add")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [file.read_bytes() for file in store.folder.iterdir()] == [before]


def test_delete_also_removes_what_a_crash_left(store):
    (store.folder / ".ana.profile.new").write_bytes(b"half of her voice")
    store.delete("ana")
    assert list(store.folder.iterdir()) == []


@pytest.mark.parametrize("name", ["../x", "a/b", "", ".", "..", ".ana", "a\nb", "a\0", "x" * 51])
def test_a_name_cannot_be_a_path(store, model, speech, name):
    with pytest.raises(ProfileError, match="cannot be a driver's name"):
        store.save(name, speech, model)


@pytest.mark.parametrize("name", ["Zoë O'Neil", "J. Smith Jr.", "李明", "van-7", "राहुल"])
def test_real_names_work(store, model, speech, name):
    store.save(name, speech, model)
    assert name in store.names()


def test_a_name_is_the_same_however_its_accent_was_typed(store, model, speech):
    store.save("Zoe\u0308", speech, model)
    assert store.load("Zo\u00eb", model).name == "Zo\u00eb"


def test_damage_anywhere_is_reported_or_harmless(store, model, profile):
    path = store.path("ana")
    whole = path.read_bytes()
    places = [
        *range(60),
        *range(100, len(whole), len(whole) // 20),
        *range(len(whole) - 150, len(whole)),
    ]
    reports = []
    for place in places:
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 0x5A]) + whole[place + 1 :])
        try:
            same(store.load("ana", model), profile)
        except ProfileError as error:
            reports.append(str(error))
    assert len(reports) > 60
    assert [report for report in reports if "ana.profile" not in report] == []


def test_a_newer_format_asks_for_an_upgrade(store, model):
    with zipfile.ZipFile(store.path("ana"), "w") as archive:
        archive.writestr("profile.json", json.dumps({"format": FORMAT + 1}))
    with pytest.raises(ProfileError, match="Upgrade"):
        store.load("ana", model)


@pytest.mark.parametrize(
    ("misuse", "cure"),
    [
        (lambda store, model: store.save("bea", Enrollment(model), model), r"finish\(\)"),
        (lambda store, model: store.load(model, "ana"), "a str is no model"),
        (lambda store, model: store.save("bea", model, None), "is no model"),
        (lambda store, model: Enrollment(None), "is no model"),
        (lambda store, model: to_json(object()), "an object is no event"),
        (lambda store, model: Model.load(5), "5 is no path"),
        (lambda store, model: Model.load("a\0b"), "without a NUL"),
        (lambda store, model: ProfileStore(b"profiles"), "is no path"),
        (lambda store, model: store.load(7, model), "an int is no driver's name"),
        (lambda store, model: store.set_learning(None, agreed=True), "no driver's name"),
        (lambda store, model: store.learn("ana", 1, TRIP), "no trip's id"),
        (lambda store, model: store.learn("ana", "1", Lesson("ana", TRIP)), "Lesson is no trip"),
        (lambda store, model: store.learn("ana", "1", replace(TRIP, time="noon")), "a datetime"),
    ],
)
def test_a_wrong_argument_is_named(store, model, misuse, cure):
    with pytest.raises(EdgeIntoxError, match=cure):
        misuse(store, model)
    assert store.names() == ["ana"]


@pytest.mark.parametrize(
    ("typed", "said"),
    [("jorg", "The closest of 350 enrolled: Jörg."), ("xy", "None of the 350 enrolled has a name")],
)
def test_a_mistyped_name_in_a_fleet_gives_only_the_closest(tmp_path, model, profile, typed, said):
    names = ["Jörg", *(f"driver {number}" for number in range(349))]
    store = ProfileStore(tmp_path)
    for name in names:
        store.path(name).touch()
    detector = Detector(model, *(dataclasses.replace(profile, name=name) for name in names))
    for ask in (store.sessions, store.delete, detector.name_driver):
        with pytest.raises(ProfileError, match=said) as caught:
            ask(typed)
        assert "driver 1" not in str(caught.value)
