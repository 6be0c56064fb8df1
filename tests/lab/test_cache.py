import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from edge_intox.lab.cache import DiskCache, digest
from tests.support import ROOT, eventually

RENDERERS = "edge_intox.lab.calibration.renderer", "edge_intox.lab.evaluation.renderer"


def read_and_note(path):
    with (path.parents[1] / "calls").open("a") as calls:
        calls.write(path.name)
    return path.read_text()


def test_a_result_is_reused_until_the_content_of_its_file_changes(tmp_path):
    (corpus := tmp_path / "corpus").mkdir()
    for name in "ab":
        (corpus / name).write_text("old")
    stamp = (corpus / "a").stat()

    def results():
        jobs = [corpus / "a", corpus / "b"]
        return list(DiskCache(tmp_path).map("reading", read_and_note, jobs))

    assert results() == ["old", "old"]
    (corpus / "b").touch()
    (corpus / "a").write_text("new")  # of the same size, and with the same time
    os.utime(corpus / "a", ns=(stamp.st_atime_ns, stamp.st_mtime_ns))
    assert results() == ["new", "old"]
    assert sorted((tmp_path / "calls").read_text()) == ["a", "a", "b"]
    assert (tmp_path / "cache").stat().st_mode & 0o777 == 0o700


def test_a_folder_counts_by_all_that_is_in_it(tmp_path):
    (tmp_path / "train").mkdir()
    (tmp_path / "train/road.wav").write_text("road")
    seen = [digest(tmp_path)]
    (tmp_path / "train/road.wav").write_text("rain")
    seen.append(digest(tmp_path))
    (tmp_path / "train").rename(tmp_path / "test")
    assert len({*seen, digest(tmp_path)}) == 3


def test_what_a_key_cannot_see_into_is_refused(tmp_path):
    for opaque in (object(), lambda: tmp_path):
        with pytest.raises(TypeError, match="cannot be part of a cache's key"):
            digest(opaque)


@pytest.fixture
def edited(tmp_path):
    """The digests of both renderers, in a copy of the package with one file edited."""
    package = shutil.copytree(ROOT / "edge_intox", tmp_path / "edge_intox", symlinks=True)
    code = f"from edge_intox.lab.code_digest import *; print(*map(code_digest, {RENDERERS}))"

    def digests(file="kernels.py", addition=""):
        with (package / file).open("a") as source:
            source.write(addition)
        return subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path).split()

    return digests


def test_features_go_stale_with_the_code_that_made_them_and_not_with_the_scorer(edited):
    before = edited()
    assert edited("scoring/llr.py", "HALF_LIFE_WINDOWS = 5\n") == before
    assert edited("profile/baseline.py", "LEARNS = True\n") == before
    assert edited("frontend/f0.py", "# Only a comment.\n") == before
    for file in ("frontend/f0.py", "kernels.py", "lab/simulator/effects.py"):
        after = edited(file, "CHANGED = True\n")
        assert len({*before, *after}) == 4
        before = after


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_no_worker_outlives_a_run_that_is_killed(tmp_path):
    code = (
        "import os, time; from edge_intox.lab.parallel import run_all\n"
        "run_all('', lambda _: (open(str(os.getpid()), 'w'), time.sleep(99)), [1, 2])"
    )
    with subprocess.Popen([sys.executable, "-c", code], cwd=tmp_path) as process:
        (worker, *_) = eventually(lambda: list(tmp_path.iterdir()))
        process.send_signal(signal.SIGKILL)
    command = Path("/proc", worker.name, "cmdline")
    eventually(lambda: not (command.exists() and command.read_bytes()), within_s=10)
