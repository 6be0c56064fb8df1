"""Voice activity detection (VAD): webrtcvad, on audio prepared so that it works in a car.

Alone, webrtcvad calls road noise speech and misses a quiet talker. Here it gets only the speech
band, after automatic gain control, and only while the level is modulated as by syllables.
A frame must also stand clear of the noise floor. Nothing depends on gain or DC offset.
"""

from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from edge_intox import kernels
from edge_intox.audio import RATE_HZ, Samples
from edge_intox.frontend.bandpass import BAND_RATE_HZ, MARGIN, speech_band

FRAME = 480  # 30 ms, the longest that webrtcvad takes
FRAME_S = FRAME / RATE_HZ
BAND_FRAME = round(FRAME_S * BAND_RATE_HZ)
VAD_MODE = 2

# Audio is worked in fixed steps of 0.96 s. That makes every result independent of how the caller
# cuts its blocks, and makes small blocks cheap.
STEP = 32 * FRAME
SPAN = STEP + 2 * MARGIN

# Minimum statistics: the noise floor is the quietest 90 ms of this many steps. The peak is their
# loudest frame.
MEMORY_STEPS = 6
ABOVE_FLOOR = 10 ** (6 / 10)
# Syllables modulate the level by more than this within a step. Road noise changes more slowly.
MIN_MODULATION = 10 ** (8 / 10)
# A vowel can be held, so webrtcvad runs for this many steps after any modulation.
HANGOVER_STEPS = 3
# The floor is at least this share of the peak, or in a very clean recording breath and room tone
# would stand above it.
LOWEST_FLOOR = 10 ** (-42 / 10)
# The gain control brings the peak or the floor to these powers, whichever takes the smaller gain.
PEAK_POWER = 10 ** (-14 / 10)
FLOOR_POWER = 10 ** (-46 / 10)
# Below the noise of 16-bit audio: a muted or broken input, not a quiet car.
DEAD_POWER = 10 ** (-105 / 10)


class Step(NamedTuple):
    """Up to 0.96 s of audio, and the VAD's decision on each of its frames."""

    frames: Samples
    is_speech: list[bool]
    power: list[float]
    floor: float
    dead: bool


class Vad:
    """Follows one unbroken stream."""

    def __init__(self) -> None:
        self._vad = kernels.WebRtcVad(VAD_MODE, BAND_RATE_HZ, BAND_FRAME)
        self._span = np.empty(SPAN, np.float32)
        self._filled = 0
        self._last_powers: list[float] = []
        self._lows: deque[float] = deque(maxlen=MEMORY_STEPS)
        self._peaks: deque[float] = deque(maxlen=MEMORY_STEPS)
        self._modulated: deque[bool] = deque(maxlen=HANGOVER_STEPS)

    def feed(self, samples: Samples) -> Iterator[Step]:
        if not self._filled and len(samples):
            self._span[:MARGIN] = samples[0]
            self._filled = MARGIN
        while (filled := self._filled + len(samples)) >= SPAN:
            span, self._span, room = self._span, np.empty(SPAN, np.float32), SPAN - self._filled
            span[self._filled :], samples = samples[:room], samples[room:]
            self._span[: 2 * MARGIN], self._filled = span[STEP:], 2 * MARGIN
            yield self._classify(span)
        self._span[self._filled : filled], self._filled = samples, filled

    def finish(self) -> Iterator[Step]:
        """Classify the whole frames that are left at the end of the stream."""
        frames = min(self._filled - MARGIN, STEP) // FRAME
        if frames > 0:
            self._span[self._filled :] = self._span[self._filled - 1]
            yield self._classify(self._span[: frames * FRAME + 2 * MARGIN])

    def _classify(self, span: Samples) -> Step:
        frames = span[MARGIN:-MARGIN].reshape(-1, FRAME)
        band = speech_band(span).reshape(-1, BAND_FRAME)
        power = [energy / BAND_FRAME for energy in np.vecdot(band, band).tolist()]
        is_speech, loudest = [False] * len(power), max(power)
        if loudest < DEAD_POWER:
            return Step(frames, is_speech, power, DEAD_POWER, dead=True)

        # Include the end of the last step, or an onset at the boundary would show no modulation.
        recent, self._last_powers = self._last_powers + power, power[-3:]
        sums_90_ms = [a + b + c for a, b, c in zip(recent, recent[1:], recent[2:], strict=False)]
        self._lows.append(min(sums_90_ms, default=3 * min(power)) / 3)
        self._peaks.append(loudest)
        self._modulated.append(loudest > self._lows[-1] * MIN_MODULATION)
        peak = max(self._peaks)
        floor = max(min(self._lows), peak * LOWEST_FLOOR)
        if any(self._modulated) and loudest > (least := floor * ABOVE_FLOOR):
            band *= 32768 * min(PEAK_POWER / peak, FLOOR_POWER / floor) ** 0.5
            decisions = self._vad(band.clip(-32768, 32767, band).astype(np.int16))
            is_speech = [said and each > least for said, each in zip(decisions, power, strict=True)]
        return Step(frames, is_speech, power, floor, dead=False)
