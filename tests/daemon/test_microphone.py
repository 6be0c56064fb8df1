"""The daemon on a real PortAudio device, in real time."""

import json
import re
import select
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest

from edge_intox.audio import Gap, duration_s
from edge_intox.audio.loudspeaker import TAIL_S
from edge_intox.config import AudioConfig
from edge_intox.daemon.recovery import Microphone
from edge_intox.frontend.segmenter import speech_windows
from tests.receivers import payloads
from tests.support import eventually, hiss, refusal


def test_scoring_resumes_by_itself_and_the_outputs_tell_each_change(
    daemon, microphone, broker, hook, store, talk, sober
):
    def healths():
        return [(health["status"], health["detail"]) for health in hook.heard("health")]

    def expect(status, words=""):
        eventually(lambda: (now := healths()) and now[-1][0] == status and words in now[-1][1])

    def talk_until_scored():
        scored, playing = daemon.status()["windows"], microphone.play(speech)
        eventually(lambda: daemon.status()["windows"] > scored, within_s=10)
        expect("ok")
        return playing

    speech = talk(sober)
    outputs = {"command": hook.settings, "mqtt": broker.settings}
    daemon.configure(profiles=str(store.folder), outputs=outputs)
    microphone.unplug()
    with broker.subscription() as received:
        daemon.start(env=microphone.env)
        expect("no_audio", "no microphone")
        time.sleep(4)  # to reach the longest wait between tries
        microphone.plug_in()
        talk_until_scored()
        eventually(lambda: hook.heard("state")[-1]["state"] == "baseline")

        microphone.unplug()
        expect("no_audio", "microphone")
        eventually(lambda: hook.heard("state")[-1]["reasons"] == ["no audio"])
        microphone.plug_in()
        talk_until_scored().kill()

        expect("no_audio", "muted")
        talk_until_scored()
        daemon.stop()
        expect("stopped")
        eventually(lambda: payloads(received, "availability")[-1] == "offline")
    for kind in ("state", "health"):
        sent = {event["sequence"] for event in payloads(received, kind)}
        assert sent == {event["sequence"] for event in hook.heard(kind)}
    assert daemon.log().count("no microphone") in (1, 2)
    assert not any(private in daemon.log() for private in ("ana", "baseline", "evidence"))


def test_an_alarm_gets_past_dead_outputs_and_outlasts_a_kill_and_a_pause(
    daemon, microphone, broker, hook, store, talk, impaired, short_folder
):
    speaker = short_folder / "speaker.raw"
    outputs = {"chime": {"device": f"file:{speaker},raw"}, "mqtt": broker.settings}
    outputs["command"] = hook.settings
    daemon.configure(profiles=str(store.folder), outputs=outputs)
    broker.stop()
    hook.stuck.touch()
    daemon.start("--json", env=microphone.env)
    playing = microphone.play(talk(impaired))
    eventually(lambda: daemon.status()["state"] == "alarm", within_s=90)
    hook.stuck.unlink()
    broker.start()
    with broker.subscription() as received:
        eventually(lambda: "alarm" in [each["state"] for each in payloads(received, "state")])
    eventually(lambda: "alarm" in [each["state"] for each in hook.heard("state")])
    eventually(lambda: speaker.exists() and speaker.stat().st_size > 100_000)
    spectrum = np.abs(np.fft.rfft(np.fromfile(speaker, "<i2")[:48000]))
    assert abs(spectrum.argmax() - 1319) < 3
    assert len(daemon.printed("window")) >= 6
    trip = daemon.status()["trip"]

    assert "daemon is running" in daemon.run("replay", "-", "--realtime", status=2).stderr

    daemon.process.kill()
    daemon.process.wait()
    daemon.start("--json", env=microphone.env)
    assert eventually(lambda: daemon.printed("state"))[0]["state"] == "alarm"
    assert daemon.run("trip", "pause").stdout.startswith("alarm")
    eventually(lambda: daemon.status()["microphone"] is None)
    assert daemon.status()["trip"] == trip
    playing.kill()
    daemon.run("trip", "resume")
    assert "Result: alarm" in daemon.run("check", status=1).stdout  # though nobody reads
    daemon.run("trip", "pause")  # which the reset ends
    assert daemon.run("trip", "reset").stdout.startswith("unknown")
    assert daemon.status()["trip"] != trip
    microphone.play(talk(impaired))
    eventually(lambda: daemon.status()["health"] == "ok")


