import json
import re
import shutil
from xml.etree import ElementTree

import numpy as np
import pytest

from edge_intox.demo.tour import IMPAIRED_TRIP, SOBER_TRIP
from tests.support import Terminal, refusal, run, run_json


@pytest.fixture
def profiles(store):
    return "--profiles", store.folder


@pytest.mark.parametrize(
    ("expected", "status"),
    [("baseline", 0), ("Suspect or BASELINE", 0), ("alarm", 1), ("unknown", 1)],
)
def test_the_exit_status_says_whether_the_trip_ended_as_expected(profiles, expected, status):
    run("replay", SOBER_TRIP, "--expect", expected, *profiles, status=status)


def test_a_false_alarm_that_has_cleared_still_fails(profiles, wav, impaired, sober):
    path = wav(np.concatenate([impaired, *[sober] * 3]))
    summary = run_json("replay", path, "--expect", "baseline", *profiles, status=1)[-1]
    assert (summary["state"], summary["alarms"]) == ("baseline", 1)
    run("replay", path, "--expect", "baseline,alarm", *profiles)


def test_a_manifest_gives_a_table_junit_and_a_status(store, model, speech, profiles, tmp_path):
    store.save("ben", speech, model)
    shutil.copy(SOBER_TRIP, tmp_path / "Montag <früh>\x1b.opus")
    (tmp_path / "cases.csv").write_text(
        "Path;Driver;Expect\nMontag <früh>\x1b.opus;ben;baseline\n"
        f"{IMPAIRED_TRIP};ana;Baseline\n{IMPAIRED_TRIP};ana;\nlost.wav;ana;alarm\n"
    )
    options = "--junit", tmp_path / "out.xml", "--jobs", 2, *profiles
    output = run("replay", tmp_path / "cases.csv", *options, status=2).stdout
    assert re.search(
        r"\nmet +baseline +baseline +0 +ben .*\nNOT MET +baseline +alarm +1 +ana", output
    )
    assert output.endswith("4 recordings: 1 met, 1 not met, 1 no expectation, 1 error\n")

    (suite,) = ElementTree.parse(tmp_path / "out.xml").getroot()
    assert [suite.get(key) for key in ("tests", "failures", "errors", "skipped")] == list("4111")
    assert [case[0].tag for case in suite] == ["system-out", "failure", "skipped", "error"]
    assert suite[0].get("name").endswith("Montag <früh>\\x1b.opus")


def test_json_output_stays_json_beside_the_table(profiles):
    result = run("replay", SOBER_TRIP, "--expect", "alarm", "--json", *profiles, status=1)
    assert list(map(json.loads, result.stdout.splitlines()))[-1]["event"] == "summary"
    assert "NOT MET" in result.stderr


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("path,expected_state\na.wav,alarm", 'no column "expect"'),
        ("path,expect\n", "lists no recordings"),
        ("path,expect\na.wav,alarm\nb.wav,drunk", 'line 3: "drunk" is not a state'),
        ("path,expect,driver\na.wav,alarm,bob", 'no driver "bob"'),
    ],
)
def test_a_bad_manifest_is_refused_before_anything_runs(profiles, tmp_path, text, named):
    (tmp_path / "cases.csv").write_text(text)
    assert named in refusal("replay", SOBER_TRIP, tmp_path / "cases.csv", *profiles)


def test_a_folder_stands_for_all_the_recordings_in_it(profiles, wav, sober, tmp_path):
    (folder := tmp_path / "card/2").mkdir(parents=True)
    assert "no recordings" in refusal("replay", folder, *profiles)
    for name in ("b.WAV", "2/a.flac", "._b.wav"):
        wav(sober[:16000], f"card/{name}")
    (folder / "notes.txt").write_text("no audio")
    (folder / "memo.m4a").write_text("cannot be read")
    (folder / "loop").symlink_to(folder.parent)
    result = run("replay", folder.parent, "--json", *profiles, status=2)
    files = [e["file"] for e in map(json.loads, result.stdout.splitlines()) if "file" in e]
    assert files == [str(folder / "a.flac"), str(folder.parent / "b.WAV")]
    assert re.search(r"error: .*memo\.m4a", result.stderr)


def test_nothing_that_may_be_a_recording_is_skipped_without_a_word(profiles, wav, sober, tmp_path):
    (folder := tmp_path / "card").mkdir()
    for name in ("REC001", "trip.dat", ".hidden.wav"):
        wav(sober[:16000]).rename(folder / name)
    (folder / "camera.xyz").write_bytes(bytes(range(256)))
    (folder / "notes.txt").write_text("no audio")
    (folder / "loop").symlink_to(folder)
    result = run("replay", folder, "--json", *profiles)
    files = [e["file"] for e in map(json.loads, result.stdout.splitlines()) if "file" in e]
    assert files == [str(folder / "REC001"), str(folder / "trip.dat")]
    skipped = re.findall(r'skipped ".*/(.*)"', result.stderr)
    assert skipped == [".hidden.wav", "camera.xyz", "loop"]


def test_only_its_owner_can_read_what_replay_writes(profiles, tmp_path):
    outputs = junit, page = tmp_path / "out.xml", tmp_path / "out.html"
    for path in outputs:
        path.touch()
        path.chmod(0o644)
    run("replay", SOBER_TRIP, "--junit", junit, "--report", page, *profiles)
    assert [path.stat().st_mode & 0o777 for path in outputs] == [0o600, 0o600]


def test_long_work_shows_its_progress_in_a_terminal(profiles):
    with Terminal("replay", *[SOBER_TRIP] * 2, "--realtime", *profiles) as terminal:
        terminal.showing(r"Recording 1 of 2, at 0:0\d: \d%, about [23]:\d\d left")
        terminal.type("\x03")
        status, screen = terminal.ending()
    assert (status, "left" in screen, "Traceback" in screen) == (130, False, False)
