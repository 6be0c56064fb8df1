import json
import re
import subprocess
import sys

import numpy as np
import pytest
import soundfile

from edge_intox.demo.tour import ENROLLMENT, IMPAIRED_TRIP, SOBER_TRIP
from tests.audio.media import encoded
from tests.support import EDGE_INTOX, run, run_json


@pytest.fixture
def profiles(store):
    return "--profiles", store.folder


def test_from_enrollment_to_deletion_in_the_default_folder(tmp_path):
    home = {"env": {"XDG_DATA_HOME": str(tmp_path)}}
    assert "keeps that speech" in run("enroll", "ana", ENROLLMENT, **home).stdout
    run("enroll", "ana", SOBER_TRIP, "--add", **home)
    (listed,) = run_json("drivers", "list", **home)
    assert (listed["name"], len(listed["sessions"])) == ("ana", 2)
    assert "in 2 sessions" in run("drivers", "show", "ana", **home).stdout
    assert run_json("replay", IMPAIRED_TRIP, **home)[-1]["state"] == "alarm"
    run("drivers", "delete", "ana", **home)
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == []


def test_each_file_is_a_trip_of_its_own(profiles):
    events = run_json("replay", IMPAIRED_TRIP, SOBER_TRIP, "--driver", "ana", *profiles)
    summaries = [(e["file"], e["state"], e["alarms"]) for e in events if e["event"] == "summary"]
    assert summaries == [(str(IMPAIRED_TRIP), "alarm", 1), (str(SOBER_TRIP), "baseline", 0)]


def test_readable_output_names_the_basis_and_clears_nobody(profiles, wav, sober):
    output = run("replay", wav(sober), *profiles).stdout
    assert "baseline" in output
    assert "learned intoxication from simulation" in output
    assert not re.search("sober|fit to drive", output.replace(str(profiles[1].parent), ""))


@pytest.mark.parametrize("length", [None, b"\xff\xff\xff\xff"])
def test_a_pipe_gives_what_the_file_gives(profiles, wav, sober, length):
    path = wav(np.column_stack([sober, sober]).repeat(3, axis=0), rate_hz=48000)
    data = path.read_bytes()
    if length:  # as a recorder that cannot seek back writes it
        data = data[:4] + length + data[8:40] + length + data[44:]
    *piped, summary = run_json("replay", "-", *profiles, stdin=data)
    assert piped == run_json("replay", path, *profiles)[:-1]
    assert (summary["file"], summary["state"]) == ("-", "baseline")


def test_options_win_over_the_configuration(store, tmp_path):
    (tmp_path / "car.yaml").write_text("profiles: profiles")
    config = "--config", tmp_path / "car.yaml"
    assert "ana" in run("drivers", "list", *config).stdout
    assert "Nobody" in run("drivers", "list", *config, "--profiles", tmp_path / "none").stdout


def test_a_file_name_stays_text(profiles, wav, sober, tmp_path):
    path = wav(sober[:16000]).rename(tmp_path / "red\x1b[31m\nline é.wav")
    assert "red\\x1b[31m\\nline é.wav: unknown" in run("replay", path, *profiles).stdout
    assert run_json("replay", path, *profiles)[-1]["file"] == str(path)


def test_a_closed_pipe_ends_it_quietly(profiles):
    command = [EDGE_INTOX, "replay", "--json", *[SOBER_TRIP] * 20, *profiles]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert json.loads(process.stdout.readline())["state"] == "unknown"
        process.stdout.close()
        assert process.stderr.read() == b""


def modules_after(*arguments):
    code = "import atexit, sys; atexit.register(lambda: print(*sys.modules))\n"
    code += "from edge_intox.cli import main; main()"
    command = [sys.executable, "-c", code, *map(str, arguments)]
    return set(subprocess.run(command, capture_output=True, text=True, check=True).stdout.split())


def test_replay_needs_no_portaudio_and_no_lab(profiles):
    modules = modules_after("replay", SOBER_TRIP, *profiles)
    assert "onnxruntime" in modules
    assert not modules & {"sounddevice", "torch", "scipy", "pyworld"}


def test_help_loads_nothing_heavy():
    assert modules_after("--help") & {"click", "numpy", "onnxruntime"} == {"click"}


def peak_mib(*arguments):
    code = "import atexit; atexit.register(lambda: print(open('/proc/self/status').read()))\n"
    code += "from edge_intox.cli import main; main()"
    command = [sys.executable, "-c", code, "replay", *arguments]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return int(re.search(r"VmHWM:\s+(\d+)", output)[1]) / 1024


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
@pytest.mark.parametrize("name", ["long.wav", "long.flac"])
def test_memory_does_not_grow_with_the_recording(profiles, sober, tmp_path, name):
    def repeated(times):
        with soundfile.SoundFile(tmp_path / name, "w", 16000, 1) as file:
            for _ in range(times):
                file.write(sober)
        return peak_mib(tmp_path / name, "--expect", "baseline", *profiles)

    assert repeated(25) < repeated(1) + 2


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
@pytest.mark.parametrize("container", ["mp4", "mpegts"])
def test_the_pictures_of_a_video_are_never_decoded(profiles, sober, tmp_path, container):
    def filmed_in(size):
        (tmp_path / "trip").write_bytes(encoded(container, "aac", sober[:48000], video=size))
        return peak_mib(tmp_path / "trip", *profiles)

    one_picture_mib = 3840 * 2160 * 1.5 / 2**20
    assert filmed_in((3840, 2160)) < filmed_in((64, 48)) + one_picture_mib / 2


def test_the_demo_shows_the_states_change_and_leaves_nothing(tmp_path):
    names = ("HOME", "XDG_DATA_HOME", "XDG_CACHE_HOME", "TMPDIR")
    output = run("demo", env=dict.fromkeys(names, str(tmp_path))).stdout
    assert "synthetic" in output
    assert re.findall(r"Result: (\w+)", output) == ["baseline", "alarm"]
    assert list(tmp_path.iterdir()) == []


def test_simulate_is_repeatable_and_says_what_it_did(wav, parked, tmp_path):
    source = wav(parked[: 10 * 16000])

    def simulate(name, *options):
        assert "simulated at dose" in run("simulate", source, tmp_path / name, *options).stdout
        return soundfile.read(tmp_path / name)[0]

    first = simulate("a.wav", "--dose", 2, "--seed", 1)
    np.testing.assert_array_equal(first, simulate("b.wav", "--dose", 2, "--seed", 1))
    assert len(first) != len(simulate("c.flac", "--dose", 2, "--seed", 2))
    assert len(simulate("d.ogg", "--dose", 0)) == pytest.approx(160000, abs=320)


def test_a_device_can_do_without_ffmpeg(profiles):
    for arguments in (["demo"], ["drivers", "list", *profiles]):
        modules = modules_after(*arguments)
        assert "numpy" in modules
        assert "av" not in modules
