from contextlib import closing, suppress
from typing import Any

import click

from edge_intox.cli import options
from edge_intox.errors import MicrophoneError
from edge_intox.views.text import note, printable


@click.command("listen")
@options.driver
@options.device
@options.as_json
@click.option(
    "--duration",
    type=click.FloatRange(0, min_open=True),
    metavar="SECONDS",
    help="Stop after this long; by default, at Ctrl-C.",
)
@options.profiles
@options.model
@options.config
def command(driver: str | None, as_json: bool, duration: float | None, **places: Any) -> None:
    """Run the detector on a microphone. No audio is stored."""
    from edge_intox.audio.microphone import capture, find_microphone
    from edge_intox.cli.setup import Setup
    from edge_intox.views.events import printer

    setup, show = Setup(**places), printer(as_json, every_window=True)
    detector = setup.new_detector(driver)()
    device = find_microphone(setup.config.audio.device)
    try:
        with closing(capture(device, duration)) as source, suppress(KeyboardInterrupt):
            for index, event in enumerate(detector.run(source)):
                if not (index or as_json):
                    note(f'Listening to "{printable(device.name)}". Ctrl-C stops.')
                show(event)
    except MicrophoneError:
        if (summary := detector.summary()).seconds:
            show(summary)
        raise
    show(detector.summary())
