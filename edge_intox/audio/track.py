"""Decodes one audio stream of a recording, and finds what is missing from it."""

from typing import Any, NamedTuple

import av
import numpy as np

from edge_intox.audio import Gap, Samples
from edge_intox.errors import AudioError

MAX_CHANNELS = 64

# Timestamps jitter by a few frames. A longer jump is lost audio.
MIN_GAP_S = 0.1
# A longer jump still is a clock that was set, which does not tell how much was lost.
MAX_GAP_S = 3600

# Where two MP3 files were joined, their tags reach the decoder. No sound is lost with them.
TAGS = (b"ID3", b"TAG", b"APETAGEX")
# These store no timestamps: FFmpeg counts frames, and takes any run of damage for a few of them.
UNSTAMPED_FORMATS = {"mp3", "ac3", "eac3"}
# Their decoder skips zeros before a frame, and reports no error.
MPEG_CODECS = {"mp1", "mp2", "mp3"}


class Pcm(NamedTuple):
    rate_hz: int
    samples: Samples  # (frame, channel)


def check_channels(count: int) -> None:
    if count > MAX_CHANNELS:
        raise AudioError(
            f"it has {count} channels, and the limit is {MAX_CHANNELS}. Export those with speech."
        )


def gap_of(seconds: float) -> Gap:
    return Gap(seconds if seconds <= MAX_GAP_S else 0.0)


class Track:
    """Collects the decoder's frames, which are too short to convert one by one, into blocks."""

    def __init__(self, stream: av.AudioStream, block_samples: int) -> None:
        """`block_samples` counts those of all channels."""
        self.stream, self._codec, self._block_samples = stream, stream.codec_context, block_samples
        if self._codec.name == "flac":  # it would decode a damaged frame as noise
            self._codec.options = {"err_detect": "crccheck+explode"}
        self._is_stamped = stream.container.format.name not in UNSTAMPED_FORMATS
        self._skips_zeros = self._codec.codec.canonical_name in MPEG_CODECS
        self.ready: list[Pcm | Gap] = []
        self.heard_s = self.lost_s = 0.0
        self.failed_bytes = 0  # since the last packet that was decoded
        self.decoded_bytes = 0
        self._swallowed_bytes = 0  # since the last frame: a decoder may stop without an error
        self._fifo, self._block_frames = av.AudioFifo(), 0
        self._kind: tuple[int, av.AudioLayout, str] | None = None
        self._due_s: float | None = None  # the next frame's timestamp, if nothing is lost

    @property
    def end_s(self) -> float:
        return self.heard_s + self.lost_s

    @property
    def unheard_bytes(self) -> int:
        """Of the packets since the last frame."""
        return self.failed_bytes + self._swallowed_bytes

    def decode(self, packet: av.Packet[Any] | None) -> bool:
        """Return whether it could be decoded. None drains the decoder."""
        try:
            frames = self._codec.decode(packet)
        except av.FFmpegError:
            if packet is not None and not bytes(packet).startswith(TAGS):
                self.failed_bytes += packet.size
            return False
        size = packet.size if packet is not None else 0
        if self._skips_zeros and packet is not None:
            zeros = size - len(bytes(packet).lstrip(b"\0"))
            if self.seconds_in(zeros) > MIN_GAP_S:
                self.failed_bytes, size = self.failed_bytes + zeros, size - zeros
        for frame in frames:
            time_s, rate_hz, samples = frame.time, frame.sample_rate, frame.samples
            jump_s = 0.0 if time_s is None or self._due_s is None else time_s - self._due_s
            if jump_s > MIN_GAP_S or self.failed_bytes:
                self._lose(jump_s)
            if (kind := (rate_hz, frame.layout, frame.format.name)) != self._kind:
                self.flush()
                check_channels(channels := frame.layout.nb_channels)
                self._kind, self._fifo = kind, av.AudioFifo()
                self._block_frames = self._block_samples // channels
            frame.pts = None  # or the FIFO would insist that they follow on exactly
            self._fifo.write(frame)
            self.heard_s += (seconds := samples / rate_hz)
            if (began_s := self._due_s if time_s is None else time_s) is not None:
                self._due_s = began_s + seconds
            if self._fifo.samples >= self._block_frames:
                self.flush()
        if frames:
            self.decoded_bytes += self._swallowed_bytes + size
            self._swallowed_bytes = 0
        elif packet is not None and not packet.is_discard:
            self._swallowed_bytes += size
        return True

    def flush(self) -> None:
        if frame := self._fifo.read():
            self.ready.append(Pcm(frame.sample_rate, _as_floats(frame)))

    def seconds_in(self, size: int) -> float:
        """How long so many bytes would play, at the mean bit rate so far."""
        return size * self.heard_s / (self.decoded_bytes or 1)

    def _lose(self, jump_s: float) -> None:
        is_timed = self._is_stamped and jump_s > MIN_GAP_S
        seconds = jump_s if is_timed else self.seconds_in(self.failed_bytes)
        self.flush()
        self.ready.append(gap_of(seconds))
        self.lost_s += seconds
        self.failed_bytes = 0


def _as_floats(frame: av.AudioFrame) -> Samples:
    if frame.format.name.startswith("s64"):  # PyAV has no array for it
        (frame,) = av.AudioResampler("flt").resample(frame)
    stored = frame.to_ndarray()
    stored = stored.T if frame.format.is_planar else stored.reshape(frame.samples, -1)
    if stored.dtype.kind == "f":
        with np.errstate(over="ignore"):
            return stored.astype(np.float32, copy=False)
    samples = np.multiply(stored, 2.0 ** (1 - 8 * stored.itemsize), dtype=np.float32)
    return samples - np.float32(1) if stored.dtype.kind == "u" else samples
