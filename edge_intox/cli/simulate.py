import os
from pathlib import Path

import click

from edge_intox.cli import options
from edge_intox.errors import AudioError, extra
from edge_intox.views.text import printable


@click.command("simulate")
@click.argument("source", metavar="IN")
@click.argument("target", metavar="OUT", type=options.PATH)
@click.option(
    "--dose",
    type=float,
    default=1.0,
    show_default=True,
    help="From 0 to 3. 1 stands for about 0.9 per mille; 0 is the same processing with no effects.",
)
@options.seed
@click.option("--replace", is_flag=True, help="Overwrite OUT if it exists.")
def command(source: str, target: Path, dose: float, seed: int, replace: bool) -> None:
    """Give sober speech the published effects of alcohol.

    Each seed is another person's response. OUT is 16 kHz mono, in the format of its suffix.
    """
    import numpy as np

    from edge_intox.audio.recording import load_recording, writable_format, write_recording
    from edge_intox.audio.tag import SIMULATED_TAG

    with extra("simulate"):
        from edge_intox.lab.simulator import effects
        from edge_intox.lab.simulator.vocoder import Voice

    if not 0 <= dose <= effects.MAX_DOSE:
        raise click.BadParameter(
            f"{dose} is not from 0 to {effects.MAX_DOSE}.", param_hint="--dose"
        )
    writable_format(target)
    if _is_input(target, source):
        raise AudioError(f'"{target}" is the input, which would be lost. Name another OUT.')
    _require_free(target, replace=replace)
    speech = load_recording(source)
    rng = np.random.default_rng(seed)
    drawn = effects.alcohol(dose, rng)
    rendered = Voice([speech]).render(drawn, rng)[0]
    _require_free(target, replace=replace)  # another run may have written it meanwhile
    write_recording(target, rendered, comment=SIMULATED_TAG)
    click.echo(f"Wrote {printable(str(target))}, simulated at dose {dose:g}: {drawn}.")


def _require_free(target: Path, *, replace: bool) -> None:
    if os.path.lexists(target) and not replace:
        raise AudioError(f'"{target}" exists. Name another OUT, or give --replace.')


def _is_input(target: Path, source: str) -> bool:
    try:
        return os.path.samestat(
            target.stat(), os.fstat(0) if source == "-" else Path(source).stat()
        )
    except OSError:
        return False
