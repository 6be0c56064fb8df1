"""Plays sound in the cabin. On Linux that is through aplay, since PortAudio is the microphone's,
and is restarted to look for one."""

import math
import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edge_intox.audio.microphone import BLOCK_S
from edge_intox.audio.portaudio import portaudio
from edge_intox.errors import OutputError

TONE_RATE_HZ, TONE_LEVEL = 48_000, 0.5
TIMEOUT_S = 10  # beyond the sound's own length
# The cabin's echo, and the audio that is still on its way from the microphone.
TAIL_S = BLOCK_S + 0.5

# The chime and a prompt may share a device that plays one sound at a time.
_playing = threading.Lock()


class Sound(NamedTuple):
    pcm: NDArray[np.int16]  # mono
    rate_hz: int


def tones(pitches_hz: Sequence[float], each_s: float) -> Sound:
    t = np.arange(round(each_s * TONE_RATE_HZ)) / TONE_RATE_HZ
    envelope = TONE_LEVEL * np.minimum(t / 0.01, 1) * (1 - t / each_s) ** 2
    waves = np.sin(2 * np.pi * np.outer(pitches_hz, t)) * envelope
    return Sound((waves.ravel() * 32767).astype(np.int16), TONE_RATE_HZ)


class Loudspeaker:
    def __init__(self, device: str, setting: str) -> None:
        """`setting` is the key that names the device."""
        self._device, self._setting = device, setting
        self._quiet_at = 0.0

    def play(self, sound: Sound) -> None:
        with _playing:
            self._quiet_at = math.inf
            try:
                if sys.platform == "linux":
                    self._through_alsa(sound)
                else:
                    portaudio().play(*sound, blocking=True)
            finally:
                self._quiet_at = time.monotonic() + TAIL_S

    def probe(self) -> str:
        self.play(tones([0], 0.05))
        return f'speaker "{self._device}" takes sound'

    def is_sounding(self) -> bool:
        return time.monotonic() < self._quiet_at

    def _through_alsa(self, sound: Sound) -> None:
        """Hardware may take only stereo, or need ALSA's `plug` to convert the samples."""
        name, reasons = self._device, []
        # At a rate that it lacks, it would play at another, and aplay would only warn.
        direct = [(name, 1), (name, 2)] if sound.rate_hz == TONE_RATE_HZ else []
        for device, channels in *direct, (f'plug:{{SLAVE="{name}"}}', 1):
            try:
                if not (reason := _aplay(device, channels, sound)):
                    return
            except subprocess.TimeoutExpired as error:
                raise self._cannot_play(f"aplay hung for {TIMEOUT_S} s") from error
            reasons.append(reason)
        raise self._cannot_play("; ".join(dict.fromkeys(reasons)))

    def _cannot_play(self, reason: str) -> OutputError:
        return OutputError(
            f'cannot play on "{self._device}" ({reason}). Set {self._setting} to one of `aplay -L`.'
        )


def _aplay(device: str, channels: int, sound: Sound) -> str | None:
    """Return why it failed, in aplay's words."""
    command = ["aplay", "--quiet", "--file-type=raw", "--format=S16_LE", f"--channels={channels}"]
    command += [f"--rate={sound.rate_hz}", f"--device={device}"]
    pcm = sound.pcm.astype("<i2", copy=False).repeat(channels).tobytes()
    timeout_s = TIMEOUT_S + len(sound.pcm) / sound.rate_hz
    try:
        result = subprocess.run(command, input=pcm, capture_output=True, timeout=timeout_s)
    except FileNotFoundError as error:
        raise OutputError("aplay is missing. Install it: apt install alsa-utils.") from error
    if result.returncode == 0:
        return None
    lines = result.stderr.decode(errors="replace").splitlines()
    own = [line for line in lines if line.startswith("aplay:")]  # the others are ALSA's details
    return (own or lines or [f"aplay ended with status {result.returncode}"])[-1].strip()
