import os
from pathlib import Path

import click

from edge_intox.cli import options
from edge_intox.errors import extra
from edge_intox.lab.papers.tables import SYSTEMS, markdown
from edge_intox.views.text import note, printable


def _systems(text: str) -> list[str]:
    names = [name.strip().lower() for name in text.split(",")]
    if unknown := [name for name in names if name not in SYSTEMS]:
        raise ValueError(f'there is no "{unknown[0]}". Choose from {", ".join(SYSTEMS)}.')
    return names


@click.command("reproduce")
@click.argument("corpus", type=options.PATH)
@click.option(
    "--systems", type=_systems, metavar="NAME,NAME...", help=f"Only these: {', '.join(SYSTEMS)}."
)
@click.option("--epochs", type=click.IntRange(1), default=50, show_default=True, help="Of resnet.")
@click.option("--runs", type=click.IntRange(1), default=3, show_default=True, help="Of resnet.")
@options.alc_channel
@options.as_json
@options.model
@options.config
@options.seed
@options.work
def command(
    corpus: Path,
    systems: list[str] | None,
    epochs: int,
    runs: int,
    channel: str,
    as_json: bool,
    model: str | None,
    config: Path | None,
    seed: int,
    work: Path | None,
) -> None:
    """Print both papers' tables for a corpus, with the detector as the last row.

    CORPUS is a CSV manifest, or a folder of ALC or LibriSpeech. If it has no labels, intoxication
    is simulated. Run the same command again to resume.
    """
    import msgspec

    from edge_intox.cli.setup import Setup
    from edge_intox.config import user_folder
    from edge_intox.lab.cache import DiskCache
    from edge_intox.lab.corpus.read import read_corpus
    from edge_intox.lab.corpus.sessions import stable_seed

    sessions = read_corpus(corpus, channel)
    with extra("papers"):
        from threadpoolctl import threadpool_limits

        from edge_intox.lab.papers.reproduce import Plan, reproduce
        from edge_intox.lab.papers.wang import Schedule

    plan = Plan(systems or SYSTEMS, Schedule(epochs, runs), Setup(config, model=model).model, seed)
    work = (
        work
        or user_folder("XDG_CACHE_HOME", ".cache")
        / f"reproduce-{stable_seed(repr(corpus.resolve()))}"
    )
    work.mkdir(0o700, parents=True, exist_ok=True)
    note(f"Features and results are kept in {printable(str(work))}, until you delete it.")
    threadpool_limits(os.cpu_count(), "blas")  # here, unlike in the detector, products are large
    rows = reproduce(sessions, plan, DiskCache(work))
    if as_json:
        for row in rows:
            click.echo(msgspec.json.encode(row).decode())
    else:
        click.echo(markdown(list(rows)))
