"""The daemon's status and the doctor's findings, for people or as JSON."""

import click
import msgspec

from edge_intox.daemon.protocol import Finding, Status
from edge_intox.profile.names import in_brief
from edge_intox.views.events import BASES, state_in_words
from edge_intox.views.text import counted, printable


def show_status(status: Status, as_json: bool) -> None:
    if as_json:
        click.echo(msgspec.json.encode(status))
        return
    click.echo(state_in_words(status.state, status.driver, status.reasons))
    loading = f"{counted(status.loading, 'profile')} still to check or rebuild; all can be heard"
    rows = [
        ("audio", f"{status.health.replace('_', ' ')}: {status.detail}"),
        ("microphone", status.microphone or "none is open"),
        ("drivers", in_brief(status.drivers) or "nobody. Run: edge-intox enroll NAME"),
        ("vehicle", f"{status.vehicle}, on trip {status.trip}"),
        ("versions", f"{status.version}, model {status.model}, settings {status.config_version}"),
        ("basis", BASES[status.basis]),
        *[("loading", loading)] * bool(status.loading),
        *status.outputs.items(),
        *(("problem", problem) for problem in status.problems),
    ]
    for name, value in rows:
        click.echo(f"  {name:11} {printable(value)}")


def show_finding(finding: Finding, as_json: bool) -> None:
    if as_json:
        click.echo(msgspec.json.encode(finding))
        return
    verdict = "ok   " if finding.ok else click.style("FAULT", fg="red", bold=True)
    click.echo(f"{verdict}  {finding.check:13}  {printable(finding.detail)}")
