import re
import shutil
import subprocess
import sys

import pytest

from edge_intox.config import (
    ChimeConfig,
    CommandConfig,
    Config,
    GpioConfig,
    MqttConfig,
    OutputsConfig,
    load_config,
)
from edge_intox.demo.tour import ENROLLMENT, SOBER_TRIP
from tests.support import ROOT

PAGES = [ROOT / "README.md", ROOT / "models/README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


@pytest.mark.parametrize(("index", "printed"), [(0, "BASELINE"), (1, "baseline"), (2, r"^\d\d$")])
def test_the_library_examples_run(store, tmp_path, monkeypatch, index, printed):
    shutil.copytree(store.folder, tmp_path / "edge-intox/profiles")
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    shutil.copy(SOBER_TRIP, tmp_path / "trip.wav")
    shutil.copy(ENROLLMENT, tmp_path / "parked.wav")
    command = [sys.executable, "-c", blocks("docs/library.md", "python")[index]]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert re.search(printed, result.stdout), result.stderr


def test_the_documented_defaults_are_the_defaults(tmp_path):
    (tmp_path / "config.yaml").write_text(*blocks("docs/configuration.md", "yaml"))
    assert load_config(tmp_path / "config.yaml") == Config()


def test_the_documented_outputs_show_their_defaults(tmp_path):
    (tmp_path / "config.yaml").write_text(*blocks("docs/outputs.md", "yaml"))
    assert load_config(tmp_path / "config.yaml").outputs == OutputsConfig(
        ChimeConfig(),
        CommandConfig(("/usr/local/bin/on-event", "--quiet")),
        MqttConfig("broker.example.com"),
        GpioConfig("GPIO17"),
    )


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
