import json
import shutil

import pytest

from edge_intox.model.folder import BUNDLED
from tests.receivers import Link
from tests.support import eventually


def faults(daemon, *options):
    env = {"PULSE_SERVER": "unix:/none"}
    output = daemon.run("doctor", "--json", *options, env=env, status=1).stdout
    return {r["check"]: r["detail"] for r in map(json.loads, output.splitlines()) if not r["ok"]}


def test_each_fault_gets_its_cure(daemon, store, broker, short_folder):
    (short_folder / "wrong").write_text("not the password")
    store.path("ana").chmod(0o644)
    store.path("ben").write_text("no profile")
    outputs = {
        "chime": {"device": "no such speaker"},
        "command": {"arguments": ["/no/such/hook"]},
        "mqtt": broker.settings | {"password_file": "wrong"},
        "gpio": {"line": "NO_SUCH_LINE"},
    }
    daemon.configure(profiles=str(store.folder), outputs=outputs)
    cures = {
        "microphone": "microphone",
        "profiles": "ben.profile",
        "permissions": "chmod 600",
        "chime": "aplay",
        "command": "outputs.command.arguments",
        "mqtt": "Not authorized",
        "gpio": "gpio",
    }
    found = faults(daemon)
    assert {check for check, detail in found.items() if cures[check] in detail} == set(cures)


def test_working_outputs_are_checked_without_being_told_anything(daemon, broker, hook):
    daemon.configure(outputs={"command": hook.settings, "mqtt": broker.settings})
    with broker.subscription() as received:
        assert set(faults(daemon)) == {"microphone", "profiles"}
    # To see an ACL or a limit on size, it must publish something: blanks that are not retained.
    blanks = {(topic, payload.strip(), retained) for topic, payload, retained in received}
    assert (blanks, hook.heard("state")) == ({("edge-intox/van-7/doctor", "", False)}, [])


def test_a_wrong_answer_from_the_network_is_found(daemon, short_folder):
    path = shutil.copytree(BUNDLED, short_folder / "model") / "manifest.json"
    manifest = json.loads(path.read_text())
    manifest["known_answer"] = [0.9 * value for value in manifest["known_answer"]]
    path.write_text(json.dumps(manifest))
    daemon.configure(model="model")
    assert "known answer" in faults(daemon)["model"]
    assert "known answer" in daemon.run("daemon", status=2).stderr


def test_a_bad_configuration_is_a_finding(daemon):
    daemon.configure(output={})
    assert "`output`" in faults(daemon)["configuration"]


def test_it_fails_while_status_shows_an_output_failing(daemon, store, impaired):
    daemon.configure(profiles=str(store.folder), outputs={"command": {"arguments": ["false"]}})
    daemon.start(hurried=True)
    daemon.hear(impaired)
    eventually(lambda: "alarm" in daemon.status()["outputs"]["command"])
    for options in (), ("--channel", 1):
        assert "output command: an alarm" in faults(daemon, *options)["daemon"]


def test_it_does_not_push_a_daemon_with_a_client_id_off_the_broker(daemon, broker):
    with Link(broker.port) as link:
        settings = broker.settings | {"client_id": "thing", "port": link.port}
        daemon.configure(outputs={"mqtt": settings})
        daemon.start()
        assert "mqtt" not in faults(daemon) | faults(daemon, "--channel", 1)
        daemon.configure(outputs={"mqtt": settings | {"topic": "other"}})
        assert "edge-intox reload" in faults(daemon)["mqtt"]
        assert link.connections == 1


@pytest.mark.parametrize("key", ["key_file", "cert_file"])
def test_a_key_that_anybody_can_read_is_found(daemon, broker, short_folder, key):
    (short_folder / "key").chmod(0o644)
    daemon.configure(outputs={"mqtt": broker.settings | {"cert_file": "certificate", key: "key"}})
    assert "anybody can read the private key" in faults(daemon)["permissions"]


def test_a_state_folder_that_cannot_be_used_is_found_with_no_daemon(daemon, hook, short_folder):
    (short_folder / "state").touch()
    places = {"run_folder": "run", "state_folder": "state"}
    daemon.configure(daemon=places, outputs={"command": hook.settings})
    assert "daemon.state_folder" in faults(daemon)["state folder"]


def test_a_folder_that_takes_no_files_is_found_whatever_its_permissions(daemon, hook):
    places = {"run_folder": "run", "state_folder": "/proc/self/fd/state"}
    daemon.configure(daemon=places, outputs={"command": hook.settings})
    assert 'cannot write to "/proc/self/fd"' in faults(daemon)["state folder"]