def test_a_driver_enrolls_through_the_daemon_and_is_scored_at_once(daemon, microphone, wav, speech):
    daemon.start(env=microphone.env)
    microphone.play(wav(np.tile(speech.pcm.ravel(), 3)))
    with daemon.connect() as impatient:
        impatient.sendall(b'{"request": "enroll", "name": "ben"}\n')
        assert b"progress" in impatient.recv(999)
        assert "somebody else" in daemon.ask(b'{"request": "enroll", "name": "x"}\n')["message"]
    eventually(lambda: daemon.status()["health"] == "ok")

    # With no microphone of its own.
    result = daemon.run("enroll", "ana", env={"PULSE_SERVER": "unix:/nonexistent"})
    assert "Enrolled ana with 91 s" in result.stdout
    assert daemon.status()["drivers"] == ["ana"]
    eventually(lambda: daemon.status()["state"] == "baseline")


def test_a_check_goes_through_the_daemon_whose_trip_hears_it_too(
    daemon, microphone, store, talk, sober
):
    daemon.configure(profiles=str(store.folder))
    daemon.start("--json", env=microphone.env)
    microphone.play(talk(sober))
    deaf = {"PULSE_SERVER": "unix:/nonexistent"}
    assert 'no driver "bob"' in daemon.run("check", "--driver", "bob", env=deaf, status=2).stderr
    answer = json.loads(daemon.run("check", "--json", env=deaf).stdout)
    assert (answer["state"], answer["driver"], answer["windows"]) == ("baseline", "ana", 8)
    assert daemon.status()["windows"] >= 7
    assert "paused" not in [health["status"] for health in daemon.printed("health")]


def test_a_pause_cancels_an_enrollment_and_keeps_the_microphone_closed(
    daemon, microphone, store, talk, sober
):
    daemon.configure(profiles=str(store.folder))
    daemon.start(env=microphone.env)
    microphone.play(talk(sober))
    with daemon.connect() as enrolling:
        enrolling.sendall(b'{"request": "enroll", "name": "ben"}\n')
        replies = map(json.loads, enrolling.makefile())
        assert next(replies)["event"] == "progress"
        assert microphone.is_open()
        daemon.tell("pause")
        assert "trip resume" in list(replies)[-1]["message"]
    eventually(lambda: not microphone.is_open())

    for command in [("enroll", "ben", "--yes"), ("enroll", "ana", "--add"), ("check",)]:
        assert "trip resume" in daemon.run(*command, env=microphone.env, status=2).stderr
        assert (microphone.is_open(), daemon.status()["health"]) == (False, "paused")
    assert [file.name for file in store.folder.iterdir()] == ["ana.profile"]
    assert len(store.sessions("ana")) == 1


def test_the_driver_is_found_beside_a_louder_voice_unless_a_channel_is_set(
    daemon, microphone, store, wav, sober, other_sober
):
    def reload(channel):
        daemon.configure(profiles=str(store.folder), audio={"device": "pulse", "channel": channel})
        daemon.tell("reload")

    def scored():
        return daemon.status()["windows"]

    driver, passenger = (
        np.resize(np.concatenate([each.samples for each in speech_windows(voice)]), 90 * 16000)
        for voice in (sober, other_sober)
    )
    passenger *= 0.9 / np.abs(passenger).max()
    driver *= passenger.std() / driver.std() / 3
    daemon.configure(profiles=str(store.folder))
    daemon.start("--json", env=microphone.env)
    microphone.play(wav(np.column_stack([passenger, driver])))
    eventually(lambda: scored() >= 2)
    assert {window["driver"] for window in daemon.printed("window")} == {"ana"}

    reload(3)
    eventually(lambda: "no channel 3: it has 2" in daemon.status()["detail"])
    assert daemon.status()["health"] == "no_audio"
    before, skipped = scored(), len(daemon.printed("skipped"))
    reload(1)
    eventually(lambda: len(daemon.printed("skipped")) >= skipped + 2)
    assert scored() == before
    reload(2)
    eventually(lambda: scored() > before)


