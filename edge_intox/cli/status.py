from contextlib import suppress
from pathlib import Path

import click

from edge_intox.cli import options
from edge_intox.errors import DaemonError


@click.command("status")
@click.option("--follow", is_flag=True, help="Print the daemon's events, until Ctrl-C.")
@options.as_json
@options.config
def command(follow: bool, as_json: bool, config: Path | None) -> None:
    """Ask the running daemon how things stand."""
    from edge_intox.cli.settings import daemon_of
    from edge_intox.daemon.protocol import Follow
    from edge_intox.events import Event
    from edge_intox.views.daemon import show_status
    from edge_intox.views.events import show_event

    daemon = daemon_of(config)
    if not follow:
        show_status(daemon.status(), as_json)
        return
    with suppress(KeyboardInterrupt):
        for reply in daemon.replies(Follow(), timeout_s=None):
            if isinstance(reply, Event):
                show_event(reply, as_json)
        raise DaemonError("the daemon has stopped. Follow it again once it is back.")
