"""A microphone, through PortAudio, as blocks of 16 kHz audio."""

import re
import threading
from collections.abc import Generator
from dataclasses import dataclass, replace
from typing import Any

from edge_intox.audio import RATE_HZ, Block, Gap, Samples, duration_s, main_samples
from edge_intox.audio.cards import Card, sound_cards
from edge_intox.audio.convert import Converter
from edge_intox.audio.portaudio import portaudio
from edge_intox.audio.ring import RingBuffer
from edge_intox.config import AudioConfig
from edge_intox.errors import MicrophoneError

# With room for only two blocks, as by default, ALSA overruns whenever one is a sample late.
DRIVER_BLOCKS = 3
# Waking for each block is most of what capture costs, so blocks are long. But Linux gives a USB
# device a buffer of 2 s at most (sound/usb/pcm.c), and three of them must fit in that.
BLOCK_S = 0.64
# For a level meter that somebody is watching.
WATCHED_BLOCK_S = 0.25
RING_S = 10
# An unplugged device raises no error: its callbacks just stop.
TIMEOUT_S = 3.0
# Sound servers offer dozens of channels that are all copies of the same one or two.
MAX_REAL_CHANNELS = 16
# PortAudio names a card's device "Short name: Device (hw:CARD,DEVICE)".
CARD_NUMBER = re.compile(r"(?<=hw:)\d+(?=,\d+(?:,\d+)?\))")


@dataclass(frozen=True)
class Device:
    index: int
    name: str
    rate_hz: int
    channels: int
    default: bool
    channel: int | None = None  # the only one to hear, counted from 1

    @property
    def card(self) -> int | None:
        return int(number[0]) if (number := CARD_NUMBER.search(self.name)) else None


def list_microphones() -> list[Device]:
    sounddevice = portaudio()
    return [
        Device(
            found["index"],
            found["name"],
            round(found["default_samplerate"]),
            found["max_input_channels"] if found["max_input_channels"] <= MAX_REAL_CHANNELS else 2,
            default=found["index"] == sounddevice.default.device[0],
        )
        for found in sounddevice.query_devices()
        if found["max_input_channels"]
    ]


def configured_microphone(audio: AudioConfig) -> Device:
    return replace(find_microphone(audio.device), channel=audio.channel)


def find_microphone(name: str | None = None) -> Device:
    """Find a device by any part of its name or its card's: numbers change from boot to boot."""
    devices = list_microphones()
    if not devices:
        raise MicrophoneError(
            "no microphone found. Plug one in, join the audio group, and close what holds it."
        )
    if name is None:
        return next((device for device in devices if device.default), devices[0])
    name = name.encode(errors="replace").decode()  # as `as_text` has made the devices'
    matches = _matching(name, devices)
    if card := _busy_card(name, devices, has_matches=bool(matches)):
        raise MicrophoneError(
            f'microphone "{name}" is busy: its card, "{card.id}", is there but offers no input. '
            "Close the program that holds it."
        )
    # Of one card's inputs, the first is its main one.
    cards = {device.card for device in matches}
    if len(matches) == 1 or (len(cards) == 1 and None not in cards):
        return matches[0]
    problem = "several microphones match" if matches else "no microphone matches"
    found = ", ".join(f'"{device.name}"' for device in matches or devices)
    raise MicrophoneError(f'{problem} "{name}". Found: {found}. Set --device or audio.device.')


def _matching(name: str, devices: list[Device]) -> list[Device]:
    """The closest kind of match that there is."""
    if exact := [device for device in devices if device.name == name]:
        return exact[:1]
    wanted, cards = name.lower(), sound_cards()
    on_cards = [(device, cards[device.card]) for device in devices if device.card in cards]
    by_name = [device for device in devices if wanted in device.name.lower()]
    by_id = [device for device, card in on_cards if wanted == card.id.lower()]
    by_card = [device for device, card in on_cards if wanted in card.names.lower()]
    unnumbered = CARD_NUMBER.sub("", wanted)
    renumbered = [each for each in devices if CARD_NUMBER.sub("", each.name.lower()) == unnumbered]
    # Two cards of one make differ in their ids: "Device" and "Device_1".
    return by_name if len(by_name) == 1 else by_id or by_name or renumbered or by_card


def _busy_card(name: str, devices: list[Device], *, has_matches: bool) -> Card | None:
    """PortAudio lists only what it can open, so a busy card's name would match its twin."""
    if any(device.name == name for device in devices):
        return None
    wanted, listed = name.lower(), {device.card for device in devices}
    number = int(found[0]) if (found := CARD_NUMBER.search(wanted)) else None
    for each, card in sound_cards().items():
        names = card.names.lower()
        is_its_full_name = each == number and f" - {wanted.partition(': ')[0]}\n" in names
        is_the_only_match = wanted in names and not has_matches
        is_meant = wanted == card.id.lower() or is_its_full_name or is_the_only_match
        if is_meant and each not in listed and not card.only_plays:
            return card
    return None


def capture(
    device: Device, limit_s: float | None = None, block_s: float = BLOCK_S
) -> Generator[Block]:
    """Yield what the device hears, and a `Gap` wherever some of it was lost."""
    sounddevice = portaudio()
    converter = Converter(device.rate_hz, device.channels, device.channel)
    ring = RingBuffer(RING_S * device.rate_hz, device.channels)
    overflowed = threading.Event()

    def on_block(block: Samples, _frames: int, _time: object, status: Any) -> None:
        if status.input_overflow:
            overflowed.set()
        ring.write(block)

    try:
        # Much hardware refuses 16 kHz or mono, so it is opened as it is.
        stream = sounddevice.InputStream(
            samplerate=device.rate_hz,
            blocksize=round(block_s * device.rate_hz),
            latency=DRIVER_BLOCKS * block_s,
            device=device.index,
            channels=device.channels,
            callback=on_block,
        )
        stream.start()
    except sounddevice.PortAudioError as error:
        raise MicrophoneError(
            f'cannot open microphone "{device.name}": {error.args[0]}. '
            "Close any other program that holds it."
        ) from error

    left_s = float("inf") if limit_s is None else limit_s
    try:
        while left_s >= 1 / RATE_HZ:
            lost, block = ring.read(TIMEOUT_S)
            if not len(block):
                raise MicrophoneError(
                    f'microphone "{device.name}" stopped delivering audio. Check its connection.'
                )
            if overflowed.is_set():
                # The driver lost audio somewhere in this block, so none of it can be trusted.
                overflowed.clear()
                lost, block = lost + len(block), block[:0]
            if lost:
                converter = Converter(device.rate_hz, device.channels, device.channel)
                gap = Gap(min(lost / device.rate_hz, left_s))
                left_s -= gap.seconds
                yield gap
            for ready in converter.split(block):
                if duration_s(ready) > left_s:
                    ready = main_samples(ready)[: round(left_s * RATE_HZ)]
                if seconds := duration_s(ready):
                    left_s -= seconds
                    yield ready
    finally:
        # Closing the stream of an unplugged device can hang.
        closing = threading.Thread(target=stream.close, daemon=True)
        closing.start()
        closing.join(TIMEOUT_S)
