"""While the daemon says that the microphone is closed, no command listens to it either."""

from collections.abc import Iterable, Iterator

from edge_intox.audio import Block
from edge_intox.clock import uptime_s
from edge_intox.daemon.client import Client
from edge_intox.errors import DaemonError

PAUSED = "listening is paused, so the microphone is closed. Run: edge-intox trip resume"
STOPPED = "the ignition is off, so the microphone is closed. Run: edge-intox trip start"
ASK_EVERY_S = 0.5


def why_closed(*, paused: bool, stopped: bool) -> str | None:
    return STOPPED if stopped else PAUSED if paused else None


def require_unpaused(daemon: Client) -> None:
    try:
        status = daemon.status()
    except DaemonError:  # there is none, or it is restarting
        return
    if why := why_closed(paused=status.paused, stopped=status.stopped):
        raise DaemonError(why)


def until_paused(daemon: Client, source: Iterable[Block]) -> Iterator[Block]:
    """Raise once a pause or a stop begins, so that nothing is made of what was heard."""
    require_unpaused(daemon)
    asked_s = uptime_s()
    for block in source:
        if uptime_s() - asked_s >= ASK_EVERY_S:
            require_unpaused(daemon)
            asked_s = uptime_s()
        yield block
