from typing import Any

import click

from edge_intox.cli import options


@click.command("demo")
@click.option("--mic", is_flag=True, help="Try it with your own voice, in under five minutes.")
@options.device
@options.model
@options.config
def command(mic: bool, **places: Any) -> None:
    """Watch the detector at work. It stores nothing."""
    from edge_intox.audio.microphone import find_microphone
    from edge_intox.cli.setup import Setup
    from edge_intox.demo import tour

    setup = Setup(**places)
    if mic:
        tour.with_microphone(setup.model, find_microphone(setup.config.audio.device), setup.config)
    else:
        tour.with_bundled_voice(setup.model, setup.config)
