"""Each way of installing gives a working demo, in a new environment outside the checkout."""

import os
import subprocess
import sys

import pytest

from edge_intox.demo.tour import SOBER_TRIP
from tests.support import ROOT


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    command = [sys.executable, "-m", "build", "--sdist", "--wheel", "--outdir", folder, ROOT]
    subprocess.run(command, check=True, capture_output=True)
    (wheel,), (sdist,) = folder.glob("*.whl"), folder.glob("*.tar.gz")
    return {"wheel": wheel, "sdist": sdist, "git": f"git+{ROOT.as_uri()}"}


@pytest.mark.parametrize("kind", ["wheel", "sdist", "git"])
def test_the_demo_runs_without_torch(sources, tmp_path, kind):
    if kind == "git" and not (ROOT / ".git").exists():
        pytest.skip("needs a git checkout")

    def run(*command, **env):
        options = {"cwd": tmp_path, "env": os.environ | env, "capture_output": True, "text": True}
        return subprocess.run(command, **options)

    run(sys.executable, "-m", "venv", "--without-pip", "env")
    python, program = tmp_path / "env/bin/python", tmp_path / "env/bin/edge-intox"
    install = run(
        sys.executable, "-m", "pip", "--python", python, "install", "--no-compile", sources[kind]
    )
    assert install.returncode == 0, install.stderr

    assert "Result: alarm" in run(program, "demo").stdout
    run(program, "replay", SOBER_TRIP, "--report", "trip.html")
    assert "<svg" in (tmp_path / "trip.html").read_text("utf-8")
    assert "No module named 'torch'" in run(python, "-c", "import torch").stderr
    refusal = run(program, "simulate", "in.wav", "out.wav")
    assert (refusal.returncode, refusal.stderr.count("\n")) == (2, 1)
    assert "[simulate]" in refusal.stderr
    assert "[fleet]" in run(program, "fleet", "status").stderr

    if kind == "wheel":  # as on a board, where none of the benchmark's peers is installed
        short = "--minutes", "1", "--rounds", "1"
        bench = run(python, "-m", "tools.bench.peers", *short, PYTHONPATH=str(ROOT))
        assert bench.stdout.count("| edge-intox |") == 2, bench.stderr
        assert "ResNet18, PyTorch: left out, for lack of" in bench.stderr
