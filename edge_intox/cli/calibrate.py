import shutil
from pathlib import Path

import click

from edge_intox.cli import options
from edge_intox.errors import extra


@click.command("calibrate")
@click.argument("corpus", type=options.PATH)
@options.model_out
@options.replace_model
@options.noise
@options.sober
@options.alc_channel
@options.model
@options.config
@options.false_alarms
@options.seed
@options.work
def command(
    corpus: Path,
    out: Path,
    replace: bool,
    noise: Path | None,
    sober: Path | None,
    channel: str,
    model: str | None,
    config: Path | None,
    false_alarms: float,
    seed: int,
    work: Path | None,
) -> None:
    """Refit a model's scorer and thresholds, and keep its network. It needs no torch.

    CORPUS is a CSV manifest, or a folder of ALC or LibriSpeech. With --work, a later run reuses the
    features of this one.
    """
    from edge_intox.cli.setup import Setup
    from edge_intox.lab.corpus.read import read_corpora
    from edge_intox.model.folder import read_files, require_writable, write_folder
    from edge_intox.views.calibration import comparison, show_written

    require_writable(out, replace=replace)
    with extra("calibrate"):
        from edge_intox.lab.calibration import pipeline

    setup = Setup(config, model=model)
    old, files = setup.model, read_files(setup.model_folder, setup.model.spec)
    _, held_out = pipeline.divide(read_corpora(corpus, sober, channel), old.spec.cohorts)
    pipeline.require_enough(held_out)
    out.mkdir(parents=True, exist_ok=True)
    scratch = work or out / "unfinished"
    plan = pipeline.CalibrationPlan(noise, false_alarms, seed)
    spec = pipeline.calibrate(old, held_out, plan, scratch, labelled=old.basis == "recorded")
    write_folder(out, spec, files)
    if work is None:
        shutil.rmtree(scratch)
    click.echo(comparison(old.calibration, spec.calibration))
    show_written(spec, out)
