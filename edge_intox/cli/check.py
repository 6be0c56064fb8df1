from collections.abc import Iterator
from contextlib import closing
from typing import TYPE_CHECKING, Any

import click

from edge_intox.cli import options
from edge_intox.errors import DaemonError

if TYPE_CHECKING:
    from edge_intox.cli.setup import Setup
    from edge_intox.daemon.client import Client
    from edge_intox.events import Summary
    from edge_intox.views.scripts import Script

EXIT_STATUS = {"baseline": 0, "suspect": 1, "alarm": 1, "unknown": 3}


@click.command("check")
@options.driver
@options.language
@options.as_json
@options.device
@options.channel
@options.profiles
@options.model
@options.config
def command(driver: str | None, language: str, as_json: bool, **places: Any) -> int:
    """Have the driver read aloud for half a minute, before a trip.

    It exits 0 for baseline, 1 for suspect or alarm, and 3 for unknown. None of these is clearance
    to drive.
    """
    from edge_intox.cli.setup import Setup
    from edge_intox.views.events import show_event
    from edge_intox.views.scripts import SCRIPTS

    setup, script = Setup(**places), SCRIPTS[language]
    if not setup.store.names() and driver is None:
        answer = setup.detector(None).summary()
    elif setup.daemon and not (places["device"] or places["channel"] or places["model"]):
        answer = _through_the_daemon(setup.daemon, driver, script)
    else:
        answer = _at_the_microphone(setup, driver, script)
    show_event(answer, as_json)
    if not as_json:
        click.echo("No result of this check is clearance to drive.")
    return EXIT_STATUS[answer.state]


def _at_the_microphone(setup: Setup, driver: str | None, script: Script) -> Summary:
    from edge_intox.audio.microphone import WATCHED_BLOCK_S, capture, configured_microphone
    from edge_intox.check import Check
    from edge_intox.views.guide import guide_check

    check = Check(setup.detector(driver))
    device = configured_microphone(setup.config.audio)
    with closing(capture(device, block_s=WATCHED_BLOCK_S)) as source:
        guide_check(f'"{device.name}"', check.listen(source), script)
    return check.answer()


def _through_the_daemon(daemon: Client, driver: str | None, script: Script) -> Summary:
    from edge_intox.daemon.protocol import CheckDriver
    from edge_intox.events import Progress, Summary
    from edge_intox.views.guide import guide_check

    answers: list[Summary] = []

    def progress() -> Iterator[Progress]:
        for reply in daemon.replies(CheckDriver(driver)):
            if isinstance(reply, Progress):
                yield reply
            elif isinstance(reply, Summary):
                answers.append(reply)

    guide_check("the daemon's microphone", progress(), script)
    if not answers:
        raise DaemonError("the daemon stopped during the check. Check again.")
    return answers[0]
