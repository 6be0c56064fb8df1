"""Gathers a stream's speech into windows of 3.5 s."""

import math
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edge_intox.audio import RATE_HZ, Samples
from edge_intox.speech.activity import FRAME, FRAME_S, Step, VoiceActivity

WINDOW_S = 3.5
WINDOW = round(WINDOW_S * RATE_HZ)
WINDOW_FRAMES = math.ceil(WINDOW / FRAME)

# Closures and short pauses carry evidence, so only longer silences end an utterance.
MAX_PAUSE_FRAMES = round(0.6 / FRAME_S)
# Anything shorter is a click or a bump in the road.
MIN_UTTERANCE_FRAMES = round(0.18 / FRAME_S)
# Kept at both ends of an utterance, so that weak sounds survive and joins fall in background.
EDGE_FRAMES = round(0.09 / FRAME_S)


@dataclass(frozen=True)
class Window:
    """3.5 s of speech, complete at `t`. `snr_db` is measured in the speech band."""

    t: float
    samples: Samples
    snr_db: float
    joins: tuple[int, ...] = ()  # the samples at which another utterance begins

    def pcm(self) -> NDArray[np.int16]:
        """Level means nothing to the model, so this uses all 16 bits."""
        centred = self.samples - self.samples.mean()
        return np.asarray(np.rint(centred * (32767 / np.abs(centred).max())), np.int16)


@dataclass(frozen=True)
class Tick:
    """`seconds` more of the stream have passed, and it is now `t`."""

    t: float
    seconds: float
    dead: bool


class _Frame(NamedTuple):
    samples: Samples
    power: float
    floor: float


class Segmenter:
    """Samples in; windows out, and a tick about once a second."""

    def __init__(self, start_s: float = 0.0) -> None:
        self._activity = VoiceActivity()
        self._start_s = start_s
        self._samples_fed = 0
        self._frames_judged = 0
        self._speech: list[_Frame] = []  # the window so far
        self._joins: list[int] = []
        self._onset: list[_Frame] = []  # an utterance that may yet prove to be a click
        self._pause: deque[_Frame] = deque(maxlen=MAX_PAUSE_FRAMES + 1)
        self._voiced = 0  # frames, in the present utterance

    @property
    def t(self) -> float:
        """The time of the last sample fed."""
        return round(self._start_s + self._samples_fed / RATE_HZ, 3)

    def feed(self, samples: Samples) -> Iterator[Window | Tick]:
        self._samples_fed += len(samples)
        return self._gather(self._activity.feed(samples))

    def finish(self) -> Iterator[Window | Tick]:
        """End the stream. Speech that does not fill a window is dropped."""
        return self._gather(self._activity.finish())

    def _gather(self, steps: Iterable[Step]) -> Iterator[Window | Tick]:
        for step in steps:
            for samples, voiced, power in zip(step.frames, step.voiced, step.power, strict=True):
                self._frames_judged += 1
                self._take(_Frame(samples, power, step.floor), voiced)
                if len(self._speech) >= WINDOW_FRAMES:
                    yield self._cut()
            seconds = len(step.frames) * FRAME_S
            yield Tick(self._now(), seconds, dead=step.dead)

    def _take(self, frame: _Frame, voiced: bool) -> None:
        if voiced:
            self._onset += self._pause if self._voiced else list(self._pause)[-EDGE_FRAMES:]
            self._onset.append(frame)
            self._pause.clear()
            self._voiced += 1
            if self._voiced >= MIN_UTTERANCE_FRAMES:
                self._speech += self._onset
                self._onset.clear()
            return
        self._pause.append(frame)
        if self._voiced and len(self._pause) > MAX_PAUSE_FRAMES:
            if self._voiced >= MIN_UTTERANCE_FRAMES:
                self._speech += list(self._pause)[:EDGE_FRAMES]
                self._joins.append(len(self._speech))
            self._onset.clear()
            self._voiced = 0

    def _cut(self) -> Window:
        samples, power, floor = zip(*self._speech[:WINDOW_FRAMES], strict=True)
        del self._speech[:WINDOW_FRAMES]
        joins = tuple(frame * FRAME for frame in self._joins if 0 < frame < WINDOW_FRAMES)
        self._joins = [frame - WINDOW_FRAMES for frame in self._joins if frame > WINDOW_FRAMES]
        snr = max(sum(power) / sum(floor) - 1, 0.01)
        return Window(self._now(), np.concatenate(samples)[:WINDOW], 10 * math.log10(snr), joins)

    def _now(self) -> float:
        return round(self._start_s + self._frames_judged * FRAME_S, 3)


def speech_windows(samples: Samples) -> list[Window]:
    """Return the windows of a whole recording."""
    segmenter = Segmenter()
    heard = [*segmenter.feed(samples), *segmenter.finish()]
    return [window for window in heard if isinstance(window, Window)]
