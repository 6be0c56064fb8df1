import os
import shutil
from pathlib import Path

import click

from edge_intox.cli import options
from edge_intox.errors import extra


def _widths(text: str) -> tuple[int, ...]:
    widths = tuple(int(width) if width.strip().isdecimal() else 0 for width in text.split(","))
    if not all(1 <= width <= 1024 for width in widths) or len(widths) > 6:
        raise ValueError("give up to six widths, each from 1 to 1024.")
    return widths


@click.command("train")
@click.argument("corpus", type=options.PATH)
@options.model_out
@options.replace_model
@options.noise
@options.sober
@options.alc_channel
@options.model
@options.config
@click.option("--from-scratch", is_flag=True, help="Do not start from --model's weights.")
@click.option("--stem-stride", type=click.IntRange(1, 4), help="For a new network; 2 by default.")
@click.option("--widths", type=_widths, metavar="N,N...", help="Of its stages; 16,32,64,128.")
@click.option("--blocks", type=click.IntRange(1, 8), help="In each of its stages; 1.")
@click.option("--bands", type=click.IntRange(32, 128), help="Of its filterbank; 64.")
@click.option(
    "--steps", type=click.IntRange(1), default=1500, show_default=True, help="Of training."
)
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
    from_scratch: bool,
    bands: int | None,
    steps: int,
    false_alarms: float,
    seed: int,
    work: Path | None,
    **shape: int | tuple[int, ...] | None,
) -> None:
    """Train, quantize and calibrate a model.

    CORPUS is a CSV manifest, or a folder of ALC or LibriSpeech. With labels the model learns from
    them, and without from the simulator. Run the same command again to resume.
    """
    import msgspec

    from edge_intox.cli.setup import Setup
    from edge_intox.frontend.fbank import WITH_HARMONICS
    from edge_intox.lab.corpus.read import read_corpora
    from edge_intox.model.folder import BUNDLED, read_spec, require_writable
    from edge_intox.network.shape import WITH_FRAMES
    from edge_intox.views.calibration import comparison, show_written

    require_writable(out, replace=replace)
    sessions = read_corpora(corpus, sober, channel)

    # Before torch loads. Without huge pages, a fifth of a step goes to page faults.
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
    with extra("lab"):
        from edge_intox.lab.training.pipeline import NewNetwork, TrainingPlan, train

    given = {name: value for name, value in shape.items() if value is not None}
    filterbank = msgspec.structs.replace(WITH_HARMONICS, bands=bands or WITH_HARMONICS.bands)
    start = (
        NewNetwork(msgspec.structs.replace(WITH_FRAMES, **given), filterbank)
        if from_scratch or given or bands
        else Setup(config, model=model).model_folder
    )
    plan = TrainingPlan(noise, false_alarms, seed, start, steps)
    scratch = work or out / "unfinished"
    out.mkdir(parents=True, exist_ok=True)
    scratch.mkdir(0o700, parents=True, exist_ok=True)
    old = read_spec(start if isinstance(start, Path) else BUNDLED)  # OUT may replace it
    spec = train(sessions, plan, scratch, out)
    if work is None:
        shutil.rmtree(scratch)
    click.echo(comparison(old.calibration, spec.calibration))
    show_written(spec, out)
