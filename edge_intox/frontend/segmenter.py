"""Segmentation: gathers a stream's speech into windows of 3.5 s."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from edge_intox.audio import RATE_HZ, Samples
from edge_intox.frontend.vad import FRAME, FRAME_S, Step, Vad

WINDOW_S = 3.5
WINDOW = round(WINDOW_S * RATE_HZ)
WINDOW_FRAMES = math.ceil(WINDOW / FRAME)

# Closures and short pauses carry evidence, so only longer silences end an utterance.
MAX_PAUSE_FRAMES = round(0.6 / FRAME_S)
# Anything shorter is a click or a bump in the road.
MIN_UTTERANCE_FRAMES = round(0.18 / FRAME_S)
# Kept at both ends of an utterance, so that weak sounds survive and joins fall in background.
EDGE_FRAMES = round(0.09 / FRAME_S)


class Join(NamedTuple):
    """Another utterance begins at `sample`, after a silence of which `cut_s` was cut out."""

    sample: int
    cut_s: float


# None where they are not known: profiles before format 3 did not keep them.
Joins = tuple[Join, ...] | None


@dataclass(frozen=True)
class Window:
    """3.5 s of speech, complete at `t`. `snr_db` is measured in the speech band."""

    t: float
    samples: Samples
    snr_db: float
    joins: Joins = ()
    channel: int | None = None  # None is the main one

    def pcm(self) -> NDArray[np.int16]:
        """Peak-normalized to use all 16 bits: the gain changes no feature."""
        centred = self.samples - self.samples.mean()
        return np.asarray(np.rint(centred * (32767 / np.abs(centred).max())), np.int16)

    @classmethod
    def from_pcm(cls, pcm: NDArray[np.int16], snr_db: float, joins: Joins) -> Self:
        return cls(0.0, np.divide(pcm, 32768, dtype=np.float32), snr_db, joins)


@dataclass(frozen=True)
class Tick:
    """`seconds` more of the stream have passed, and it is now `t`."""

    t: float
    seconds: float
    dead: bool
    is_speech: Sequence[bool] = ()  # of each frame
    gathered_s: float = 0.0  # of speech, towards the next window


_Frame = tuple[Samples, float, float, int]  # its samples, power, noise floor and place in time


class Segmenter:
    """Samples in; windows out, and a tick about once a second."""

    def __init__(self, start_s: float = 0.0) -> None:
        self._vad = Vad()
        self._start_s = start_s
        self._samples_fed = 0
        self._frames_classified = 0
        self._speech: list[_Frame] = []  # the window so far
        self._waiting: list[_Frame] = []  # may yet prove to be a click, or a long silence
        self._speech_frames = 0  # in the present utterance
        self._pause_frames = 0  # since the last frame of speech

    @property
    def t(self) -> float:
        """The time of the last sample fed."""
        return round(self._start_s + self._samples_fed / RATE_HZ, 3)

    def feed(self, samples: Samples) -> Iterator[Window | Tick]:
        self._samples_fed += len(samples)
        return itertools.chain.from_iterable(map(self._gather, self._vad.feed(samples)))

    def finish(self) -> Iterator[Window | Tick]:
        """End the stream. Speech that does not fill a window is dropped."""
        return itertools.chain.from_iterable(map(self._gather, self._vad.finish()))

    def resumed(self, start_s: float) -> Self:
        """Go on after a silence that was not fed. The speech that was gathered is kept."""
        later = type(self)(start_s)
        later._speech = self._speech
        return later

    def _gather(self, step: Step) -> Iterator[Window | Tick]:
        place, end = round(self._start_s / FRAME_S) + self._frames_classified, 0
        for is_speech, run in itertools.groupby(step.is_speech):
            count = len(list(run))
            self._frames_classified, end = self._frames_classified + count, end + count
            # Between utterances, only the frames that may lead into the next are needed.
            start = end - (count if is_speech or self._speech_frames else min(count, EDGE_FRAMES))
            self._waiting += [
                (step.frames[index], step.power[index], step.floor, place + index)
                for index in range(start, end)
            ]
            if is_speech:
                self._after_speech(count)
            else:
                self._after_pause(count)
            while len(self._speech) >= WINDOW_FRAMES:
                yield self._cut()
        seconds, gathered_s = len(step.frames) * FRAME_S, len(self._speech) * FRAME_S
        yield Tick(self._now(), seconds, step.dead, step.is_speech, gathered_s)

    def _after_speech(self, frames: int) -> None:
        self._speech_frames, self._pause_frames = self._speech_frames + frames, 0
        if self._speech_frames >= MIN_UTTERANCE_FRAMES:
            self._speech += self._waiting
            self._waiting.clear()

    def _after_pause(self, frames: int) -> None:
        self._pause_frames += frames
        if self._pause_frames > MAX_PAUSE_FRAMES:
            if self._speech_frames >= MIN_UTTERANCE_FRAMES:
                self._speech += self._waiting[:EDGE_FRAMES]
            self._speech_frames = 0
        if not self._speech_frames:
            del self._waiting[:-EDGE_FRAMES]

    def _cut(self) -> Window:
        samples, power, floor, places = zip(*self._speech[:WINDOW_FRAMES], strict=True)
        del self._speech[:WINDOW_FRAMES]
        joins = tuple(
            Join(frame * FRAME, round(max(place - last - 1, 0) * FRAME_S, 2))
            for frame, (last, place) in enumerate(itertools.pairwise(places), start=1)
            if place != last + 1
        )
        snr = max(sum(power) / sum(floor) - 1, 0.01)
        return Window(self._now(), np.concatenate(samples)[:WINDOW], 10 * math.log10(snr), joins)

    def _now(self) -> float:
        return round(self._start_s + self._frames_classified * FRAME_S, 3)


def speech_windows(samples: Samples) -> list[Window]:
    """Return the windows of a whole recording."""
    segmenter = Segmenter()
    segments = [*segmenter.feed(samples), *segmenter.finish()]
    return [window for window in segments if isinstance(window, Window)]
