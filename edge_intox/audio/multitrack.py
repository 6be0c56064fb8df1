"""Lays a recording's audio streams side by side, as channels: the driver may be on any of them."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import soxr

from edge_intox.audio import RATE_HZ, Gap, Samples
from edge_intox.audio.convert import Converter
from edge_intox.audio.track import MIN_GAP_S, Pcm, Track, gap_of

# A stream that is this far behind another has ended or not begun, and counts as silent.
MAX_LAG = 20 * RATE_HZ
# One that begins this late follows the others, as when two cameras' TS files were joined.
MAX_FIRST_LAG = 3 * RATE_HZ


def side_by_side(
    blocks: Iterable[tuple[Track, Pcm | Gap]], tracks: Sequence[Track]
) -> Iterator[Pcm | Gap]:
    queues = {track: _Queue(track.stream.codec_context.channels or 1) for track in tracks}
    begun: set[Track] = set()
    reported_s = 0.0

    def take(frames: int) -> Iterator[Pcm]:
        if frames > 0:
            yield Pcm(RATE_HZ, np.hstack([queue.take(frames) for queue in queues.values()]))

    def lengths() -> list[int]:
        return [len(queue.samples) for queue in queues.values()]

    for track, block in blocks:
        if isinstance(block, Pcm):
            if track not in begun and max(lengths()) > MAX_FIRST_LAG:
                yield from take(max(lengths()))
            begun.add(track)
            queues[track].add(block)
            yield from take(max(min(lengths()), max(lengths()) - MAX_LAG))
            continue
        # A stretch that all streams lack is reported once.
        if (new_s := track.lost_s - reported_s) > (block.seconds / 2 or MIN_GAP_S):
            yield from take(max(lengths()))
            yield gap_of(new_s)
            reported_s += new_s
    for queue in queues.values():
        queue.drain()
    yield from take(max(lengths()))


class _Queue:
    """One stream at 16 kHz, with the channels that it began with."""

    def __init__(self, channels: int) -> None:
        self.samples = np.empty((0, channels), np.float32)
        self._rate_hz = RATE_HZ
        self._resampler = soxr.ResampleStream(RATE_HZ, RATE_HZ, channels)

    def add(self, block: Pcm) -> None:
        channels = self.samples.shape[1]
        if block.rate_hz != self._rate_hz:
            Converter(block.rate_hz, channels)  # refuses a rate that is out of range
            self.drain()
            self._rate_hz = block.rate_hz
            self._resampler = soxr.ResampleStream(block.rate_hz, RATE_HZ, channels)
        samples = block.samples.take(range(channels), axis=1, mode="wrap")
        self.samples = np.concatenate([self.samples, self._resampler.resample_chunk(samples)])

    def drain(self) -> None:
        rest = self._resampler.resample_chunk(self.samples[:0], last=True)
        self.samples = np.concatenate([self.samples, rest])

    def take(self, frames: int) -> Samples:
        taken, self.samples = self.samples[:frames], self.samples[frames:]
        return np.pad(taken, ((0, frames - len(taken)), (0, 0)))
