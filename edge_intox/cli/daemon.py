import sys
from functools import partial
from typing import Any

import click

from edge_intox.cli import options


@click.command("daemon")
@click.option("--json", "as_json", is_flag=True, help="Print every event, one JSON object a line.")
@options.device
@options.channel
@options.profiles
@options.model
@options.config
def command(as_json: bool, **places: Any) -> None:
    """Listen for ever, and tell the configured outputs.

    It logs only its health. `reload` or SIGHUP reloads the configuration and the profiles.
    """
    if sys.platform != "linux":
        raise click.UsageError("The daemon needs Linux. Use listen instead.")
    from edge_intox.cli.settings import settings
    from edge_intox.config import config_file
    from edge_intox.daemon.control import claimed, serving
    from edge_intox.daemon.discovery import advertised
    from edge_intox.daemon.handlers import handle
    from edge_intox.daemon.journal import small_log
    from edge_intox.daemon.protocol import run_folder, socket_path
    from edge_intox.daemon.service import Service

    read_config = partial(settings, **places)
    config = read_config()
    with claimed(run_folder(config)), small_log():
        service = Service(read_config, config, as_json, places["config"])
        with (
            advertised(config_file(places["config"]), run_folder(config)),
            serving(socket_path(config), partial(handle, service)),
        ):
            service.run(service.microphone)
