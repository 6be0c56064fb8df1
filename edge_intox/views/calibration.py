"""A new calibration beside the one that it replaces."""

from pathlib import Path

import click
from tabulate import tabulate

from edge_intox.model.calibration import Calibration
from edge_intox.model.spec import ModelSpec
from edge_intox.views.text import note, printable


def comparison(before: Calibration, after: Calibration) -> str:
    old, new = _figures(before), _figures(after)
    rows = [(name, old.get(name), new.get(name)) for name in old | new]
    return tabulate(rows, ("", "before", "after"), floatfmt=".3f", missingval="unknown")


def show_written(spec: ModelSpec, folder: Path) -> None:
    for text in spec.notes:
        note(f"note: {text}.")
    click.echo(f"Wrote {printable(str(folder))}, with basis {spec.basis}. Use it with --model.")


def _figures(calibration: Calibration) -> dict[str, float | None]:
    thresholds, between = calibration.thresholds, calibration.sober.between_session
    supported = thresholds.false_alarm_rate
    return {
        "clear threshold": thresholds.clear,
        "suspect threshold": thresholds.suspect,
        "alarm threshold": thresholds.alarm,
        "false alarms aimed for": thresholds.target_rate,
        "false alarms, at most (95%)": supported if supported < 1 else None,
        "speaker threshold": calibration.verification.cluster,
        **{f"{c}, sd between days": between[i][i] ** 0.5 for i, c in enumerate(calibration.cues)},
    }
