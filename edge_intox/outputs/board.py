"""A name for this board. It comes from the hardware, since SD cards are cloned."""

import hashlib
import socket
from contextlib import suppress
from pathlib import Path

from edge_intox.config import Config

# The first that is the board's own is used. New sources go last, so that no board is renamed.
SOURCES = (
    "firmware/devicetree/base/serial-number",
    "devices/soc0/serial_number",
    "class/net/e*/address",
    "class/net/wl*/address",
    # A card's or a disk's serial number is in its controller, so a clone has another.
    "block/mmcblk*/device/cid",
    "block/nvme*/device/serial",
    "block/sd*/device/wwid",
)
# LTE sticks and tethered phones look like Ethernet, often with one address for the whole model.
# These begin the names of their drivers, of which makers have variants, such as qmi_wwan_q.
MODEM_DRIVERS = ("cdc_", "huawei_cdc_ncm", "rndis_host", "qmi_wwan", "GobiNet")
# Realtek's and ASIX's real Ethernet adapters can use those drivers too.
ETHERNET_USB_VENDORS = {"0bda", "0b95"}
# Those of Huawei's and ZTE's sticks, whatever drives them.
SHARED_ADDRESSES = {
    "00:1e:10:1f:00:00",
    "0c:5b:8f:27:9a:64",
    "36:4b:50:b7:ef:da",
    "58:2c:80:13:92:63",
}
NET_ADDR_RANDOM = "1"  # from linux/netdevice.h: made up anew at each boot


def vehicle_name(config: Config) -> str:
    return config.daemon.vehicle or board_name()


def board_name(sysfs: Path = Path("/sys")) -> str:
    for source in (path for pattern in SOURCES for path in sorted(sysfs.glob(pattern))):
        if source.name == "address" and not _has_own_address(source.parent):
            continue
        with suppress(OSError):
            if (identity := source.read_bytes()).strip(b"0:\0\n"):
                return hashlib.sha256(identity).hexdigest()[:12]
    return hashlib.sha256(socket.gethostname().encode()).hexdigest()[:12]


def _has_own_address(interface: Path) -> bool:
    is_modem = (interface / "device/driver").resolve().name.startswith(MODEM_DRIVERS)
    return not (
        (is_modem and _text(interface / "device/../idVendor") not in ETHERNET_USB_VENDORS)
        or _text(interface / "address") in SHARED_ADDRESSES
        or _text(interface / "addr_assign_type") == NET_ADDR_RANDOM
    )


def _text(path: Path) -> str:
    with suppress(OSError):
        return path.read_text(errors="replace").strip()
    return ""
