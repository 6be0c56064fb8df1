import time
from pathlib import Path

import pytest

from edge_intox.clock import uptime_s
from edge_intox.config import CommandConfig
from edge_intox.errors import OutputError
from edge_intox.events import Health, Scored, State, StateChanged, Summary
from edge_intox.outputs.command import Command
from edge_intox.outputs.envelope import Envelope
from tests.support import eventually


def test_the_event_is_in_the_environment_and_stays_text(publisher, publish, tmp_path):
    script = 'env >"$0.part" && echo "$1" >>"$0.part" && mv "$0.part" "$0"'
    arguments = ("sh", "-c", script, str(tmp_path / "seen"), "$HOME; *")
    publisher.add("command", Command(CommandConfig(arguments)))
    publish("alarm", driver="$(id) O'Neil")
    eventually((tmp_path / "seen").exists)
    assert set((tmp_path / "seen").read_text().splitlines()) >= {
        "EDGE_INTOX_EVENT=state",
        "EDGE_INTOX_STATE=alarm",
        "EDGE_INTOX_PREVIOUS=",
        "EDGE_INTOX_DRIVER=$(id) O'Neil",
        "EDGE_INTOX_REASONS=a; b",
        "EDGE_INTOX_BASIS=simulated",
        "$HOME; *",
    }


def test_it_gets_states_health_and_heartbeats_but_no_scores(publisher, publish, hook):
    publisher.add("command", Command(CommandConfig((str(hook.path),), heartbeat_s=0.2)))
    publish(Scored(1.0, "ana", 1.0, 1.0, 20.0))
    publish(Health(1.0, "no_audio", "unplugged"))
    publish("unknown")
    beat = eventually(lambda: hook.heard("heartbeat"))[0]
    assert (beat["sequence"], beat["basis"], "state" in beat) == (3, "simulated", False)
    assert (hook.heard("window"), hook.heard("health")[0]["basis"]) == ([], "simulated")


def test_a_hook_that_hangs_is_killed_and_then_gets_the_latest_state(publisher, publish, hook):
    hook.stuck.touch()
    worker = publisher.add("command", Command(CommandConfig((str(hook.path),), timeout_s=1)))
    *_, latest = [publish(state) for state in ["baseline", "suspect"] * 20 + ["alarm"]]
    child = Path("/proc", eventually(hook.stuck.read_text).strip(), "cmdline")
    hook.stuck.unlink()
    assert "killed after 1 s" in eventually(lambda: worker.fault)
    assert [each["sequence"] for each in eventually(lambda: hook.heard("state"))] == [latest]
    assert not (child.exists() and child.read_bytes())
    eventually(lambda: worker.fault is None)


@pytest.fixture
def texts(publisher, tmp_path):
    """Start a hook that notes each state, and then runs `ending` while the file `broken` exists."""

    def start(ending):
        script = f'echo $EDGE_INTOX_STATE >>"$0/texts"; if [ -e "$0/broken" ]; then {ending}; fi'
        (tmp_path / "broken").touch(), (tmp_path / "texts").touch()
        command = Command(CommandConfig(("sh", "-c", script, str(tmp_path)), 0.3, 0.1))
        command.retry_s = 0.01
        return publisher.add("command", command), lambda: (tmp_path / "texts").read_text().split()

    return start


@pytest.mark.parametrize("failure", ["sleep 9", "exit 7", "kill -9 $$"])
def test_an_alarm_that_the_hook_fails_on_is_repeated_a_few_times_and_never_ok(
    texts, publish, monkeypatch, failure
):
    monkeypatch.setattr("edge_intox.outputs.worker.LATE_RETRIES_S", (0.1, 0.1, 0.1))
    worker, sent = texts(f'[ "$EDGE_INTOX_STATE" != alarm ] || {failure}')
    publish("alarm")
    eventually(lambda: worker.fault)
    deadline = time.monotonic() + 20
    while sent().count("alarm") < 6 and time.monotonic() < deadline:
        assert "alarm of trip trip has not been delivered" in worker.fault
        time.sleep(0.005)
    publish("unknown")
    eventually(lambda: "unknown" in sent())
    time.sleep(0.6)
    assert sent().count("alarm") == 6
    assert worker.fault == "an alarm of trip trip has not been delivered."


@pytest.mark.parametrize("failure", ["sleep 9", "exit 7"])
def test_a_hook_that_recovers_gets_the_superseded_alarm_and_then_the_present_state(
    texts, publish, tmp_path, failure
):
    worker, sent = texts(failure)
    for state in ["suspect", "alarm", "baseline"]:
        publish(state)
    eventually(lambda: "baseline" in sent())
    assert sent().count("alarm") == 3
    assert "alarm" in worker.fault
    (tmp_path / "broken").unlink()
    eventually(lambda: worker.fault is None and sent()[-2:] == ["alarm", "baseline"])
    assert sent().count("alarm") == 4


