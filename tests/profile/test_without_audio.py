"""Profiles with no recording, and `drivers sync`."""

import dataclasses
import io
import json
import zipfile

import numpy as np
import pytest
from msgspec.structs import replace

from edge_intox import Model, ProfileStore
from edge_intox.errors import EnrollmentError, ProfileError
from edge_intox.features.cues import supported_cues
from edge_intox.profile.history import PastTrip
from edge_intox.profile.session import Consent
from tests.golden.scenarios import HERE
from tests.support import refusal, run, trip

TRIP = PastTrip(10, 0.0, {}, {})


@pytest.fixture
def office(store, model, bea_speech):
    store.save("bea", bea_speech, model)
    return store


@pytest.fixture
def van(tmp_path):
    return ProfileStore(tmp_path / "van")


@pytest.fixture
def sync(office, van, tmp_path_factory):
    def exported_and_synced(*options, change=lambda folder: None, status=0):
        folder = tmp_path_factory.mktemp("export")
        run("drivers", "export", "--all", folder, *options, "--profiles", office.folder)
        change(folder)
        result = run("drivers", "sync", folder, "--profiles", van.folder, status=status)
        return (result.stdout + result.stderr).splitlines()

    return exported_and_synced


def without_audio(store, model, folder):
    folder.mkdir()
    with (folder / "ana.profile").open("wb") as file:
        store.export_without_audio("ana", file, model)
    return ProfileStore(folder)


def test_it_is_small_and_scores_as_the_whole_one_does(store, model, impaired, tmp_path):
    small = without_audio(store, model, tmp_path / "small")
    assert small.path("ana").stat().st_size < store.path("ana").stat().st_size / 10
    assert not [name for name in zipfile.ZipFile(small.path("ana")).namelist() if "flac" in name]
    found, whole = (trip(model, [each.load("ana", model)], impaired)[1] for each in (small, store))
    assert (found.state, found.evidence) == ("alarm", pytest.approx(whole.evidence, abs=0.002))


@pytest.mark.parametrize("folder", [None, HERE / "model-1"])
def test_it_is_fitted_again_for_another_head_and_gate(store, tmp_path, folder):
    small = without_audio(store, model := Model.load(folder), tmp_path / "small")
    assert set(supported_cues(model.outputs)) == set(model.calibration.cues)
    logits = [w.speech_logit for w in next(store._speech("ana")).features(model).windows]
    other = model.recalibrated(
        replace(model.calibration, min_speech_logit=np.median(logits).item())
    )
    head = dataclasses.replace(model.head, output_weight=-model.head.output_weight)
    found, whole = (e.load("ana", dataclasses.replace(other, head=head)) for e in (small, store))
    assert found.windows == whole.windows < len(logits)
    np.testing.assert_allclose(found.baseline.mean, whole.baseline.mean, atol=1e-4)


def test_under_another_network_it_says_what_to_do(store, model, tmp_path):
    small = without_audio(store, model, tmp_path / "small")
    with pytest.raises(ProfileError, match="export it again with this model"):
        small.load("ana", Model.load(HERE / "model-1"))


def test_it_keeps_the_task_and_the_consent(van, model, speech, later_speech, tmp_path):
    both = [np.concatenate([speech.pcm, later_speech.pcm]), speech.snr_db + later_speech.snr_db]
    long = dataclasses.replace(speech, pcm=both[0], snr_db=both[1], joins=None)
    van.save("ana", long.guided(consent := Consent.now("spoken")), model)
    small = without_audio(van, model, tmp_path / "small")
    assert small.sessions("ana")[0].consent == consent
    assert small.load("ana", model).for_the_task().windows == len(long.pcm) - 14


def test_a_session_can_be_added_to_it(store, model, later_speech, tmp_path):
    small = without_audio(store, model, tmp_path / "small")
    small.save("ana", later_speech, model, "add")
    assert [session.has_audio for session in small.sessions("ana")] == [False, True]


