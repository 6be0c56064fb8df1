"""What the install script puts on a device."""

import re
import shutil
import subprocess

import pytest

from edge_intox.config import DEVICE_FILE, Config, load_config
from tests.support import EDGE_INTOX, ROOT, refusal, run


@pytest.fixture(params=["edge-intox.service", "fleet/edge-intox-collect.service"])
def analyze(request, tmp_path):
    if not shutil.which("systemd-analyze"):
        pytest.skip("needs systemd")
    text = (ROOT / "systemd" / request.param).read_text()
    unit = tmp_path / "edge-intox.service"
    unit.write_text(re.sub(r"/opt/\S+/bin/edge-intox", EDGE_INTOX, text))

    def analyze(*arguments):
        return subprocess.run(["systemd-analyze", *arguments, unit], capture_output=True, text=True)

    return analyze


def test_the_unit_is_clean(analyze):
    result = analyze("verify")
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")


def test_the_unit_is_exposed_at_most_2(analyze):
    result = analyze("security", "--offline=true", "--threshold=20")
    assert result.returncode == 0, result.stdout


def test_the_example_configuration_is_the_default_and_works_uncommented(tmp_path):
    example = ROOT / "systemd/config.yaml"
    assert load_config(example) == Config()
    (tmp_path / "config.yaml").write_text(re.sub(r"(?m)^  # ", "  ", example.read_text()))
    outputs = load_config(tmp_path / "config.yaml").outputs
    assert all([outputs.chime, outputs.command, outputs.mqtt.tls, outputs.gpio])


def test_the_unit_needs_nothing_that_the_installer_does_not_provide():
    unit, script = (
        (ROOT / "systemd" / name).read_text() for name in ("edge-intox.service", "install.sh")
    )
    assert set(re.findall(r"(?m)^Exec\w+=(\S+)", unit)) == {
        "/opt/edge-intox/current/bin/edge-intox"
    }
    for group in re.search(r"SupplementaryGroups=(.*)", unit)[1].split():
        assert f"groupadd --system {group}" in script


def test_the_units_reload_fails_with_the_cause(daemon):
    line = re.search(r"ExecReload=\S+ (.*)", (ROOT / "systemd/edge-intox.service").read_text())[1]
    arguments = line.replace(str(DEVICE_FILE), str(daemon.config)).split()
    daemon.start()
    for settings, cause in [
        ({"alarm": {"hold": 5}}, "`hold`"),
        ({"model": "lost"}, "manifest"),
        ({"daemon": {"run_folder": "elsewhere"}}, "takes a restart"),
    ]:
        daemon.configure(**settings)
        assert cause in refusal(*arguments, env={"PATH": ""})
    daemon.configure(daemon={"run_folder": "run", "vehicle": "van-8"})
    run(*arguments, env={"PATH": ""})
    assert (daemon.status()["vehicle"], daemon.status()["problems"]) == ("van-8", [])