def test_a_state_that_was_given_up_is_sent_once_the_hook_works(texts, publish, tmp_path):
    worker, sent = texts("sleep 9")
    publish("suspect")
    eventually(lambda: "present state has not been delivered" in str(worker.fault))
    (tmp_path / "broken").unlink()
    eventually(lambda: (worker.fault, sent()) == (None, ["suspect"] * 4))


@pytest.mark.parametrize(
    ("event", "fault"),
    [
        (Summary(None, "ana", State.SUSPECT, 0, None, 9, 60, "simulated", (), {}), "the summary"),
        (Health(1.0, "no_audio", "unplugged"), "the present health"),
    ],
)
def test_a_summary_or_health_that_was_given_up_is_named_and_sent_later(
    publisher, publish, hook, event, fault
):
    hook.stuck.touch()
    command = Command(CommandConfig((str(hook.path),), 0.3, 0.1))
    command.retry_s = 0.01
    worker = publisher.add("command", command)
    publish(event)
    eventually(lambda: fault in str(worker.fault))
    eventually(lambda: hook.stuck.unlink(missing_ok=True) or worker.fault is None)
    assert eventually(lambda: hook.heard(event.__struct_config__.tag))


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        (b"#!/bin/sh\r\ntrue\r\n", "CRLF"),
        (b"#!/no/such/sh\n", '"/no/such/sh" is missing'),
        (b"#! /usr/bin/env no-such-sh\n", '"no-such-sh" is missing'),
        (b"true\n", "names no interpreter"),
        (b"\xef\xbb\xbf#!/bin/sh\n", "names no interpreter"),
    ],
)
def test_a_script_that_cannot_start_gets_its_cure(publisher, publish, hook, script, cause):
    hook.path.write_bytes(script)
    with pytest.raises(OutputError, match=cause):
        (command := Command(CommandConfig((str(hook.path),)))).probe()
    worker = publisher.add("command", command)
    publish("baseline")
    assert cause in eventually(lambda: worker.fault)


@pytest.mark.parametrize("line", ["/bin/sh -e", "/usr/bin/env sh", "/usr/bin/env -S A=1 sh -e"])
def test_the_usual_first_lines_pass(hook, line):
    hook.path.write_text(f"#!{line}\n")
    assert "can be run" in Command(CommandConfig((str(hook.path),))).probe()


def test_an_overdue_alarm_is_not_ok_again_after_a_reload(publisher, hook):
    hook.stuck.touch()
    alarm = StateChanged(1.0, "ana", State.ALARM, None, (), "simulated")
    publisher.publish(Envelope(alarm, "van-7", "trip", 1, "simulated", uptime_s() - 10))
    worker = publisher.add("command", Command(CommandConfig((str(hook.path),), timeout_s=60)))
    assert worker.fault == "an alarm of trip trip has not been delivered."
    eventually(hook.stuck.read_text)
    worker.stop(0)


def test_a_hook_may_end_with_1_for_what_it_ignores(texts, publish):
    worker, sent = texts('[ "$EDGE_INTOX_STATE" = alarm ] && true')
    publish("baseline"), publish("alarm"), publish("unknown")
    eventually(lambda: "unknown" in sent())
    assert (worker.fault, sent()) == (None, ["baseline", "alarm", "unknown"])


def test_an_alarm_is_not_ok_while_its_first_attempt_hangs(publisher, publish, hook, monkeypatch):
    monkeypatch.setattr("edge_intox.outputs.worker.OVERDUE_S", 0.1)
    hook.stuck.touch()
    worker = publisher.add("command", Command(CommandConfig((str(hook.path),), timeout_s=60)))
    publish("alarm")
    assert eventually(lambda: worker.fault) == "an alarm of trip trip has not been delivered."
    worker.stop(0)


def test_a_mended_setting_gets_the_alarms_but_not_a_deleted_drivers(publisher, publish, hook):
    worker = publisher.add("command", Command(CommandConfig(("/no/such/hook",))))
    publish("alarm", "ana"), publish("alarm", "ben"), publish("suspect"), publish("baseline", "cy")
    eventually(lambda: "2 alarms" in str(worker.fault))
    publisher.retire([worker])
    publisher.forget("ana")
    publisher.add("command", Command(CommandConfig((str(hook.path),))))
    eventually(lambda: len(hook.heard("state")) >= 2)
    heard = [(each["driver"], each["state"]) for each in hook.heard("state")]
    assert heard == [("ben", "alarm"), ("cy", "baseline")]
