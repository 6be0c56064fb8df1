"""Tells systemd that the daemon is ready, how it is, and that it lives: sd_notify(3)."""

import os
import socket
import time
from contextlib import suppress

PINGS_PER_PERIOD = 4


class Notifier:
    """Does nothing outside systemd."""

    def __init__(self) -> None:
        # Taken out of the environment, so that no hook can speak for the daemon.
        address = os.environ.pop("NOTIFY_SOCKET", "")
        self._ping_every_s = float(os.environ.pop("WATCHDOG_USEC", "inf")) / 1e6 / PINGS_PER_PERIOD
        self._address = "\0" + address[1:] if address.startswith("@") else address
        self._status: str | None = None
        self._pinged_at = time.monotonic()

    def alive(self, status: str) -> None:
        """Call this from the processing loop alone, so that a hang there ends in a restart."""
        if status != self._status:
            self.send("READY=1\n" * (self._status is None) + f"STATUS={' '.join(status.split())}")
            self._status = status
        if (now := time.monotonic()) - self._pinged_at >= self._ping_every_s:
            self._pinged_at = now
            self.send("WATCHDOG=1")

    def send(self, text: str) -> None:
        if self._address:
            with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel:
                channel.settimeout(1)
                channel.sendto(text.encode(errors="replace"), self._address)
