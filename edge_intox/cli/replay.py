from typing import Any

import click

from edge_intox.cli import options
from edge_intox.errors import AudioError
from edge_intox.views.text import print_error

MAX_JOBS = 256


@click.command("replay")
@click.argument("files", metavar="FILE...", nargs=-1, required=True)
@options.driver
@options.as_json
@click.option(
    "--jobs",
    type=click.IntRange(1, MAX_JOBS),
    default=1,
    metavar="N",
    help="Replay this many files at once. The output is the same.",
)
@options.profiles
@options.model
@options.config
def command(
    files: tuple[str, ...], driver: str | None, as_json: bool, jobs: int, **places: Any
) -> int:
    """Run recordings through the detector, each as one trip.

    A FILE of - is a WAV on standard input.
    """
    from edge_intox.cli.setup import Setup
    from edge_intox.replay import replay_all
    from edge_intox.views.events import printer

    setup, show = Setup(**places), printer(as_json, every_window=False)
    status = 0
    for event in replay_all(setup.new_detector(driver), files, jobs):
        if isinstance(event, AudioError):
            print_error(str(event))
            status = 2
        else:
            show(event)
    return status
