from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

import click

from edge_intox.cli import options
from edge_intox.errors import ConfigError

if TYPE_CHECKING:
    from edge_intox.audio import Samples
    from edge_intox.config import Config
    from edge_intox.daemon.protocol import Finding


@click.command("doctor")
@options.as_json
@options.device
@options.channel
@options.profiles
@options.model
@options.config
def command(as_json: bool, **places: Any) -> int:
    """Check the microphone, the model, the profiles and the outputs.

    It exits 1 on a fault. A running daemon makes the checks itself, with its own rights.
    """
    from edge_intox.views.daemon import show_finding

    failed = False
    for finding in _findings(places):
        show_finding(finding, as_json)
        failed |= not finding.ok
    return int(failed)


def _findings(places: dict[str, Any]) -> Iterator[Finding]:
    from edge_intox.cli.settings import daemon_of, settings
    from edge_intox.config import DEVICE_RUN_FOLDER
    from edge_intox.daemon.client import NoDaemonError
    from edge_intox.daemon.protocol import Diagnose, Finding, Status

    try:
        config = settings(**places)
    except ConfigError as error:
        yield Finding("configuration", False, str(error))
        return
    try:
        if not (any(places[name] for name in ("device", "channel", "profiles", "model"))):
            for reply in daemon_of(places["config"]).replies(Diagnose()):
                if isinstance(reply, Finding):
                    yield reply
                elif isinstance(reply, Status):
                    yield Finding("daemon", not reply.problems, " ".join(reply.problems) or "runs")
            return
    except NoDaemonError as error:
        if config.daemon.run_folder == DEVICE_RUN_FOLDER:
            yield Finding("daemon", False, str(error))
    from edge_intox.daemon.discovery import find_daemon
    from edge_intox.daemon.doctor import diagnose, listen_briefly
    from edge_intox.daemon.pause import require_unpaused

    def listen(config: Config) -> tuple[str, Samples]:
        require_unpaused(find_daemon(places["config"]).client)
        return listen_briefly(config)

    yield from diagnose(partial(settings, **places), listen)
