"""No command loses a model, or finds out only after its work that it cannot write one."""

import resource
import shutil

import pytest

from edge_intox import Model
from edge_intox.model.folder import BUNDLED, HEAD, TRUNK, WEIGHTS, read_files, write_folder
from tests.support import ROOT, refusal

OLD = ROOT / "tests/golden/model-1"


@pytest.fixture(params=["adapt", "calibrate", "train", "fleet adapt"])
def command(request, tmp_path):
    """Its input is missing, so any other error comes before that is read."""
    given = "--database" if request.param == "fleet adapt" else "--"
    return lambda *options: refusal(*request.param.split(), *options, given, tmp_path / "missing")


@pytest.fixture
def old(tmp_path):
    return shutil.copytree(OLD, tmp_path / "old")


def test_only_replace_overwrites_a_model(command, old):
    assert "already holds a model" in command("--out", old)
    assert "missing" in command("--out", old, "--replace")


def test_a_folder_that_cannot_be_made_is_refused_at_once(command, tmp_path):
    (tmp_path / "file").touch()
    assert "cannot write" in command("--out", tmp_path / "file/model")


def test_a_write_that_fails_leaves_the_old_model(model, old):
    files, before = read_files(BUNDLED, model.spec), sorted(old.iterdir())
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (max(map(len, files.values())) - 1, limits[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            write_folder(old, model.spec, files)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (Model.load(old).version, sorted(old.iterdir())) == (Model.load(OLD).version, before)


def test_a_model_without_weights_takes_over_none_from_the_one_that_it_replaces(model, old):
    (old / WEIGHTS).write_text("Another network's.")
    write_folder(old, model.spec, {name: (BUNDLED / name).read_bytes() for name in (TRUNK, HEAD)})
    assert Model.load(old).version == model.version
    assert read_files(old, model.spec).keys() == {TRUNK, HEAD}
