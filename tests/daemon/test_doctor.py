import json
import shutil

from edge_intox.model.folder import BUNDLED


def faults(daemon):
    output = daemon.run("doctor", "--json", env={"PULSE_SERVER": "unix:/none"}, status=1).stdout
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
