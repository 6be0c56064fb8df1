"""A name for this board. It comes from the hardware, since SD cards are cloned."""

import hashlib
import socket
from contextlib import suppress
from pathlib import Path

from edge_intox.config import Config

# The first that exists is used: a serial number, else a network interface's address.
SOURCES = (
    "firmware/devicetree/base/serial-number",
    "devices/soc0/serial_number",
    "class/net/e*/address",
    "class/net/wl*/address",
)


def vehicle_name(config: Config) -> str:
    return config.daemon.vehicle or board_name()


def board_name(sysfs: Path = Path("/sys")) -> str:
    for source in (path for pattern in SOURCES for path in sorted(sysfs.glob(pattern))):
        with suppress(OSError):
            if (identity := source.read_bytes()).strip(b"0:\0\n"):
                return hashlib.sha256(identity).hexdigest()[:12]
    return hashlib.sha256(socket.gethostname().encode()).hexdigest()[:12]
