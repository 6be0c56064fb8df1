"""What the office learns through the outputs: versions, problems and pseudonyms."""

import hmac
import json
import sys
import types

import pytest

from edge_intox import ProfileStore
from edge_intox.version import VERSION
from tests.receivers import payloads
from tests.support import eventually, run

KEY = "9f2c4e1ab7d04c6f8e3b5a7d1c0f2e4b"


def problems(hook):
    healths = hook.heard("health")
    return [(each["code"], each["driver"]) for each in healths[-1]["problems"]] if healths else None


def test_messages_and_status_carry_the_versions(daemon, store, hook, model):
    settings = {"profiles": str(store.folder), "outputs": {"command": hook.settings}}
    daemon.configure(**settings)
    daemon.start(hurried=True)
    before = daemon.status()
    daemon.configure(**settings, alarm={"hold_s": 90})
    after = daemon.tell("reload")
    daemon.tell("reset")
    (summary,) = eventually(lambda: hook.heard("summary"))
    assert (before["version"], before["model"]) == (VERSION, model.version)
    assert before["config_version"] != after["config_version"]
    for key in "version", "model", "config_version":
        assert (hook.heard("state")[0][key], summary[key]) == (before[key], after[key])


def test_problems_reach_the_outputs_and_go_once_mended(daemon, store, hook):
    settings = {"profiles": str(store.folder), "outputs": {"command": hook.settings}}
    daemon.configure(**settings)
    daemon.start(hurried=True)
    daemon.run("trip", "driver", "zoe", status=2)
    eventually(lambda: problems(hook) == [("unknown_driver", "zoe")])
    daemon.tell("driver", name="ana")
    daemon.configure(**settings, alarum={})
    daemon.tell("reload")
    eventually(lambda: problems(hook) == [("configuration_refused", None)])
    assert "alarum" in hook.heard("health")[-1]["problems"][0]["detail"]
    daemon.configure(**settings)
    daemon.tell("reload")
    (store.folder / "cem.profile").write_bytes(b"junk")
    eventually(lambda: problems(hook) == [("profile_unreadable", "cem")])
    daemon.run("drivers", "delete", "cem")
    eventually(lambda: problems(hook) == [])


def test_no_name_leaves_a_van_with_pseudonyms(
    daemon, store, model, bea_speech, broker, tmp_path, sober, other_sober, impaired
):
    store.save("Beatrix", bea_speech, model)
    (store.folder / "Cemal.profile").write_bytes(b"junk")
    (key := tmp_path / "key").write_text(KEY + "\r\n", "utf-8-sig")
    privacy, outputs = {"pseudonym_key_file": str(key)}, {"mqtt": broker.settings}
    daemon.configure(profiles=str(store.folder), privacy=privacy, outputs=outputs)
    with broker.subscription() as received:
        daemon.start(hurried=True)
        daemon.hear(sober), daemon.hear(other_sober)
        daemon.tell("driver", name="Zoltan")
        daemon.tell("reset"), daemon.hear(impaired), daemon.tell("reset")
        eventually(lambda: len(payloads(received, "summary")) == 2)
    sent = " ".join(payload for _, payload, _ in received)
    assert "several_drivers" in sent
    assert "unknown_driver" in sent
    assert not [name for name in ('ana"', "ana ", "Beatrix", "Cemal", "Zoltan") if name in sent]
    expected = hmac.new(KEY.encode(), b"ana", "sha256").hexdigest()[:16]
    assert payloads(received, "summary")[-1]["alarmed_drivers"] == [expected]
    shown = json.loads(daemon.run("drivers", "show", "ana", "--json").stdout)
    assert (shown["pseudonym"], daemon.status()["drivers"][-1]) == (expected, "ana")


def test_a_short_key_is_refused(daemon, tmp_path):
    (key := tmp_path / "key").write_text("1234")
    daemon.configure(privacy={"pseudonym_key_file": str(key)})
    assert "openssl rand" in daemon.run("daemon", status=2).stderr


def test_the_documented_hook_acts_once_on_an_alarm(daemon, store, impaired, tmp_path):
    notes = tmp_path / "notes"
    script = f'echo "$EDGE_INTOX_EVENT,$EDGE_INTOX_STATE,$EDGE_INTOX_FINAL_STATE" >>{notes}'
    outputs = {"command": {"arguments": ["sh", "-c", script]}}
    daemon.configure(profiles=str(store.folder), outputs=outputs)
    daemon.start(hurried=True)
    daemon.hear(impaired)
    daemon.run("trip", "reset")
    eventually(lambda: "summary" in notes.read_text())
    assert [line for line in notes.read_text().split() if "alarm" in line] == [
        "state,alarm,",
        "summary,,alarm",
    ]


def test_the_ignition_closes_the_microphone_and_a_check_then_says_so(daemon, store, hook):
    daemon.configure(profiles=str(store.folder), outputs={"command": hook.settings})
    daemon.start(hurried=True)
    trip = eventually(lambda: (status := daemon.status())["microphone"] and status["trip"])
    daemon.run("trip", "stop")
    eventually(lambda: not daemon.status()["microphone"])
    assert "trip start" in daemon.run("check", status=2).stderr
    (summary,) = eventually(lambda: hook.heard("summary"))
    assert summary["reason_codes"] == [{"code": "not_listening", "status": "paused"}]
    daemon.run("trip", "start")
    eventually(lambda: daemon.status()["microphone"])
    assert daemon.status()["trip"] == trip


def test_a_button_that_does_not_exist_is_a_problem(daemon, hook):
    daemon.configure(check={"button": "NO-SUCH-LINE"}, outputs={"command": hook.settings})
    daemon.start(hurried=True)
    eventually(lambda: problems(hook) == [("button_failed", None)])
    assert "NO-SUCH-LINE" in daemon.status()["problems"][0]


def test_presses_during_a_check_do_not_start_another(monkeypatch):
    """No kernel here has a GPIO chip."""
    button, edges = pytest.importorskip("edge_intox.daemon.button"), []

    class Line(types.SimpleNamespace):
        __enter__, __exit__ = lambda self: self, lambda *_: None

    line = Line(wait_edge_events=lambda _: bool(edges), read_edge_events=edges.pop)
    monkeypatch.setattr(button, "find_line", lambda _: ("chip", 0))
    monkeypatch.setattr(sys.modules["gpiod"], "request_lines", lambda *_: line)
    presses = button.presses("GPIO22")
    assert not next(presses)
    edges += ["press"]
    assert next(presses)
    edges += ["impatient", "impatient"]
    assert not next(presses)


def test_sync_goes_through_the_daemon_and_ends_an_erased_drivers_alarm(
    daemon, store, model, bea_speech, impaired, tmp_path
):
    (office := ProfileStore(tmp_path / "office")).save("bea", bea_speech, model)
    run("drivers", "export", "--all", tmp_path / "stick", "--no-audio", "--profiles", office.folder)
    daemon.configure(profiles=str(store.folder))
    daemon.start(hurried=True)
    assert daemon.hear(impaired)["state"] == "alarm"
    assert daemon.run("drivers", "sync", tmp_path / "stick").stdout.endswith("1 added, 1 erased.\n")
    assert [daemon.status()[key] for key in ("drivers", "state")] == [["bea"], "unknown"]
