import hashlib

import pytest

from edge_intox.outputs.board import board_name


def test_boards_with_one_cloned_card_have_different_names(tmp_path):
    def board(name, file, content):
        (tmp_path / name / file).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name / file).write_text(content)
        return board_name(tmp_path / name)

    serial, address = "firmware/devicetree/base/serial-number", "class/net/eth0/address"
    first = board("a", serial, "10000000aa\0")
    assert first != board("b", serial, "10000000bb\0")
    assert first == board("a", address, "02:00:00:00:00:01\n")
    board("c", serial, "0000000000\0"), board("d", serial, "0000000000\0")
    assert board("c", address, "dc:a6:32:00:00:01\n") != board("d", address, "dc:a6:32:00:00:10\n")


def board(sysfs, eth0, driver, vendor="19d2", **files):
    """With eth0 on USB, laid out as the kernel does it."""
    (interface := sysfs / "class/net/eth0").mkdir(parents=True)
    (function := sysfs / "devices/usb1/1-1/1-1:1.0").mkdir(parents=True)
    (interface / "address").write_text(eth0 + "\n")
    (interface / "device").symlink_to(function)
    (function / "driver").symlink_to(sysfs / "bus/usb/drivers" / driver)
    (function.parent / "idVendor").write_text(vendor + "\n")
    for name, content in files.items():
        (sysfs / name).parent.mkdir(parents=True, exist_ok=True)
        (sysfs / name).write_text(content)
    return board_name(sysfs)


@pytest.mark.parametrize("own", ["class/net/wlan0/address", "block/mmcblk0/device/cid"])
@pytest.mark.parametrize(
    "stick",
    [
        ("00:a0:c6:00:00:00", "cdc_ether"),
        ("00:a0:c6:00:00:00", "rndis_host"),
        ("00:a0:c6:00:00:00", "cdc_eem"),
        ("02:50:f4:00:00:00", "qmi_wwan_q"),
        ("02:50:f4:00:00:00", "GobiNet"),
        ("0c:5b:8f:27:9a:64", "a_vendors_driver"),
    ],
)
def test_boards_with_one_model_of_lte_stick_have_different_names(tmp_path, stick, own):
    assert board(tmp_path / "a", *stick, **{own: "a1"}) != board(
        tmp_path / "b", *stick, **{own: "b2"}
    )


@pytest.mark.parametrize("adapter", [("smsc95xx", "0424"), ("cdc_ether", "0bda")])
def test_a_board_with_an_address_of_its_own_keeps_its_name(tmp_path, adapter):
    name = board(tmp_path, "b8:27:eb:00:00:01", *adapter, **{"block/mmcblk0/device/cid": "a1"})
    assert name == hashlib.sha256(b"b8:27:eb:00:00:01\n").hexdigest()[:12]


def test_an_address_that_is_made_up_at_each_boot_does_not_rename_the_board(tmp_path):
    files = {"class/net/eth0/addr_assign_type": "1\n", "block/mmcblk0/device/cid": "a1"}
    boots = [board(tmp_path / n, f"02:00:00:00:00:0{n}", "stmmac", **files) for n in "12"]
    assert boots[0] == boots[1]
