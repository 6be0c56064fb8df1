"""`drivers export` and `drivers import`."""

import json
import stat
import subprocess
import zipfile

import pytest

from edge_intox import ProfileStore
from tests.support import EDGE_INTOX, eventually, refusal, run


@pytest.fixture
def exported(store, tmp_path):
    result = run("drivers", "export", "ana", tmp_path / "for car 2", "--profiles", store.folder)
    assert "ana's voice" in result.stdout
    return tmp_path / "for car 2"


def altered(path, members):
    """`members` maps a name to its new content, or to a change of the JSON in it."""
    with zipfile.ZipFile(path) as archive:
        old = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, new in (old | members).items():
            content = json.dumps(json.loads(old[name]) | new) if isinstance(new, dict) else new
            archive.writestr(name, content)
    return path


def test_a_profile_moves_whole(exported, store, model, tmp_path):
    assert stat.S_IMODE(exported.stat().st_mode) == 0o600
    assert b"person's voice" in zipfile.ZipFile(exported).read("NOTICE.txt")
    run("drivers", "import", exported, "--profiles", tmp_path / "car")
    assert (tmp_path / "car/ana.profile").read_bytes() == store.path("ana").read_bytes()
    assert "--replace" in refusal("drivers", "import", exported, "--profiles", tmp_path / "car")
    assert "exists" in refusal("drivers", "export", "ana", exported, "--profiles", store.folder)


def test_an_export_that_is_stopped_leaves_no_profile(store, tmp_path):
    """`sync` would erase every driver whom it had not reached."""
    for number in range(500):
        store.path(f"driver {number}").hardlink_to(store.path("ana"))
    folder = tmp_path / "stick"
    command = [EDGE_INTOX, "drivers", "export", "--all", folder, "--profiles", store.folder]
    with subprocess.Popen(command) as process:
        eventually(lambda: list(folder.glob("*.profile")), within_s=60)
        process.terminate()
    assert (bool(process.returncode), folder.exists()) == (True, False)


@pytest.mark.parametrize("below", [".", "new/profiles"])
def test_a_failed_export_removes_only_the_folders_that_it_made(store, tmp_path, below):
    store.path("bea").write_text("ruined")
    (stick := tmp_path / "stick").mkdir()
    command = "drivers", "export", "--all", stick / below, "--profiles", store.folder
    assert "damaged" in refusal(*command)
    assert list(stick.iterdir()) == []


def test_an_import_keeps_only_the_speech(exported, model, profile, tmp_path):
    statistics = json.loads(zipfile.ZipFile(exported).read("profile.json"))["statistics"]
    changes = {
        "profile.json": {"statistics": statistics | {"speaker_embedding": [1.0]}},
        "../ben.profile": "x",
    }
    run("drivers", "import", altered(exported, changes), "--profiles", tmp_path / "car/profiles")
    assert [path.name for path in (tmp_path / "car").rglob("*")] == ["profiles", "ana.profile"]
    assert (
        ProfileStore(tmp_path / "car/profiles").load("ana", model).speaker_embedding
        @ profile.speaker_embedding
        > 0.999
    )


@pytest.mark.parametrize(
    ("members", "cause"),
    [
        ({"profile.json": {"name": "../ana"}}, "cannot be a driver's name"),
        ({"profile.json": {"format": 99}}, "Upgrade"),
        ({"profile.json": "[" * 100_000}, "damaged"),
        ({"session-1.flac": "not audio"}, "damaged"),
        ({"session-1.flac": bytes(10_000_000)}, "more than any profile"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_and_replaces_nothing(exported, store, members, cause):
    before, options = store.path("ana").read_bytes(), ("--replace", "--profiles", store.folder)
    assert cause in refusal("drivers", "import", altered(exported, members), *options)
    assert [file.read_bytes() for file in store.folder.iterdir()] == [before]
