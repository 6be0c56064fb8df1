import itertools
from contextlib import suppress
from typing import Any

import click

from edge_intox.cli import options
from edge_intox.views.text import note, printable


@click.command("listen")
@options.driver
@options.device
@options.channel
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
    from edge_intox.audio import Block
    from edge_intox.audio.microphone import BLOCK_S, WATCHED_BLOCK_S
    from edge_intox.cli.setup import Setup
    from edge_intox.views.trip import is_live, show_trip

    setup = Setup(**places)
    detector = setup.detector(driver)
    device = setup.microphone()
    block_s = WATCHED_BLOCK_S if is_live(as_json) else BLOCK_S
    with setup.capture(device, block_s, duration) as source, suppress(KeyboardInterrupt):
        first: list[Block] = []
        with suppress(KeyboardInterrupt):  # which ends the source, and leaves just the summary
            first += itertools.islice(source, 1)  # one that cannot be opened gets only its error
        if not as_json:
            note(f'Listening to "{printable(device.name)}". Ctrl-C stops.')
        show_trip(device.name, detector, itertools.chain(first, source), as_json)
