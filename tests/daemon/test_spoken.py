"""The spoken check and enrollment, in real time, with a virtual microphone and speaker."""

import json
import shutil

import numpy as np
import pytest
from scipy.signal import correlate

from edge_intox import ProfileStore
from edge_intox.audio.recording import load_recording
from edge_intox.spoken.prompts import BUNDLED, Prompt
from tests.receivers import payloads
from tests.support import eventually, hiss, run_json


def when_played(recording, prompt, language="en"):
    """The second at which the speaker played it, or None. A busy sound server can drop a few
    samples, so each second of it is looked for by itself, and half must be found."""
    sound, played = (
        load_recording(BUNDLED / language / f"{prompt}.opus"),
        np.fromfile(recording, "<f4"),
    )
    matches = [
        correlate(played, piece, "valid") / (piece @ piece)
        for piece in np.array_split(sound, len(sound) // 16000)
    ]
    times = [match.argmax() / 16000 for match in matches if 0.8 < match.max() < 1.2]
    return np.median(times) if len(times) >= len(matches) / 2 else None


def conversation(daemon, microphone, request, talk):
    """The driver talks once the daemon listens. Return its last reply."""
    with daemon.connect() as connection:
        connection.settimeout(120)
        connection.sendall(json.dumps(request | {"speak": True}).encode() + b"\n")
        replies = map(json.loads, connection.makefile())
        assert next(replies)["event"] == "progress"
        player = microphone.play(talk)
        *_, last = replies
    player.kill()
    return last


def test_an_enrollment_a_check_and_its_result_need_no_terminal(
    daemon, microphone, broker, talk, parked, sober, impaired, tmp_path
):
    daemon.configure(outputs={"mqtt": broker.settings})
    microphone.record_speaker(recording := tmp_path / "speaker.raw")
    with broker.subscription() as received:
        daemon.start(env=microphone.env | {"PULSE_SINK": "speaker"})
        speech = talk(np.concatenate([parked, sober, parked]))
        request = {"request": "enroll", "name": "ana", "learn": True}
        assert conversation(daemon, microphone, request, speech)["drivers"] == ["ana"]
        answer = conversation(daemon, microphone, {"request": "check"}, talk(impaired, "check.wav"))
        (summary,) = eventually(lambda: payloads(received, "summary"))
    assert (summary["kind"], summary["driver"], summary["windows"]) == ("check", "ana", 8)
    assert summary["state"] == answer["state"] in ("suspect", "alarm")
    assert (summary["evidence"], answer["evidence"] > 0) == (None, True)
    (session,) = ProfileStore(daemon.profiles).sessions("ana")
    assert (session.consent.how, session.task_windows) == ("spoken", 12)

    prompts = "notice notice_of_learning consent first_question second_question task enrolled"
    times = [when_played(recording, each) for each in (*prompts.split(), "check", "referred")]
    assert None not in times
    assert times == sorted(times)
    assert times[-1] - times[-2] < 60
    assert when_played(recording, "baseline") is None
    assert daemon.memory_mib("VmHWM") < 90


def test_its_own_voice_is_never_scored_when_the_driver_has_walked_away(
    daemon, microphone, broker, store, wav
):
    """The English prompts are in the enrolled voice, and go straight into the microphone."""
    settings = {"check": {"at_shift_start": True}, "outputs": {"mqtt": broker.settings}}
    daemon.configure(profiles=str(store.folder), **settings)
    microphone.play(wav(hiss(90, level=0.0005)))
    with broker.subscription() as received:
        daemon.start("--json", env=microphone.env)
        (summary,) = eventually(lambda: payloads(received, "summary"), within_s=60)
    assert (summary["kind"], summary["state"]) == ("check", "unknown")
    assert summary["reason_codes"] == [{"code": "too_little_speech"}]
    assert (summary["windows"], summary["skipped"]) == (0, {})
    t = daemon.status()["t"]
    eventually(lambda: daemon.status()["t"] > t + 8)  # until the result has been spoken
    assert (daemon.printed("window"), daemon.printed("skipped")) == ([], [])
    assert daemon.status()["health"] == "ok"


def test_a_check_whose_sound_is_fed_back_scores_the_driver_alone(
    daemon, microphone, store, talk, sober
):
    daemon.configure(profiles=str(store.folder))
    store.set_learning("ana", agreed=True)
    daemon.start(env=microphone.env)
    answer = conversation(daemon, microphone, {"request": "check", "name": "ana"}, talk(sober))
    assert (answer["state"], answer["windows"], answer["identified"]) == ("baseline", 8, "named")
    assert [check.windows for check in store.history("ana").checks] == [8]


@pytest.mark.parametrize("fault", ["speaker", "prompt"])
def test_what_cannot_be_played_ends_clearly_and_leaves_it_listening(
    daemon, microphone, store, hook, talk, sober, tmp_path, fault
):
    prompts = shutil.copytree(BUNDLED / "de", tmp_path / "prompts")
    if fault == "prompt":
        (prompts / "referred.opus").unlink()
    check = {"prompts": str(prompts), "speaker": "nowhere" if fault == "speaker" else None}
    daemon.configure(profiles=str(store.folder), check=check, outputs={"command": hook.settings})
    daemon.start(env=microphone.env)
    cause = {"speaker": "Set check.speaker", "prompt": "lacks the prompts referred"}[fault]
    assert cause in daemon.run("check", "--speak", status=2).stderr
    (summary,) = eventually(lambda: hook.heard("summary"))
    assert summary["reason_codes"] == [{"code": "not_asked"}]
    assert cause in eventually(lambda: hook.heard("health")[-1]["problems"])[0]["detail"]
    assert cause in daemon.run("doctor", status=1, env=microphone.env).stdout
    microphone.play(talk(sober))
    eventually(lambda: daemon.status()["windows"])


def test_without_a_daemon_it_speaks_german_and_gives_up_on_silence(microphone, store, tmp_path):
    microphone.record_speaker(recording := tmp_path / "speaker.raw")
    env = microphone.env | {"PULSE_SINK": "speaker"}
    options = "--speak", "--language", "de", "--profiles", store.folder, "--device", "pulse"
    (answer,) = run_json("check", *options, env=env, status=3)
    assert (answer["kind"], answer["state"]) == ("check", "unknown")
    heard = [Prompt.CHECK, Prompt.TOO_QUIET, Prompt.UNKNOWN]
    assert eventually(lambda: all(when_played(recording, each, "de") is not None for each in heard))
