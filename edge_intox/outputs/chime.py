"""Three tones when an alarm begins."""

import math
import subprocess
import time

import numpy as np
from numpy.typing import NDArray

from edge_intox.audio.microphone import BLOCK_S
from edge_intox.config import ChimeConfig
from edge_intox.errors import OutputError
from edge_intox.outputs.envelope import Envelope
from edge_intox.outputs.output import Output

RATE_HZ = 48_000
TONES_HZ, TONE_S, LEVEL = (1319, 1047, 1319), 0.4, 0.5
TIMEOUT_S = 10
# The cabin's echo, and the audio that is still on its way from the microphone.
TAIL_S = BLOCK_S + 0.5


class Chime(Output):
    """Plays through aplay. PortAudio is the microphone's, and is restarted to look for one."""

    retry_s = 15.0

    def __init__(self, config: ChimeConfig) -> None:
        self._device = config.device
        self._quiet_at = 0.0

    def send(self, message: Envelope) -> None:
        if message.is_alarm:
            t = np.arange(round(TONE_S * RATE_HZ)) / RATE_HZ
            envelope = LEVEL * np.minimum(t / 0.01, 1) * (1 - t / TONE_S) ** 2
            tones = np.sin(2 * np.pi * np.outer(TONES_HZ, t)) * envelope
            self._quiet_at = math.inf
            try:
                self._play(tones.ravel())
            finally:
                self._quiet_at = time.monotonic() + TAIL_S

    def probe(self) -> str:
        self._play(np.zeros(RATE_HZ // 20))
        return f'speaker "{self._device}" takes sound'

    def is_sounding(self) -> bool:
        return time.monotonic() < self._quiet_at

    def _play(self, mono: NDArray[np.float64]) -> None:
        """Hardware may take only stereo, or need ALSA's `plug` to convert the samples."""
        name, reasons = self._device, []
        for device, channels in (name, 1), (name, 2), (f'plug:{{SLAVE="{name}"}}', 1):
            pcm = (mono * 32767).astype("<i2").repeat(channels).tobytes()
            if not (reason := _aplay(device, channels, pcm)):
                return
            reasons.append(reason)
        raise _cannot_play(name, "; ".join(dict.fromkeys(reasons)))


def _aplay(device: str, channels: int, pcm: bytes) -> str | None:
    """Return why it failed, in aplay's words."""
    command = ["aplay", "--quiet", "--file-type=raw", "--format=S16_LE", f"--channels={channels}"]
    command += [f"--rate={RATE_HZ}", f"--device={device}"]
    try:
        result = subprocess.run(command, input=pcm, capture_output=True, timeout=TIMEOUT_S)
    except FileNotFoundError as error:
        raise OutputError("aplay is missing. Install it: apt install alsa-utils.") from error
    except subprocess.TimeoutExpired as error:
        raise _cannot_play(device, f"aplay hung for {TIMEOUT_S} s") from error
    if result.returncode == 0:
        return None
    lines = result.stderr.decode(errors="replace").splitlines()
    own = [line for line in lines if line.startswith("aplay:")]  # the others are ALSA's details
    return (own or lines or [f"aplay ended with status {result.returncode}"])[-1].strip()


def _cannot_play(device: str, reason: str) -> OutputError:
    return OutputError(
        f'cannot play on "{device}" ({reason}). Set outputs.chime.device to one of `aplay -L`.'
    )
