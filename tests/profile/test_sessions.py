"""What may be added to a profile, and what may be taken out."""

import dataclasses
import os
import resource
import subprocess
import unicodedata
from datetime import timedelta

import numpy as np
import pytest
import soxr

from edge_intox import Enrollment, ProfileStore
from edge_intox.demo.tour import SOBER_TRIP
from edge_intox.errors import EnrollmentError, ProfileError
from edge_intox.events import State
from edge_intox.lab.simulator.effects import Effects
from edge_intox.lab.simulator.overlap_add import OverlapAddVoice
from tests.support import EDGE_INTOX, hiss, refusal, run, run_json, trip
from tools.bench.inputs import shuffled


def enrolled(model, *audio):
    enrollment = Enrollment(model)
    enrollment.hear(audio)
    return enrollment.finish()


def telephone(samples):
    return soxr.resample(soxr.resample(samples, 16000, 8000), 8000, 16000)


@pytest.mark.parametrize(
    "disguise",
    [
        lambda x: x,
        lambda x: x[5 * 16000 + 77 :] / 8,
        lambda x: x + hiss(len(x) / 16000 + 1)[: len(x)],
        lambda x: np.roll(x, 30 * 16000),
    ],
    ids=["as it is", "cut and quieter", "with hiss", "in another order"],
)
def test_a_recording_is_not_added_twice(store, model, parked, disguise):
    with pytest.raises(EnrollmentError, match="already in session 1"):
        store.save("ana", enrolled(model, disguise(parked)), model, "add")
    assert len(store.sessions("ana")) == 1


def test_the_same_words_spoken_again_are_another_session(store, model, parked):
    again = Effects(speech_duration=0.05, pause_length=0.3, uneven_tempo=0.1)
    (reading,) = OverlapAddVoice([parked]).render(again, np.random.default_rng(0))
    store.save("ana", enrolled(model, reading), model, "add")
    assert len(store.sessions("ana")) == 2


def test_sessions_at_the_microphone_on_one_date_are_one_day(store, model, speech, later_speech):
    def days(hours_later):
        noon = speech.enrolled_at.replace(hour=12)
        for each, hours, mode in ((speech, 0, "replace"), (later_speech, hours_later, "add")):
            live = dataclasses.replace(
                each, enrolled_at=noon + timedelta(hours=hours), is_live=True
            )
            store.save("ana", live, model, mode)
        return store.load("ana", model).baseline.effective_days

    assert (days(1), round(days(24))) == (1, 2)


def test_a_session_of_another_bandwidth_is_refused(store, model, sober, parked, later_speech):
    with pytest.raises(EnrollmentError, match=r"narrowband \(8 kHz\)"):
        store.save("ana", enrolled(model, telephone(sober)), model, "add")
    store.save("ana", enrolled(model, telephone(parked)), model, "replace")
    with pytest.raises(EnrollmentError, match="is wideband"):
        store.save("ana", later_speech, model, "add")


def test_a_narrowband_part_of_an_enrollment_is_left_out(model, parked, sober, speech):
    mixed = enrolled(model, parked, telephone(sober[: 50 * 16000]))
    assert mixed.seconds == pytest.approx(speech.seconds, abs=3.5)


@pytest.mark.parametrize("spoiler", ["copies", "narrowband"])
def test_a_profile_that_was_stored_spoilt_scores_as_its_first_session(
    store, model, profile, speech, sober, impaired, spoiler
):
    more = (
        [speech] * 3
        if spoiler == "copies"
        else [enrolled(model, telephone(shuffled(sober, 2 * len(sober))))]
    )
    store.save_all("ana", [speech, *more], model, "replace")
    assert len(store.sessions("ana")) == 1 + len(more)
    assert trip(model, [store.load("ana", model)], impaired) == trip(model, [profile], impaired)


@pytest.mark.parametrize("turn_s", [1, 2, 3, 7, 60])
def test_a_recording_of_two_people_is_refused(model, parked, other_sober, turn_s):
    turns = [
        voice[start * 16000 : (start + turn_s) * 16000]
        for start in range(0, 60, turn_s)
        for voice in (parked, other_sober)
    ]
    with pytest.raises(EnrollmentError, match="more than one voice"):
        enrolled(model, *turns)


