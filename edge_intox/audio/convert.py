"""Any rate, sample type and number of channels to 16 kHz, as a stream."""

from collections.abc import Iterator

import numpy as np
import soxr
from numpy.typing import ArrayLike

from edge_intox.audio import RATE_HZ, Channels, Samples, as_floats
from edge_intox.audio.channels import MAX_OTHERS, ChannelSelector
from edge_intox.errors import AudioError

MIN_RATE_HZ, MAX_RATE_HZ = 8000, 384_000


class Converter:
    """Turns blocks of shape (frames, channels) into what `Detector.feed` takes.

    Use either `split` or `convert` on a stream. Both take only `channel` (from 1), if it is given.
    """

    def __init__(self, rate_hz: int, channels: int, channel: int | None = None) -> None:
        if rate_hz not in range(MIN_RATE_HZ, MAX_RATE_HZ + 1):
            raise AudioError(
                f"the sample rate is {rate_hz!r} Hz. Record at {MIN_RATE_HZ} to {MAX_RATE_HZ} Hz."
            )
        if not (isinstance(channels, int | np.integer) and channels >= 1):
            raise AudioError(f"the number of channels is {channels!r}. Give 1 or more.")
        if channel is not None and channel not in range(1, channels + 1):
            raise AudioError(
                f"there is no channel {channel!r}: it has {channels}, counted from 1. "
                "Check --channel or audio.channel."
            )
        self._rate_hz, self._channels = int(rate_hz), channels
        self._only = 1 if channels == 1 else int(channel or 0)
        self._max_others: int | None = None  # set by the first block
        self._has_ended = False
        self._selector: ChannelSelector | None = None
        self._main, self._others = _Resampler(self._rate_hz), dict[int, _Resampler]()
        self._waiting: list[Samples] = []  # less than a stretch
        self._waiting_frames = 0

    def convert(self, block: ArrayLike, *, last: bool = False) -> Samples:
        """Return the mono audio that is ready: that of the channel with the most speech.

        Pass `last` with the final block to get the rest.
        """
        (mono,) = self._converted(block, last, max_others=0)
        assert not isinstance(mono, Channels)
        return mono

    def split(self, block: ArrayLike, *, last: bool = False) -> list[Samples | Channels]:
        """Return the blocks that are ready, with every channel that holds a sound of its own."""
        return list(self._converted(block, last, MAX_OTHERS))

    def _converted(
        self, block: ArrayLike, last: bool, max_others: int
    ) -> Iterator[Samples | Channels]:
        if self._has_ended:
            raise AudioError("this stream has had its last block. Make a new Converter.")
        if self._max_others not in (None, max_others):
            raise AudioError("a stream takes either split or convert. Make a Converter for each.")
        frames = self._validated(block)
        self._max_others, self._has_ended = max_others, last
        if self._only:
            yield self._main(frames[:, self._only - 1], last)
            return
        selector = self._selector or ChannelSelector(self._rate_hz, self._channels, max_others)
        self._selector = selector
        stretches = self._whole_stretches(frames, selector.stretch)
        mono = [frames[:0, 0]]  # consecutive stretches with no other channel make one block
        for stretch, measured in zip(stretches, selector.measure(stretches), strict=True):
            selector.update(stretch, *measured)
            if selector.others:
                if len(mono) > 1:
                    yield self._main(np.concatenate(mono), last=False)
                    del mono[1:]
                yield self._several(stretch, selector, last=False)
            else:
                self._others.clear()
                mono.append(stretch[:, selector.main])
        rest = np.concatenate([frames[:0], *self._waiting]) if last else frames[:0]
        if not selector.others:
            yield self._main(np.concatenate([*mono, rest[:, selector.main]]), last)
        elif last:
            yield self._several(rest, selector, last=True)

    def _several(self, stretch: Samples, selector: ChannelSelector, *, last: bool) -> Channels:
        known = self._others
        self._others = {c: known.get(c) or _Resampler(self._rate_hz) for c in selector.others}
        others = {
            channel: resample(
                np.concatenate(
                    [s[:, channel] for s in ([stretch] if channel in known else selector.recent)]
                ),
                last,
            )
            for channel, resample in self._others.items()
        }
        return Channels(self._main(stretch[:, selector.main].copy(), last), others)

    def _whole_stretches(self, frames: Samples, size: int) -> Samples:
        """Return (stretch, frame, channel), and keep the rest for the next call."""
        if self._waiting_frames + len(frames) < size:
            self._waiting.append(frames.copy())  # the caller may reuse its buffer
            self._waiting_frames += len(frames)
            return frames[:0].reshape(0, size, self._channels)
        audio = np.concatenate([*self._waiting, frames])
        whole = len(audio) // size * size
        self._waiting, self._waiting_frames = [audio[whole:]], len(audio) - whole
        return audio[:whole].reshape(-1, size, self._channels)

    def _validated(self, block: ArrayLike) -> Samples:
        frames = as_floats(block)
        frames = frames[:, None] if frames.ndim == self._channels == 1 else frames
        if frames.shape[1:] != (self._channels,):
            cure = (
                f"For interleaved samples, pass block.reshape(-1, {self._channels})."
                if frames.ndim == 1
                else "For one row a channel, pass block.T. Else check the number of channels."
            )
            raise AudioError(
                f"expected a block of shape (frames, {self._channels}), got {frames.shape}. {cure}"
            )
        return frames


class _Resampler:
    def __init__(self, rate_hz: int) -> None:
        self._stream = soxr.ResampleStream(rate_hz, RATE_HZ, 1) if rate_hz != RATE_HZ else None
        self._origin: np.float32 | None = None

    def __call__(self, mono: Samples, last: bool) -> Samples:
        if self._stream is None:
            return mono
        # The resampler starts from zero, so a DC offset would reach it as a loud click.
        if self._origin is None and len(mono):
            self._origin = mono[0]
        resampled: Samples = self._stream.resample_chunk(mono - (self._origin or 0), last)
        return resampled
