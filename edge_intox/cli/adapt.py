from pathlib import Path

import click

from edge_intox.cli import options
from edge_intox.views.text import print_error


@click.command("adapt")
@click.argument("manifest", type=options.PATH)
@options.model_out
@options.replace_model
@options.noise
@options.model
@options.config
@options.false_alarms
def command(
    manifest: Path,
    out: Path,
    replace: bool,
    noise: Path | None,
    model: str | None,
    config: Path | None,
    false_alarms: float,
) -> int:
    """Refit a model's head and thresholds to labelled recordings.

    It needs no torch. It writes nothing unless the result is better on held-out speakers.
    """
    from edge_intox.cli.setup import Setup
    from edge_intox.lab.adaptation.pipeline import adapt
    from edge_intox.lab.corpus.read import read_corpus
    from edge_intox.model.folder import require_writable
    from edge_intox.views.calibration import comparison, show_written

    require_writable(out, replace=replace)
    setup = Setup(config, model=model)
    old = setup.model.calibration
    result = adapt(read_corpus(manifest), setup.model_folder, false_alarms, noise)
    simulated = " (simulated)" * (result.spec.basis == "simulated")
    click.echo(
        f"Trip AUC on {result.speakers} held-out speakers{simulated}: {result.before} before, "
        f"{result.after} after; a gain of {result.gain}.\n"
        f"Permutation test: p = {result.p_value:.2f} that shuffled labels do as well."
    )
    for condition, trips, before, after in result.false_alarms:
        click.echo(
            f"False alarms in {trips} sober trips {condition}: {before} before, {after} after."
        )
    click.echo(comparison(old, result.spec.calibration))
    if not result.is_better:
        print_error(
            "no gain that is clear of chance, so nothing was written. Record more speakers."
        )
        return 2
    result.write(out)
    show_written(result.spec, out)
    return 0
