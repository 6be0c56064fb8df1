"""Three tones when an alarm begins."""

import math
import subprocess
import time

import numpy as np

from edge_intox.audio.microphone import BLOCK_S
from edge_intox.config import ChimeConfig
from edge_intox.errors import OutputError
from edge_intox.events import State, StateChanged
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
        if isinstance(message.event, StateChanged) and message.event.state is State.ALARM:
            t = np.arange(round(TONE_S * RATE_HZ)) / RATE_HZ
            envelope = LEVEL * np.minimum(t / 0.01, 1) * (1 - t / TONE_S) ** 2
            tones = np.sin(2 * np.pi * np.outer(TONES_HZ, t)) * envelope
            self._quiet_at = math.inf
            try:
                self._play((tones * 32767).astype("<i2").tobytes())
            finally:
                self._quiet_at = time.monotonic() + TAIL_S

    def probe(self) -> str:
        self._play(bytes(RATE_HZ // 10))
        return f'speaker "{self._device}" takes sound'

    def is_sounding(self) -> bool:
        return time.monotonic() < self._quiet_at

    def _play(self, pcm: bytes) -> None:
        command = ["aplay", "--quiet", "--file-type=raw", "--format=S16_LE", f"--rate={RATE_HZ}"]
        command += [f"--device={self._device}"]
        try:
            subprocess.run(command, input=pcm, capture_output=True, timeout=TIMEOUT_S, check=True)
        except FileNotFoundError as error:
            raise OutputError("aplay is missing. Install it: apt install alsa-utils.") from error
        except subprocess.SubprocessError as error:
            raise OutputError(
                f'cannot play on "{self._device}". Set outputs.chime.device to one of `aplay -L`.'
            ) from error