def test_audio_that_a_stalled_loop_loses_is_counted(microphone, monkeypatch):
    for name, value in microphone.env.items():
        monkeypatch.setenv(name, value)
    with closing(iter(Microphone(lambda: AudioConfig("pulse"), lambda: True))) as source:
        next(source)
        time.sleep(13)
        lost, kept = next(source), next(source)
    assert type(lost) is Gap  # which the detector reports as `audio_lost`
    assert duration_s(kept) == pytest.approx(10, abs=0.3)
    assert lost.seconds == pytest.approx(3, abs=1.5)


def test_the_doctor_measures_the_level_with_and_without_the_daemon(daemon, microphone, store, wav):
    def findings(status):
        output = daemon.run("doctor", "--json", env=microphone.env, status=status).stdout
        return {row["check"]: row for row in map(json.loads, output.splitlines())}

    daemon.configure(profiles=str(store.folder))
    assert "silent. Unmute it" in findings(1)["microphone"]["detail"]
    clipping = microphone.play(wav(hiss(30, level=2).clip(-1, 1)))
    assert "Lower its gain" in findings(1)["microphone"]["detail"]
    clipping.kill()
    microphone.play(wav(hiss(30, level=0.01), "hiss.wav"))
    daemon.start(env=microphone.env)
    eventually(lambda: daemon.status()["t"] > 3)
    found = findings(0)
    assert re.search("-4[01] dBFS", found["microphone"]["detail"])
    assert found["daemon"]["ok"]


@pytest.mark.parametrize(("closing", "cure"), [("pause", "trip resume"), ("stop", "trip start")])
def test_no_command_opens_a_microphone_of_its_own_while_the_daemons_is_closed(
    daemon, microphone, store, closing, cure
):
    shutil.copytree(store.folder, daemon.profiles)
    daemon.start(env=microphone.env)
    daemon.tell(closing)
    for command in [
        ("enroll", "ben", "--yes", "--channel", 1),
        ("enroll", "ben", "--speak", "--device", "pulse"),
        ("enroll", "ben", "--yes", "--profiles", store.folder),
        ("check", "--device", "pulse"),
        ("listen", "--duration", 1),
        ("demo", "--mic"),
    ]:
        assert cure in refusal(*command, "--config", daemon.config, env=microphone.env)
    found = daemon.run("doctor", "--channel", 1, "--json", env=microphone.env, status=1)
    assert cure in found.stdout


def test_a_pause_cancels_an_enrollment_into_another_folder(daemon, microphone, store, talk, sober):
    daemon.start()  # which reaches no microphone, so that only the command opens it
    microphone.play(talk(sober))
    with ThreadPoolExecutor() as pool:
        command = "enroll", "ben", "--yes", "--profiles", store.folder
        enrolling = pool.submit(daemon.run, *command, env=microphone.env, status=2)
        eventually(microphone.is_open)
        daemon.tell("pause")
        assert "trip resume" in enrolling.result().stderr
    assert (microphone.is_open(), store.names()) == (False, ["ana"])


@pytest.mark.parametrize(("pauses", "learned"), [(False, 1), (True, 0)])
def test_a_check_that_a_pause_cuts_short_keeps_its_verdict_and_stores_nothing(
    daemon, store, sober, pauses, learned
):
    if not shutil.which("aplay"):
        pytest.skip("needs alsa-utils")
    store.set_learning("ana", agreed=True)
    daemon.configure(profiles=str(store.folder), check={"speaker": "null"})
    daemon.start(hurried=True)
    windows = speech_windows(sober)
    with daemon.connect() as connection:
        connection.sendall(b'{"request": "check", "speak": true}\n')
        while not select.select([connection], [], [], 0.2)[0]:  # until it has given its task
            daemon.hear(hiss(1))
        time.sleep(TAIL_S)  # for which it is deaf, by the clock
        daemon.hear(sober[: round(windows[6].t * 16000)] if pauses else sober)
        if pauses:
            daemon.tell("pause")
        *_, answer = map(json.loads, connection.makefile())
    assert (answer["state"], len(store.history("ana").checks)) == ("baseline", learned)
