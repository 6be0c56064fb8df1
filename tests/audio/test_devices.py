"""Choosing a microphone, with real PortAudio and ALSA devices that are named as cards' are."""

import ctypes.util
import json
import os
import subprocess
import sys

import pytest

from edge_intox.audio.microphone import BLOCK_S, DRIVER_BLOCKS
from tests.support import run_json

pytestmark = pytest.mark.skipif(
    sys.platform != "linux" or not ctypes.util.find_library("portaudio"),
    reason="needs libportaudio2",
)

FIRST = "USB PnP Sound Device: Audio (hw:1,0)"
SECOND = "USB PnP Sound Device: Audio (hw:2,0)"
ARRAY = "ReSpeaker 4 Mic Array: USB Audio (hw:3,0)"
ARRAY_AUX = "ReSpeaker 4 Mic Array: USB Audio #1 (hw:3,1)"
# As sound/core/init.c prints them.
CARDS = """\
 0 [vc4hdmi        ]: vc4-hdmi - vc4-hdmi
                      vc4-hdmi
 1 [Device         ]: USB-Audio - USB PnP Sound Device
                      C-Media Electronics Inc. USB PnP Sound Device at usb-0000:01:00.0-1.3, full
 2 [Device_1       ]: USB-Audio - USB PnP Sound Device
                      C-Media Electronics Inc. USB PnP Sound Device at usb-0000:01:00.0-1.4, full
 3 [ArrayUAC10     ]: USB-Audio - ReSpeaker 4 Mic Array
                      SEEED \udcae ReSpeaker 4 Mic Array at usb-0000:01:00.0-1.2, full speed
"""
SILENCE = 'type file infile "/dev/zero" file "/dev/null" slave.pcm { type null }'
FIND = """
import json, pathlib, sys
from edge_intox.audio import cards, duration_s
from edge_intox.audio.microphone import capture, find_microphone
from edge_intox.audio.portaudio import look_again
from edge_intox.errors import MicrophoneError

cards.CARDS = pathlib.Path(sys.argv[1])
for name in sys.argv[2:]:
    look_again()
    try:
        device = find_microphone(name)
        assert sum(map(duration_s, capture(device, 0.1))) > 0
        print(json.dumps(device.name))
    except MicrophoneError as error:
        print(json.dumps(str(error)))
"""


@pytest.fixture
def alsa(tmp_path):
    """Define these devices and no others. Return the environment in which that holds."""

    def define(*names):
        lines = [f'pcm."{name}" {{ {SILENCE} }}' for name in names]
        lines += ["pcm.absent { type none }"]  # PortAudio asserts that not every one opens
        # ALSA opens "A:B,C" as the device A with two arguments. Without them, A is not listed.
        takes_two = "@args [A B] @args.A.type string @args.B.type string "
        takes_two += "hint.a { @func getenv vars [$A] default $B }"
        cards = {name.partition(":")[0] for name in names if ":" in name}
        lines += [f'pcm."{card}" {{ {SILENCE} {takes_two} }}' for card in cards]
        (tmp_path / "asoundrc").write_bytes(os.fsencode("\n".join(lines)))
        return {"ALSA_CONFIG_PATH": str(tmp_path / "asoundrc"), "PULSE_SERVER": "unix:/none"}

    return define


@pytest.fixture
def find(tmp_path):
    def find(env, names):
        (tmp_path / "cards").write_bytes(os.fsencode(CARDS))
        (tmp_path / "card0/pcm0p").mkdir(parents=True, exist_ok=True)
        command = [sys.executable, "-c", FIND, tmp_path / "cards", *names]
        output = subprocess.check_output(command, env=os.environ | env, timeout=60)
        return dict(zip(names, map(json.loads, output.splitlines()), strict=True))

    return find


def test_any_of_a_cards_names_picks_its_microphone(alsa, find):
    expected = {
        "ArrayUAC10": ARRAY,  # the id
        "respeaker": ARRAY,  # the short name
        "USB-Audio - ReSpeaker": ARRAY,
        "SEEED": ARRAY,  # the long name
        "Audio #1": ARRAY_AUX,
        "Device": FIRST,
        "Device_1": SECOND,
        "usb-0000:01:00.0-1.4": SECOND,
        "hw:2,0": SECOND,
        SECOND: SECOND,
        ARRAY.replace("hw:3", "hw:0"): ARRAY,  # as it was before the cards were renumbered
        ARRAY_AUX.replace("hw:3", "hw:1"): ARRAY_AUX,
    }
    assert find(alsa(FIRST, SECOND, ARRAY, ARRAY_AUX), expected) == expected


def test_a_name_that_fits_two_cards_or_none_is_refused(alsa, find):
    twins = ["C-Media", "PnP", FIRST.replace("hw:1", "hw:5")]
    found = find(alsa(FIRST, SECOND, ARRAY), [*twins, "vc4hdmi", "hw:5,0"])
    assert [name for name, error in found.items() if "several microphones" in error] == twins
    assert all("no microphone matches" in found[name] for name in ("vc4hdmi", "hw:5,0"))


def test_a_busy_card_is_said_to_be_and_its_twin_is_not_opened(alsa, find):
    busy = ["Device", FIRST, "usb-0000:01:00.0-1.3"]
    found = find(alsa(SECOND, ARRAY), [*busy, "Device_1", ARRAY.replace("hw:3", "hw:1")])
    assert [name for name, error in found.items() if "is busy" in error] == busy
    assert list(found.values())[len(busy) :] == [SECOND, ARRAY]


def test_a_name_that_is_not_utf_8_hides_no_device_and_can_be_used(alsa, find):
    env = alsa("Mikrofon f\udcfcr Zoë", "plain")
    assert [each["name"] for each in run_json("devices", env=env)] == ["Mikrofon f?r Zoë", "plain"]
    found = find(env, ["Mikrofon f?r Zoë", "f\udcfcr", "zoë"])
    assert set(found.values()) == {"Mikrofon f?r Zoë"}


def test_three_blocks_fit_in_the_two_seconds_that_linux_gives_a_usb_device():
    assert DRIVER_BLOCKS >= 3
    assert DRIVER_BLOCKS * BLOCK_S <= 2
