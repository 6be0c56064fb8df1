"""Commands reach their daemon whatever is wrong with its file, and reach no other."""

import json
import shutil

import pytest

from edge_intox.daemon.discovery import find_daemon
from edge_intox.errors import ConfigError
from tests.support import refusal, run

# Each still says where the daemon is.
READABLE = [
    "daemon: {run_folder: run}\nalram: {}",
    "daemon: {run_folder: run}\nalarm: {hold_s: soon}",
    "daemon:\n  run_folder: run  # here\n alarm: [",
    "daemon:\n\trun_folder: 'run'",
    "deamon:\n  run_folder: run",
    "daemon:\n  run-folder: run",
    '{"daemon": {"run_folder": "run", "vehicle": "van-7"}',
    "daemon: {run_folder: run}\ndaemon: {vehicle: van-8}",
]
UNREADABLE = ["daemon:\n  run_folder: [", "daemon: {rnu_folder: run}", "\0\xff", "x" * 20_000]


def reached(daemon):
    found = find_daemon(daemon.config)
    assert found.warning
    return found.client.status().trip


def test_the_daemon_is_found_whatever_is_wrong_with_its_file(daemon, tmp_path, monkeypatch):
    daemon.start()
    trip = daemon.status()["trip"]
    for text in [*READABLE, *UNREADABLE, "daemon: {run_folder: rnu}", ""]:
        daemon.config.write_text(text)
        assert reached(daemon) == trip, text
    daemon.config.unlink()
    assert reached(daemon) == trip

    # As for an ignition script, whose environment does not lead to the daemon's link.
    monkeypatch.setenv("XDG_RUNTIME_DIR", str(tmp_path))
    for text in READABLE:
        daemon.config.write_text(text)
        assert reached(daemon) == trip, text


def test_commands_work_beside_a_broken_file_and_warn(daemon, store, model, later_speech, tmp_path):
    store.save("ana", later_speech, model, "add")
    shutil.copytree(store.folder, daemon.profiles)
    daemon.start()
    daemon.config.write_text("profiles: profiles\ndaemon:\n  run_folder: run\n alarm: [")
    for command in [
        ("status", "--json"),
        ("trip", "reset"),
        ("drivers", "learn", "ana"),
        ("drivers", "show", "ana"),
        ("drivers", "delete", "ana", "--session", 2),
        ("drivers", "export", "ana", tmp_path / "copy"),
        ("drivers", "import", tmp_path / "copy", "--name", "ben"),
        ("drivers", "delete", "ana"),
    ]:
        (warning,) = daemon.run(*command).stderr.splitlines()
        assert warning.startswith("warning: ")
        assert "line 4" in warning
    assert [file.name for file in daemon.profiles.iterdir()] == ["ben.profile"]
    assert "line 4" in daemon.run("replay", "-", status=2).stderr  # which needs the settings

    daemon.kill()
    for command in [("status",), ("trip", "reset"), ("reload",), ("drivers", "delete", "ben")]:
        assert "line 4" in refusal(*command, "--config", daemon.config)
    assert (daemon.profiles / "ben.profile").exists()


def test_a_broken_file_never_leads_to_another_daemon(
    daemon, other_daemon, short_folder, monkeypatch
):
    monkeypatch.setenv("XDG_RUNTIME_DIR", str(short_folder))
    other_daemon.configure(daemon={})
    other_daemon.socket = short_folder / "edge-intox/control.sock"  # the default place
    other_daemon.start()
    for text in [*READABLE, *UNREADABLE]:
        daemon.config.write_text(text)
        with pytest.raises(ConfigError):
            find_daemon(daemon.config)

    # A file that only commands read may name it outright.
    daemon.config.write_text("daemon: {run_folder: edge-intox}\nalram: {}")
    assert reached(daemon) == other_daemon.status()["trip"]
    daemon.configure()
    daemon.start()
    daemon.config.write_text("daemon: {run_folder: edge-intox}\nalram: {}")
    assert reached(daemon) == daemon.status()["trip"]


def test_a_broken_file_never_leads_to_another_folder_of_profiles(daemon, store):
    shutil.copytree(store.folder, daemon.profiles)
    daemon.start()
    delete = "drivers", "delete", "ana", "--config", daemon.config
    for key in ("profiles", "profile"):
        daemon.config.write_text(f"{key}: {store.folder}\nalarm: [")
        assert "line 2" in refusal(*delete)
    daemon.config.write_text("alarm: [")
    assert "line 1" in refusal(*delete, "--profiles", store.folder)
    assert (store.names(), daemon.status()["drivers"]) == (["ana"], ["ana"])


def test_the_usual_file_needs_no_option(daemon, short_folder):
    (short_folder / "edge-intox").mkdir()
    daemon.config = daemon.config.rename(short_folder / "edge-intox/config.yaml")
    daemon.socket = short_folder / "edge-intox/run/control.sock"
    daemon.start()
    daemon.config.write_text(":")
    status = run("status", "--json", env={"XDG_CONFIG_HOME": str(short_folder)})
    assert json.loads(status.stdout)["config"] == str(daemon.config.resolve())
