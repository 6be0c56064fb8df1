from pathlib import Path

import click

from edge_intox.cli import options
from edge_intox.views.text import note, print_error, printable


@click.command("adapt")
@click.argument("manifest", type=options.PATH)
@click.option("--out", type=options.FOLDER, required=True, metavar="DIR", help="The new model.")
@options.model
@options.config
@options.false_alarms
def command(
    manifest: Path, out: Path, model: str | None, config: Path | None, false_alarms: float
) -> int:
    """Refit a model's head and thresholds to labelled recordings.

    It needs no torch. It writes nothing unless the result is better on held-out speakers.
    """
    from edge_intox.cli.setup import Setup
    from edge_intox.lab.adaptation import adapt
    from edge_intox.lab.corpus.read import read_corpus

    result = adapt(read_corpus(manifest), Setup(config, model=model).model_folder, false_alarms)
    click.echo(
        f"Trip AUC on {result.speakers} held-out speakers: {result.before} before, "
        f"{result.after} after; a gain of {result.gain}."
    )
    if not result.is_better:
        print_error(
            "no gain that is clear of chance, so nothing was written. Record more speakers."
        )
        return 2
    result.write(out)
    for text in result.spec.notes:
        note(f"note: {text}.")
    click.echo(f"Wrote {printable(str(out))}, with basis recorded. Use it with --model.")
    return 0
