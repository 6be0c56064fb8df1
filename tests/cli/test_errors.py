import json
import os
import resource
import shutil
import subprocess

import pytest

from edge_intox.demo.tour import ENROLLMENT, SOBER_TRIP
from edge_intox.model.folder import BUNDLED
from tests.support import EDGE_INTOX, refusal, run, silence


@pytest.fixture
def profiles(store):
    """Whatever a test does wrong, what is stored stays as it was."""
    before = {file: file.read_bytes() for file in store.folder.iterdir()}
    yield "--profiles", store.folder
    assert {file: file.read_bytes() for file in store.folder.iterdir()} == before


@pytest.fixture
def bad_files(tmp_path):
    (tmp_path / "empty.wav").touch()
    (tmp_path / "notes.wav").write_text("not audio\n" * 100)
    return {
        tmp_path / "missing.wav": "No such file",
        tmp_path / "empty.wav": "empty",
        tmp_path / "notes.wav": "as audio",
    }


@pytest.mark.parametrize("command", [["replay"], ["enroll", "ana", "--replace", ENROLLMENT]])
def test_a_bad_file_is_named(profiles, bad_files, command):
    for path, cause in bad_files.items():
        line = refusal(*command, path, *profiles)
        assert str(path) in line
        assert cause in line


def test_a_bad_file_prints_no_result_and_does_not_stop_a_batch(profiles, bad_files):
    result = run("replay", *bad_files, SOBER_TRIP, "--json", *profiles, status=2)
    assert len(result.stderr.splitlines()) == len(bad_files)
    events = [json.loads(line) for line in result.stdout.splitlines()]
    assert [e["file"] for e in events if e["event"] == "summary"] == [str(SOBER_TRIP)]


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (["replay", SOBER_TRIP, "--driver", "bob"], 'no driver "bob"'),
        (["replay", SOBER_TRIP, "--driver", "../x"], '"../x"'),
        (["replay", "-"], "standard input"),
        (["replay"], "FILE"),
        (["replay", SOBER_TRIP, "--model", "nowhere"], "nowhere"),
        (["replay", SOBER_TRIP, "--config", "none.yaml"], "none.yaml"),
        (["replay", SOBER_TRIP, "--expect", "sober"], '"sober" is not a state'),
        (["replay", SOBER_TRIP, "--expect", ""], "empty"),
        (["replay", "--report", SOBER_TRIP, SOBER_TRIP], "ends in .html"),
        (["replay", SOBER_TRIP, "--junit", "nowhere/out.xml"], '"nowhere"'),
        (["replay", SOBER_TRIP, "--realtime", "--jobs", "2"], "--jobs"),
        (["check", "--driver", "bob"], 'no driver "bob"'),
        (["enroll", "../x", ENROLLMENT], '"../x"'),
        (["enroll", "ana", ENROLLMENT], "already enrolled"),
        (["enroll", "bob", ENROLLMENT, "--add"], 'no driver "bob"'),
        (["enroll", "ana", ENROLLMENT, "--add", "--replace"], "not both"),
        (["drivers", "show", "bob"], "Enrolled: ana"),
        (["drivers", "delete", "bob"], 'no driver "bob"'),
        (["drivers", "delete", "../profiles/ana"], "cannot be a driver's name"),
        (["listen", "--duration", "soon"], "--duration"),
    ],
)
def test_a_mistake_is_named(profiles, arguments, named):
    assert named in refusal(*arguments, *profiles)


def test_a_silent_enrollment_keeps_the_old_profile(profiles, wav):
    assert 'trip.wav" is silent' in refusal(
        "enroll", "ana", wav(silence(60)), "--replace", *profiles
    )


def test_a_damaged_model_is_named(profiles, tmp_path):
    folder = shutil.copytree(BUNDLED, tmp_path / "model")
    (folder / "network.onnx").write_bytes(b"broken")
    assert "network.onnx" in refusal("replay", SOBER_TRIP, "--model", folder, *profiles)


def test_a_damaged_profile_is_named_and_can_be_replaced(store):
    profiles = "--profiles", store.folder
    (store.folder / "ben.profile").write_bytes(store.path("ana").read_bytes()[:5000])
    assert "ben.profile" in refusal("replay", SOBER_TRIP, "--driver", "ben", *profiles)
    assert "ana: " in run("drivers", "list", *profiles, status=2).stdout
    run("replay", SOBER_TRIP, "--driver", "ana", "--expect", "baseline", *profiles)
    run("enroll", "ben", ENROLLMENT, "--replace", *profiles)
    assert "ben: " in run("drivers", "list", *profiles).stdout


@pytest.mark.parametrize("command", [["listen"], ["enroll", "bob"], ["demo", "--mic"]])
def test_no_microphone_is_named(command):
    """Whether this machine lacks PortAudio, lacks microphones, or has others."""
    assert "no microphone" in refusal(*command, "--device", "no such thing")


def test_simulate_never_overwrites_its_input(wav, sober):
    path = wav(sober[:32000])
    before = path.read_bytes()
    assert "is the input" in refusal("simulate", path, path)
    with path.open("rb") as file:
        command = [EDGE_INTOX, "simulate", "-", path, "--replace"]
        assert b"is the input" in subprocess.run(command, stdin=file, capture_output=True).stderr
    assert "--dose" in refusal("simulate", path, "out.wav", "--dose", "nan")
    assert "out.m4a" in refusal("simulate", path, "out.m4a")
    assert path.read_bytes() == before


def test_simulate_keeps_a_file_that_appears_while_it_works(wav, sober, tmp_path):
    os.mkfifo(source := tmp_path / "pipe")
    target = tmp_path / "out.wav"
    command = [EDGE_INTOX, "simulate", source, target]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as process:
        with source.open("wb") as pipe:  # it opens once the command has begun to read
            target.write_text("precious")
            pipe.write(wav(sober[:32000]).read_bytes())
        assert b"--replace" in process.stderr.read()
    assert target.read_bytes() == b"precious"


def test_simulate_overwrites_only_when_told_to_and_only_with_a_whole_file(wav, sober, tmp_path):
    source, target = wav(sober[:32000]), tmp_path / "out.wav"
    target.write_text("precious")
    assert "--replace" in refusal("simulate", source, target)

    def fill_the_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000))

    command = [EDGE_INTOX, "simulate", source, target, "--replace"]
    failed = subprocess.run(command, preexec_fn=fill_the_disk, capture_output=True, text=True)
    assert (failed.returncode, "cannot write" in failed.stderr) == (2, True)
    assert (sorted(tmp_path.iterdir()), target.read_text()) == ([target, source], "precious")
    run(*command[1:])
    assert target.read_bytes().startswith(b"RIFF")
