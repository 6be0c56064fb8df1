from contextlib import suppress
from functools import partial
from typing import Any

import click

from edge_intox.cli import options


@click.command("demo")
@click.option("--mic", is_flag=True, help="Try it with your own voice, in under five minutes.")
@options.language
@options.device
@options.channel
@options.model
@options.config
def command(mic: bool, language: str | None, **places: Any) -> None:
    """Watch the detector at work. It stores nothing."""
    from edge_intox.audio.microphone import WATCHED_BLOCK_S
    from edge_intox.cli.setup import Setup
    from edge_intox.demo import tour
    from edge_intox.views.scripts import script_in

    setup = Setup(**places)
    with suppress(KeyboardInterrupt):
        if mic:
            device = setup.microphone()
            capture, script = partial(setup.capture, device, WATCHED_BLOCK_S), script_in(language)
            tour.with_microphone(setup.model, device.name, capture, setup.config, script)
        else:
            tour.with_bundled_voice(setup.model, setup.config)
    click.echo(f"\n{tour.CAUTION}" + "\nTo try your own voice: edge-intox demo --mic" * (not mic))