def test_measurements_of_the_wrong_size_are_refused(store, model, tmp_path):
    small, forged = without_audio(store, model, tmp_path / "small"), io.BytesIO()
    with zipfile.ZipFile(small.path("ana")) as old, zipfile.ZipFile(forged, "w") as new:
        windows = json.loads(old.read("session-1.json"))
        new.writestr("session-1.json", json.dumps([w | {"speaker_embedding": ""} for w in windows]))
        new.writestr("profile.json", old.read("profile.json"))
    (path := tmp_path / "forged.profile").write_bytes(forged.getvalue())
    assert "Export it again" in refusal("drivers", "import", path, "--profiles", tmp_path / "van")


def test_sync_adds_updates_and_erases_and_keeps_what_was_learned(
    sync, office, van, model, later_speech
):
    assert sync("--no-audio") == ["added    ana", "added    bea", "2 added."]
    assert sync("--no-audio") == ["2 unchanged."]
    van.set_learning("ana", agreed=True)
    van.learn("ana", "monday", TRIP)
    office.save("ana", later_speech, model, "add")
    office.delete("bea")
    assert sync("--no-audio") == ["updated  ana", "erased   bea", "1 updated, 1 erased."]
    assert (van.names(), len(van.sessions("ana"))) == (["ana"], 2)
    assert [each.id for each in van.history("ana").trips] == ["monday"]


def test_sync_never_takes_the_audio_away(sync, van):
    sync()
    before = van.path("ana").read_bytes()
    assert sync("--no-audio")[0].startswith("kept     ana")
    assert van.path("ana").read_bytes() == before


def test_the_later_decision_on_learning_holds_wherever_it_was_made(sync, office, van):
    office.set_learning("ana", agreed=True)
    office.set_learning("bea", agreed=True)
    sync("--no-audio")
    van.learn("ana", "monday", TRIP)
    office.set_learning("ana", agreed=False)
    van.set_learning("bea", agreed=False)
    sync("--no-audio")
    assert (van.history("ana"), van.history("bea")) == (None, None)
    assert not list(van.folder.glob("*.history"))
    office.set_learning("ana", agreed=True)
    sync("--no-audio")
    assert van.history("ana")


def test_a_damaged_file_erases_nobody(sync, van):
    sync("--no-audio")
    lines = sync(change=lambda folder: (folder / "bea.profile").write_bytes(b"PK"), status=2)
    assert ("is damaged" in lines[-1], van.names()) == (True, ["ana", "bea"])
    lines = sync(change=lambda f: (f / "bea.profile").rename(f / "BEA.PROFILE"), status=2)
    assert ("nothing was changed" in lines[-1], van.names()) == (True, ["ana", "bea"])


def test_what_cannot_be_erased_stops_no_other_erasure(sync, van):
    sync("--no-audio")
    (van.folder / "al.profile/kept").mkdir(parents=True)
    lines = sync("--no-audio", change=lambda f: (f / "bea.profile").unlink(), status=2)
    assert ("by hand" in lines[-1], van.names()) == (True, ["al", "ana"])


@pytest.mark.parametrize("content", [None, [], ["junk.profile"]])
def test_a_folder_with_no_profiles_does_not_wipe_a_van(office, tmp_path, content):
    if content is not None:
        (tmp_path / "stick").mkdir()
    for name in content or ():
        (tmp_path / "stick" / name).touch()
    run("drivers", "sync", tmp_path / "stick", "--profiles", office.folder, status=2)
    assert office.names() == ["ana", "bea"]


def test_an_export_of_everybody_is_whole_or_nothing(office, tmp_path):
    export = "drivers", "export", "--no-audio", "--profiles", office.folder, "--all"
    assert "already holds" in refusal(*export, office.folder)
    office.path("bea").write_bytes(b"junk")
    assert "is damaged" in refusal(*export, tmp_path / "stick")
    assert not (tmp_path / "stick").exists()


def test_a_recording_cannot_be_added_again_once_its_audio_is_gone(store, model, speech, tmp_path):
    bare = without_audio(store, model, tmp_path / "bare")
    with pytest.raises(EnrollmentError, match="already in session 1"):
        bare.save("ana", speech, model, "add")
