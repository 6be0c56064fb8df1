"""Any rate and any number of channels to 16 kHz mono, as a stream."""

import numpy as np
import soxr

from edge_intox.audio import RATE_HZ, Samples
from edge_intox.errors import AudioError

MIN_RATE_HZ, MAX_RATE_HZ = 8000, 384_000

# Channels are compared over stretches of this many 20 ms frames, whatever the caller's blocks.
STRETCH_FRAMES = 12
SAMPLES_PER_FRAME = 160  # are enough to tell its power
# A channel's past counts for about ten seconds.
MEMORY = 0.975
# Another channel takes over at 6 dB, so that two good microphones never alternate.
TAKEOVER = 4.0


class Converter:
    """Turns blocks of shape (frames, channels) into what `Detector.feed` takes.

    It follows the channel with the most speech instead of mixing them. A mix cancels two
    channels in opposite phase, adds a dead channel's hiss, and comb-filters spaced microphones.
    """

    def __init__(self, rate_hz: int, channels: int) -> None:
        if not MIN_RATE_HZ <= rate_hz <= MAX_RATE_HZ:
            raise AudioError(
                f"the sample rate is {rate_hz} Hz. Record at {MIN_RATE_HZ} to {MAX_RATE_HZ} Hz."
            )
        self._frame = rate_hz // 50
        self._resampler = soxr.ResampleStream(rate_hz, RATE_HZ, 1) if rate_hz != RATE_HZ else None
        self._waiting = np.empty((0, channels), np.float32)
        self._activity = np.zeros(channels)
        self._channel = 0
        self._origin: np.float32 | None = None

    def convert(self, block: Samples, *, last: bool = False) -> Samples:
        """Return the audio that is ready. Pass `last` with the final block to get the rest."""
        if not np.isfinite(block).all():
            raise AudioError("some samples are NaN or infinite. Export the audio again.")
        mono = block[:, 0] if len(self._activity) == 1 else self._follow(block, last)
        if self._resampler is None:
            return mono
        # The resampler starts from zero, so a DC offset would reach it as a loud click.
        if self._origin is None and len(mono):
            self._origin = mono[0]
        resampled: Samples = self._resampler.resample_chunk(mono - (self._origin or 0), last)
        return resampled

    def _follow(self, block: Samples, last: bool) -> Samples:
        audio = np.concatenate([self._waiting, block], dtype=np.float32)
        size, channels = STRETCH_FRAMES * self._frame, audio.shape[1]
        stretches = audio[: len(audio) // size * size].reshape(-1, size, channels)
        self._waiting = audio[len(stretches) * size :].copy()
        chosen = [audio[:0, 0]]
        for stretch, swing in zip(stretches, self._swings(stretches), strict=True):
            self._activity = MEMORY * self._activity + swing
            if self._activity.max() > TAKEOVER * self._activity[self._channel]:
                self._channel = int(self._activity.argmax())
            chosen.append(stretch[:, self._channel])
        if last:
            chosen.append(self._waiting[:, self._channel])
        return np.concatenate(chosen)

    def _swings(self, stretches: Samples) -> Samples:
        """Speech makes the power swing from frame to frame. Hum, hiss and DC do not."""
        frames = stretches.reshape(-1, STRETCH_FRAMES, self._frame, stretches.shape[2])
        glimpses = frames[:, :, :: self._frame // SAMPLES_PER_FRAME].transpose(0, 3, 1, 2).copy()
        return np.asarray(glimpses.var(axis=3).std(axis=2))
