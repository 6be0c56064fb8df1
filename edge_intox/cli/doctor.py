from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

import click

from edge_intox.cli import options
from edge_intox.errors import ConfigError, DaemonError

if TYPE_CHECKING:
    from edge_intox.audio import Samples
    from edge_intox.config import Config
    from edge_intox.daemon.protocol import Finding, Status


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
                    yield _daemon_finding(reply)
            return
    except NoDaemonError as error:
        if config.daemon.run_folder == DEVICE_RUN_FOLDER:
            yield Finding("daemon", False, str(error))
    from edge_intox.daemon.discovery import find_daemon
    from edge_intox.daemon.doctor import diagnose, listen_briefly
    from edge_intox.daemon.pause import require_unpaused

    daemon = find_daemon(places["config"]).client

    def listen(config: Config) -> tuple[str, Samples]:
        require_unpaused(daemon)
        return listen_briefly(config)

    is_running = True
    try:
        yield _daemon_finding(daemon.status())
    except NoDaemonError:
        is_running = daemon.is_running()  # it may refuse this user
    except DaemonError as error:
        yield Finding("daemon", False, str(error))
    yield from diagnose(partial(settings, **places), listen, beside_a_daemon=is_running)


def _daemon_finding(status: Status) -> Finding:
    """Every fault that `status` shows: an output may pass its probe, and fail with a message."""
    from edge_intox.daemon.protocol import Finding

    faults = [f"output {name}: {fault}" for name, fault in status.outputs.items() if fault != "ok"]
    faults += status.problems
    return Finding("daemon", not faults, " ".join(faults) or "runs")
