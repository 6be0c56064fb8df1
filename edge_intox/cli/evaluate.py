from pathlib import Path

import click
from click.core import ParameterSource

from edge_intox.cli import options
from edge_intox.errors import extra


@click.command("evaluate")
@click.argument("corpus", type=options.PATH)
@click.option("--as-recorded", is_flag=True, help="Score every speaker's recordings as they are.")
@options.noise
@options.sober
@click.option("--responses", type=options.EXISTING_FOLDER, metavar="DIR", help="Impulse responses.")
@click.option(
    "--lossless", type=options.EXISTING_FOLDER, metavar="DIR", help="Originals of some recordings."
)
@click.option(
    "--split",
    type=click.Choice(["test", "dev"]),
    default="test",
    show_default=True,
    help="Use dev for anything that will lead to a choice.",
)
@options.alc_channel
@options.as_json
@click.option(
    "--out", type=options.FOLDER, metavar="DIR", help="Write tables, JSON and plots here."
)
@options.model
@options.config
@options.seed
@options.work
def command(
    corpus: Path,
    as_recorded: bool,
    noise: Path | None,
    sober: Path | None,
    responses: Path | None,
    lossless: Path | None,
    split: str,
    channel: str,
    as_json: bool,
    out: Path | None,
    model: str | None,
    config: Path | None,
    seed: int,
    work: Path | None,
) -> None:
    """Measure a model on held-out speakers, through the real detector.

    CORPUS is a CSV manifest, or a folder of ALC or LibriSpeech. Run the same command again to
    resume.
    """
    import shutil

    from edge_intox.cli.setup import Setup
    from edge_intox.config import AlarmConfig, user_folder
    from edge_intox.lab.corpus.read import read_corpora
    from edge_intox.lab.corpus.sessions import stable_seed
    from edge_intox.lab.evaluation import report
    from edge_intox.lab.evaluation.as_recorded import evaluate_as_recorded

    is_split_given = (
        click.get_current_context().get_parameter_source("split") is ParameterSource.COMMANDLINE
    )
    if as_recorded and (noise or responses or lossless or is_split_given):
        raise click.UsageError(
            "--as-recorded takes every speaker, and adds nothing to their recordings. Leave out "
            "--split, --noise, --responses and --lossless."
        )
    sessions = read_corpora(corpus, sober, channel)
    if not as_recorded:
        with extra("lab"):
            from edge_intox.lab.evaluation.plots import write_plots
            from edge_intox.lab.evaluation.protocol import evaluate
            from edge_intox.lab.evaluation.renderer import EvaluationRenderer

    setup = Setup(config, model=model)
    if out:
        report.prepare(out)
    run = corpus.resolve(), setup.model.version, split, seed, as_recorded
    scratch = work or user_folder("XDG_CACHE_HOME", ".cache") / f"evaluate-{stable_seed(repr(run))}"
    scratch.mkdir(0o700, parents=True, exist_ok=True)
    if as_recorded:
        results = evaluate_as_recorded(sessions, setup.model, setup.config, scratch)
    else:
        renderer = EvaluationRenderer(setup.model, split, noise, responses, lossless, seed)
        results = evaluate(sessions, setup.model_folder, renderer, scratch)
        if setup.config.alarm != AlarmConfig():
            results.unmeasured.append("the configuration's alarm: the protocol uses the defaults")
    click.echo(report.json_lines(results) if as_json else report.markdown(results), nl=False)
    if out:
        report.write(results, out, "" if as_recorded else write_plots(results, out))
    if work is None:
        shutil.rmtree(scratch)
