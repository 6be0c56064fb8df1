import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import typing
from pathlib import Path

import click
import pytest

from edge_intox.cli import program
from edge_intox.config import (
    ChimeConfig,
    CommandConfig,
    Config,
    GpioConfig,
    MqttConfig,
    OutputsConfig,
    load_config,
)
from edge_intox.demo.tour import ENROLLMENT, IMPAIRED_TRIP, SOBER_TRIP
from edge_intox.events import Reason
from edge_intox.features.cues import CUES
from tests.support import EDGE_INTOX, ROOT
from tools import make_docs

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
    for target, anchor in re.findall(
        r'(?:\]\(|src=")(?!https?:)([^)#"]*)#?([^)"]*)', page.read_text()
    ):
        file = page.parent / (target or page.name)
        assert file.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", file.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]


def test_the_replay_examples_run(tmp_path, wav, sober, hook):
    (tmp_path / "trips").mkdir()
    files = {
        "parked": ENROLLMENT,
        "trip": SOBER_TRIP,
        "trips/a": SOBER_TRIP,
        "simulated": IMPAIRED_TRIP,
    }
    for name, source in files.items():
        shutil.copy(source, tmp_path / f"{name}.wav")
    wav(sober[:16000], "short.wav")
    (tmp_path / "cases.csv").write_text(*blocks("docs/replay.md", "csv"))
    (tmp_path / "bench.yaml").write_text(json.dumps({"outputs": {"command": hook.settings}}))
    path = f"{Path(EDGE_INTOX).parent}:{os.environ['PATH']}"
    env = os.environ | {"PATH": path, "XDG_DATA_HOME": str(tmp_path)}
    subprocess.run(
        ["sh", "-ec", "".join(blocks("docs/replay.md", "sh"))], cwd=tmp_path, env=env, check=True
    )
    assert (tmp_path / "trips.html").exists()
    assert 'tests="2" failures="0"' in (tmp_path / "results.xml").read_text()
    assert hook.heard("state")


def documented_commands():
    for page in PAGES:
        lines = "".join(blocks(page, "sh")).splitlines() + re.findall(
            r"`([^`\n]+)`", page.read_text()
        )
        for line in lines:
            if line.startswith("edge-intox "):
                yield shlex.split(line, comments=True)[1:]


@pytest.mark.parametrize("words", list(documented_commands()), ids=" ".join)
def test_a_documented_command_and_its_options_exist(words):
    command, context = program, click.Context(program)
    while isinstance(command, click.Group):
        command, words = command.get_command(context, words[0]), words[1:]
    assert command.make_parser(click.Context(command)).parse_args(words)[1] == []


def test_every_option_is_documented():
    def options(command):
        context = click.Context(command)
        for name in command.list_commands(context) if isinstance(command, click.Group) else []:
            yield from options(command.get_command(context, name))
        yield from (name for each in command.params for name in each.opts if name.startswith("--"))

    documented = re.findall(r"--[a-z-]+", "".join(page.read_text() for page in PAGES))
    assert set(options(program)) - set(documented) == {"--version"}


def test_the_generated_parts_are_up_to_date():
    stale = [path.name for path, text in make_docs.generated().items() if path.read_text() != text]
    assert not stale, "run `make docs`"
    assert {m[2] for page in PAGES for m in make_docs.BLOCK.finditer(page.read_text())} == set(
        make_docs.BLOCKS
    )


def test_the_figures_are_the_bundled_models(model):
    assert {each["model"] for each in make_docs.figures()} == {model.version}, "run `make figures`"


def test_every_cue_and_reason_code_is_documented():
    cues = re.findall(
        r"^\| `(\w+)` \| `(\w+)` \|", (ROOT / "docs/how-it-works.md").read_text(), re.M
    )
    assert sorted(cues) == sorted((cue.name, cue.label) for cue in CUES.values())
    codes = {each.__struct_config__.tag for each in typing.get_args(Reason)}
    assert codes <= set(re.findall(r"`(\w+)`", (ROOT / "docs/commands.md").read_text()))