def test_enroll_says_that_it_left_a_remark_out(parked, other_sober, wav, tmp_path):
    options = "--replace", "--profiles", tmp_path
    assert run("enroll", "ana", wav(parked), *options).stderr == ""
    remark = wav(np.append(parked, other_sober[: 20 * 16000]))
    assert "did not match the main voice" in run("enroll", "ana", remark, *options).stderr


def test_a_session_is_listed_and_removed(store, model, later_speech, tmp_path):
    store.save("ana", later_speech, model, "add")
    options = "--profiles", store.folder
    assert "\n  2. " in run("drivers", "show", "ana", *options).stdout
    assert "no session 3" in refusal("drivers", "delete", "ana", "--session", 3, *options)
    run("drivers", "delete", "ana", "--session", 1, *options)
    (only := ProfileStore(tmp_path / "only")).save("ana", later_speech, model)
    assert store.path("ana").read_bytes() == only.path("ana").read_bytes()
    assert "only that session" in refusal("drivers", "delete", "ana", "--session", 1, *options)


@pytest.mark.parametrize("mode", ["append", "Add", "", None, True])
def test_a_mistyped_mode_changes_nothing(store, model, later_speech, mode):
    before = store.path("ana").read_bytes()
    with pytest.raises(ProfileError, match='Give "new", "add" or "replace"'):
        store.save("ana", later_speech, model, mode)
    assert store.path("ana").read_bytes() == before


def test_a_file_name_in_decomposed_unicode_is_that_drivers(store, model, later_speech):
    store.path("ana").rename(store.folder / unicodedata.normalize("NFD", "Zoë.profile"))
    options = "--profiles", store.folder
    for typed in ("Zoë", unicodedata.normalize("NFD", "Zoë")):
        summary = run_json("replay", SOBER_TRIP, "--driver", typed, *options)[-1]
        assert (summary["driver"], summary["state"]) == ("Zoë", State.BASELINE)
    store.save("Zoë", later_speech, model, "add")
    assert (len(list(store.folder.iterdir())), len(store.sessions("Zoë"))) == (1, 2)
    run("drivers", "delete", "Zoë", *options)
    assert list(store.folder.iterdir()) == []


@pytest.mark.parametrize(
    "spoil",
    [
        lambda path, whole: path.write_bytes(whole[:1000]),
        lambda path, _: path.touch(),
        lambda path, _: os.mkfifo(path),
        lambda path, _: path.symlink_to("/dev/zero"),
        lambda path, _: path.symlink_to("nowhere"),
    ],
    ids=["cut short", "empty", "a pipe", "a device", "a broken link"],
)
def test_one_bad_profile_stops_nobody_else(store, spoil):
    spoil(store.path("ben"), store.path("ana").read_bytes())
    options = "--profiles", store.folder
    result = run("replay", SOBER_TRIP, "--driver", "ana", *options)
    assert ("baseline" in result.stdout, "ben" in result.stderr) == (True, True)
    assert "ben" in refusal("replay", SOBER_TRIP, "--driver", "ben", *options)
    run("drivers", "delete", "ben", *options)
    assert store.names() == ["ana"]


def test_what_never_ends_is_not_imported(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with (tmp_path / "huge").open("wb") as file:
        file.truncate(1 << 32)
    causes = {
        "/dev/zero": "regular file",
        tmp_path / "pipe": "regular file",
        tmp_path / "huge": "larger",
    }
    for path, cause in causes.items():
        assert cause in refusal("drivers", "import", path, "--profiles", tmp_path / "profiles")


def test_a_failed_export_leaves_nothing(store, tmp_path):
    command = [EDGE_INTOX, "drivers", "export", "ana", tmp_path / "out", "--profiles", store.folder]
    result = subprocess.run(
        command,
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000)),
    )
    assert result.returncode == 2
    assert f'"{tmp_path / "out"}": File too large' in result.stderr
    assert not (tmp_path / "out").exists()
