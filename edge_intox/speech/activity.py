"""Voice activity: webrtcvad, on audio prepared so that it works in a car.

Alone, webrtcvad calls road noise speech and misses a quiet talker. Here it hears only the speech
band, at a level set by the audio itself, and only while the sound rises and falls as speech does.
A frame must also stand clear of the noise floor. Nothing depends on gain or DC offset.
"""

from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

# webrtcvad's own extension. Its Python wrapper adds a third to each call, and 20 ms to the start.
import _webrtcvad
import numpy as np
from numpy.typing import NDArray

from edge_intox.audio import RATE_HZ, Samples
from edge_intox.speech.band import BAND_RATE_HZ, MARGIN, speech_band

FRAME = 480  # 30 ms, the longest that webrtcvad takes
FRAME_S = FRAME / RATE_HZ
BAND_FRAME = round(FRAME_S * BAND_RATE_HZ)
FRAME_BYTES = np.dtype((np.void, 2 * BAND_FRAME))
VAD_MODE = 2

# Audio is worked in fixed steps of 0.96 s. That makes every result independent of how the caller
# cuts its blocks, and makes small blocks cheap.
STEP = 32 * FRAME
SPAN = STEP + 2 * MARGIN

# The floor is the quietest moment, and the peak the loudest, of this many steps.
MEMORY_STEPS = 6
ABOVE_FLOOR = 10 ** (6 / 10)
# Syllables swing by more than this within a step. A road swells as much, but takes longer.
LEAST_SWING = 10 ** (8 / 10)
# A vowel can be held, so one swing counts for this many steps.
SWING_STEPS = 3
# In a very clean recording, breath and room tone stand above the floor too.
LOWEST_FLOOR = 10 ** (-42 / 10)
# webrtcvad gets the peak or the floor at these powers, whichever needs the smaller gain.
PEAK_POWER = 10 ** (-14 / 10)
FLOOR_POWER = 10 ** (-46 / 10)
# Below the noise of 16-bit audio: a muted or broken input, not a quiet car.
DEAD_POWER = 10 ** (-105 / 10)


class Step(NamedTuple):
    """Up to 0.96 s of audio, with a verdict on each of its frames."""

    frames: Samples
    voiced: list[bool]
    power: list[float]
    floor: float
    dead: bool


class WebRtcVad:
    def __init__(self, mode: int) -> None:
        self._vad = _webrtcvad.create()
        _webrtcvad.init(self._vad)
        _webrtcvad.set_mode(self._vad, mode)

    def verdicts(self, pcm: NDArray[np.int16]) -> list[bool]:
        """Judge each whole 30 ms frame of 8 kHz audio."""
        frames = np.frombuffer(pcm, FRAME_BYTES, pcm.size // BAND_FRAME).tolist()
        process, vad = _webrtcvad.process, self._vad
        return [process(vad, BAND_RATE_HZ, frame, BAND_FRAME) for frame in frames]


class VoiceActivity:
    """Follows one unbroken stream."""

    def __init__(self) -> None:
        self._vad = WebRtcVad(VAD_MODE)
        self._span = np.empty(SPAN, np.float32)
        self._filled = 0
        self._last_powers: list[float] = []
        self._lows: deque[float] = deque(maxlen=MEMORY_STEPS)
        self._peaks: deque[float] = deque(maxlen=MEMORY_STEPS)
        self._swung: deque[bool] = deque(maxlen=SWING_STEPS)

    def feed(self, samples: Samples) -> Iterator[Step]:
        if not self._filled and len(samples):
            self._span[:MARGIN] = samples[0]
            self._filled = MARGIN
        while (filled := self._filled + len(samples)) >= SPAN:
            span, self._span, room = self._span, np.empty(SPAN, np.float32), SPAN - self._filled
            span[self._filled :], samples = samples[:room], samples[room:]
            self._span[: 2 * MARGIN], self._filled = span[STEP:], 2 * MARGIN
            yield self._judge(span)
        self._span[self._filled : filled], self._filled = samples, filled

    def finish(self) -> Iterator[Step]:
        """Judge the whole frames that are left at the end of the stream."""
        frames = min(self._filled - MARGIN, STEP) // FRAME
        if frames > 0:
            self._span[self._filled :] = self._span[self._filled - 1]
            yield self._judge(self._span[: frames * FRAME + 2 * MARGIN])

    def _judge(self, span: Samples) -> Step:
        frames = span[MARGIN:-MARGIN].reshape(-1, FRAME)
        band = speech_band(span).reshape(-1, BAND_FRAME)
        power = [energy / BAND_FRAME for energy in np.vecdot(band, band).tolist()]
        voiced, loudest = [False] * len(power), max(power)
        if loudest < DEAD_POWER:
            return Step(frames, voiced, power, DEAD_POWER, dead=True)

        # With the end of the last step, since a sound can begin just as this one does.
        recent, self._last_powers = self._last_powers + power, power[-3:]
        threes = [a + b + c for a, b, c in zip(recent, recent[1:], recent[2:], strict=False)]
        self._lows.append(min(threes, default=3 * min(power)) / 3)
        self._peaks.append(loudest)
        self._swung.append(loudest > self._lows[-1] * LEAST_SWING)
        peak = max(self._peaks)
        floor = max(min(self._lows), peak * LOWEST_FLOOR)
        if any(self._swung) and loudest > (least := floor * ABOVE_FLOOR):
            band *= 32768 * min(PEAK_POWER / peak, FLOOR_POWER / floor) ** 0.5
            verdicts = self._vad.verdicts(band.clip(-32768, 32767, band).astype(np.int16))
            voiced = [said and each > least for said, each in zip(verdicts, power, strict=True)]
        return Step(frames, voiced, power, floor, dead=False)
