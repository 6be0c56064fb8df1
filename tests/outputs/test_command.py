from pathlib import Path

from edge_intox.config import CommandConfig
from edge_intox.events import Health, Scored
from edge_intox.outputs.command import Command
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


def test_a_hook_that_works_and_then_hangs_is_not_repeated_for_ever(publisher, publish, tmp_path):
    arguments = ("sh", "-c", 'echo $EDGE_INTOX_STATE >>"$0"; sleep 9', str(tmp_path / "texts"))
    worker = publisher.add("command", Command(CommandConfig(arguments, timeout_s=0.3)))
    publish("alarm")
    eventually(lambda: worker.fault)
    eventually(lambda: worker.fault is None)
    assert (tmp_path / "texts").read_text().split() == ["alarm"] * 3
