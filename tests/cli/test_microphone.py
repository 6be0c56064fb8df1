"""These play speech into a real PortAudio device, in real time."""

import json
import os
import re
import signal
import subprocess
import time

import numpy as np
import pytest

from edge_intox.frontend.segmenter import WINDOW_S
from tests.support import EDGE_INTOX, Terminal, refusal, run, run_json


@pytest.fixture
def listening(microphone, store, wav, sober):
    microphone.play(wav(sober))
    command = [EDGE_INTOX, "listen", "--json", "--profiles", store.folder]
    env = os.environ | microphone.env
    with subprocess.Popen(
        command,
        env=env,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        # A test run that was started in the background would pass on its deafness to Ctrl-C.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            assert json.loads(process.stdout.readline())["state"] == "unknown"
            yield process
        finally:
            process.kill()


def ending(process):
    output, errors = process.communicate(timeout=30)
    return [json.loads(line) for line in output.splitlines()], errors.decode()


def test_listen_scores_what_is_played(microphone, store, wav, sober):
    microphone.play(wav(sober))
    options = "--driver", "ana", "--device", "PULSE", "--duration", 25, "--profiles", store.folder
    *events, summary = run_json("listen", *options, env=microphone.env)
    assert sum(event["event"] == "window" for event in events) == summary["windows"] >= 3
    assert (summary["state"], summary["seconds"]) == ("baseline", 25)


def test_ctrl_c_ends_with_the_summary(listening):
    listening.send_signal(signal.SIGINT)
    events, errors = ending(listening)
    assert (events[-1]["event"], errors, listening.returncode) == ("summary", "", 0)


def test_an_unplugged_microphone_is_named(listening, microphone):
    time.sleep(1)
    microphone.unplug()
    events, errors = ending(listening)
    assert (events[-1]["event"], listening.returncode) == ("summary", 2)
    assert "stopped delivering audio" in errors.splitlines()[-1]
    assert "Traceback" not in errors


def test_devices_are_listed_and_found_by_name(microphone):
    assert "pulse" in [device["name"] for device in run_json("devices", env=microphone.env)]
    line = refusal("listen", "--device", "ReSpeaker", env=microphone.env)
    assert re.search('no microphone matches "ReSpeaker". Found: .*"pulse"', line)


def test_enroll_from_the_microphone_ends_when_the_talk_does(microphone, wav, speech, tmp_path):
    microphone.play(wav(speech.pcm[:11].ravel()))
    result = run("enroll", "ana", "--profiles", tmp_path, env=microphone.env)
    for part in (
        "By talking now, you agree",
        "of 90 s of speech",
        "The road to",
        "from home to work",
    ):
        assert part in result.stderr
    assert run_json("drivers", "show", "ana", "--profiles", tmp_path)[0]["speech_s"] >= 30


def test_a_driver_who_does_not_agree_is_not_recorded(microphone, tmp_path):
    folder, german = tmp_path / "profiles", microphone.env | {"LC_ALL": "", "LANG": "de_DE.UTF-8"}
    with Terminal("enroll", "ana", "--profiles", folder, env=german) as terminal:
        terminal.showing("einverstanden")
        terminal.type("\n")
        status, screen = terminal.ending()
    assert (status, "nichts aufgenommen" in screen, folder.exists()) == (1, True, False)


def test_a_driver_who_agrees_is_advised_at_once(microphone, wav, sober, tmp_path):
    microphone.play(wav((sober * 30).clip(-1, 1)))
    with Terminal(
        "enroll", "ana", "--profiles", tmp_path, "--language", "en", env=microphone.env
    ) as terminal:
        terminal.showing("agree")
        terminal.type("Yes\n")
        assert "of 90 s of speech" in terminal.showing("is clipped")
        terminal.type("\x03")
        assert terminal.ending()[0] == 130
    assert not list(tmp_path.glob("*.profile"))


def test_listen_in_a_terminal_shows_the_panel_and_leaves_the_summary(microphone, store, wav, sober):
    microphone.play(wav(sober))
    with Terminal("listen", "--profiles", store.folder, env=microphone.env) as terminal:
        terminal.showing(r"-\d\d dBFS  speech.*Speaker +ana.*suspect +alarm")
        terminal.type("\x03")
        status, screen = terminal.ending()
    assert (status, "Result: " in screen, "│" in screen) == (0, True, False)


def test_a_check_of_impaired_reading_fails_a_script(microphone, store, wav, impaired):
    microphone.play(wav(impaired))
    result = run(
        "check", "--driver", "ana", "--profiles", store.folder, env=microphone.env, status=1
    )
    assert re.search(
        r"Result: (suspect|alarm).*8 windows.*No result .* clearance", result.stdout, re.S
    )
    assert "Read aloud" in result.stderr


@pytest.mark.parametrize(("windows", "status"), [(1, 2), (6, 1)])
def test_a_check_keeps_a_verdict_that_it_reached_before_the_microphone_was_unplugged(
    microphone, store, wav, impaired, windows, status
):
    microphone.play(wav(np.tile(impaired, 2)))
    with Terminal("check", "--profiles", store.folder, env=microphone.env) as terminal:
        terminal.showing(rf"\b{round(windows * WINDOW_S)} of 28 s")
        microphone.unplug()
        ending, screen = terminal.ending()
    assert (ending, "Result: " in screen) == (status, status == 1)
    assert "stopped delivering audio" in screen


def test_the_microphone_demo_leaves_no_profile(microphone, wav, speech, tmp_path):
    microphone.play(wav(np.tile(speech.pcm.ravel(), 3)))
    home = {"XDG_DATA_HOME": str(tmp_path / "data")}
    output = run("demo", "--mic", env=microphone.env | home).stdout
    assert "Acting drunk is no test" in output
    own, simulated = re.findall(r"Result: (\w+)", output)
    assert own == "baseline"
    assert simulated in ("suspect", "alarm")
    assert not (tmp_path / "data").exists()
