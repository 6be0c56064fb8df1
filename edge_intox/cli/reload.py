from pathlib import Path

import click

from edge_intox.cli import options


@click.command("reload")
@options.config
def command(config: Path | None) -> None:
    """Have the running daemon read its configuration, model and profiles again.

    If it refuses them, it keeps the old ones, and this exits 2 with the cause.
    """
    from edge_intox.daemon.discovery import find_daemon
    from edge_intox.daemon.protocol import Reload

    # After a change of model every profile is rebuilt, which can take minutes.
    find_daemon(config).client.tell(Reload(), timeout_s=None)
    click.echo("Reloaded.")
