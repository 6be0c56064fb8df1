"""Segments an input whose channels come and go, with a VAD and a segmenter for each."""

import dataclasses
import math
from collections.abc import Iterable, Iterator

import numpy as np

from edge_intox.audio import RATE_HZ, Block, Channels, Gap, as_samples
from edge_intox.errors import AudioError
from edge_intox.frontend.segmenter import Segmenter, Tick, Window

Segment = Window | Tick


class StreamSegmenter:
    """Blocks in; every channel's windows out, in the order of time. The main channel ticks."""

    def __init__(self, start_s: float = 0.0) -> None:
        self._main = Segmenter(start_s)
        self._others: dict[int, Segmenter] = {}
        self._heard: set[int] = set()  # the others that were in the last block
        self._latest_t = start_s

    @property
    def t(self) -> float:
        return self._main.t

    def feed(self, block: Block) -> Iterator[Segment]:
        if isinstance(block, Gap):
            return self._gap(_validated(block.seconds))
        if isinstance(block, Channels):
            return self._in_order(self._several(block))
        segments = self._main.feed(as_samples(block))
        if self._others:
            self._heard = set()
            return self._in_order(segments)
        return segments

    def finish(self) -> Iterator[Segment]:
        """Break the stream. Speech that fills no window is dropped, so none is spliced across."""
        others = [
            _windows(channel, each.finish())
            for channel, each in self._others.items()
            if channel in self._heard
        ]
        yield from self._in_order(*others, self._main.finish())
        self.skip(0)

    def skip(self, seconds: float) -> None:
        self._latest_t = self.t + _validated(seconds)
        self._main, self._others, self._heard = Segmenter(self._latest_t), {}, set()

    def _gap(self, seconds: float) -> Iterator[Segment]:
        yield from self.finish()
        self.skip(seconds)
        yield Tick(self.t, seconds, dead=True)

    def _several(self, block: Channels) -> Iterator[Segment]:
        main = list(self._main.feed(as_samples(block.main)))
        before, self._heard = self._heard, set(block.others)
        for channel, samples in block.others.items():
            if channel not in before:
                # Short utterances add up on this channel too, though it is dropped between them.
                earlier = self._others.get(channel) or Segmenter()
                self._others[channel] = earlier.resumed(self.t - len(samples) / RATE_HZ)
            yield from _windows(channel, self._others[channel].feed(as_samples(samples)))
        # Another channel has sound, so the input is alive.
        yield from (dataclasses.replace(s, dead=False) if isinstance(s, Tick) else s for s in main)

    def _in_order(self, *sources: Iterable[Segment]) -> Iterator[Segment]:
        """Each channel lags by up to a second. No segment may be dated before the last."""
        for segment in (each for source in sources for each in source):
            if isinstance(segment, Window) and segment.t < self._latest_t:
                segment = dataclasses.replace(segment, t=self._latest_t)
            self._latest_t = max(self._latest_t, segment.t)
            yield segment


def _windows(channel: int, segments: Iterable[Segment]) -> Iterator[Window]:
    return (dataclasses.replace(s, channel=channel) for s in segments if isinstance(s, Window))


def _validated(seconds: float) -> float:
    if not (isinstance(seconds, int | float | np.number) and 0 <= seconds < math.inf):
        raise AudioError(f"{seconds!r} is no length of time. Give seconds, from 0 up.")
    return float(seconds)
