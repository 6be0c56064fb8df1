"""Which channels of a multichannel input are worth listening to.

Channels are selected, never mixed. A mix cancels two in opposite phase, adds a dead one's hiss,
comb-filters spaced microphones, and lays a passenger's voice over the driver's.
"""

from collections import deque

import numpy as np

from edge_intox.audio import Samples
from edge_intox.audio.copies import CopyRanking
from edge_intox.kernels import Floats

# Channels are compared by their envelopes, in frames of 20 ms and stretches of this many frames.
FRAMES_PER_SECOND, STRETCH_FRAMES = 50, 12
# About 8 kHz: enough samples to tell a frame's power.
SAMPLES_PER_FRAME = 160

# The main channel is the most modulated over about ten seconds. Another takes over at 6 dB, so that
# two good microphones never alternate.
MEMORY, TAKEOVER = 0.975, 4.0

# The others are reviewed about once a second, on the envelopes of the last few seconds.
REVIEW_STRETCHES, ENVELOPE_STRETCHES = 4, 16
# Speech varies its envelope by more than this share of the mean. Hum, hiss and a road do not.
MIN_MODULATION = 0.3
# A channel whose envelope correlates this well with one that is heard holds the same sound.
COPY_CORRELATION = 0.9
# Noise, clipping and lost treble change the envelope, so a channel of clearly lower fidelity is a
# copy from this correlation on.
WORSE_COPY_CORRELATION = 0.7
# An array's processed channel comes later than its raw ones, by up to this many frames.
MAX_LAG_FRAMES = 5
# Copies that correlate this well are alike, and their fidelity is not measured.
EXACT_CORRELATION = 0.9999
# A channel that has held nothing of its own for this many reviews is no longer heard.
HANGOVER_REVIEWS = 30
# Each channel that is heard costs the time of a mono recording, and about 1 MiB.
MAX_OTHERS = 7
# A channel is found to hold speech after it has begun, so it is heard from about 2 s earlier.
PRE_ROLL_STRETCHES = 8


class ChannelSelector:
    """Follows the `main` channel, and up to `max_others` that hold sound of their own."""

    def __init__(self, rate_hz: int, channels: int, max_others: int) -> None:
        self._frame, self._max_others = rate_hz // FRAMES_PER_SECOND, max_others
        self.stretch = STRETCH_FRAMES * self._frame  # in samples
        self.main = 0
        self.others: dict[int, int] = {}  # with the reviews that each has left
        self.recent: deque[Samples] = deque(maxlen=PRE_ROLL_STRETCHES)
        self._activity = np.zeros(channels)
        self._is_worse_copy = np.zeros(channels, bool)
        self._envelopes: deque[Floats] = deque(maxlen=ENVELOPE_STRETCHES)
        self._ranking = CopyRanking(channels, self._frame, MAX_LAG_FRAMES)
        self._stretches = 0

    def measure(self, stretches: Samples) -> list[tuple[Floats, Floats]]:
        """For `update`: each stretch's power as (channel, frame), and its deviation over time."""
        frames = stretches.reshape(-1, STRETCH_FRAMES, self._frame, stretches.shape[2])
        thinned = frames[:, :, :: self._frame // SAMPLES_PER_FRAME].transpose(0, 3, 1, 2)
        # Pre-emphasis removes a DC offset and the car's rumble.
        emphasized = np.subtract(thinned[..., 1:], thinned[..., :-1], order="C")
        power = np.vecdot(emphasized, emphasized)
        return list(zip(power, power.std(axis=2), strict=True))

    def update(self, stretch: Samples, power: Floats, deviation: Floats) -> None:
        self._activity = MEMORY * self._activity + deviation
        best = int(np.where(self._is_worse_copy, 0, self._activity).argmax())
        if self._activity[best] > TAKEOVER * self._activity[self.main] and best not in self.others:
            self.main = best
        self.recent.append(stretch)
        self._envelopes.append(power)
        self._stretches += 1
        if self._stretches % REVIEW_STRETCHES == 0:
            self._review(np.sqrt(np.concatenate(self._envelopes, axis=1)))

    def _review(self, envelopes: Floats) -> None:
        means = envelopes.mean(axis=1)
        envelopes -= means[:, None]
        deviations = np.sqrt(np.vecdot(envelopes, envelopes))
        is_modulated = deviations > MIN_MODULATION * means * envelopes.shape[1] ** 0.5
        envelopes /= np.where(deviations, deviations, 1)[:, None]
        correlations = _best_correlations(envelopes)
        is_copy = (correlations > WORSE_COPY_CORRELATION) & (correlations < EXACT_CORRELATION)
        better = self._ranking.better_copies(is_copy & is_modulated, self.recent)
        is_worse = better != np.arange(len(better))
        if better[self.main] not in self.others:
            self.main = int(better[self.main])
        # A fault may show only in loud words, so the verdict stands until a channel is no copy.
        self._is_worse_copy &= ~is_modulated | (correlations[self.main] > WORSE_COPY_CORRELATION)
        self._is_worse_copy |= is_worse
        self._is_worse_copy[self.main] = False
        is_new = is_modulated & ~is_worse

        def hear(channel: int) -> None:
            """Its copies hold nothing new, unless it is the worse one."""
            if not is_worse[channel]:
                is_new[correlations[channel] > COPY_CORRELATION] = is_new[channel] = False

        hear(self.main)
        for channel in self.others:
            self.others[channel] = HANGOVER_REVIEWS if is_new[channel] else self.others[channel] - 1
            hear(channel)
        self.others = {channel: left for channel, left in self.others.items() if left}
        while is_new.any() and len(self.others) < self._max_others:
            self.others[channel := int((deviations * is_new).argmax())] = HANGOVER_REVIEWS
            hear(channel)


def _best_correlations(envelopes: Floats) -> Floats:
    """Of each channel with each, at any lag up to `MAX_LAG_FRAMES`."""
    best = envelopes @ envelopes.T
    for lag in range(1, MAX_LAG_FRAMES + 1):
        np.maximum(best, envelopes[:, lag:] @ envelopes[:, :-lag].T, out=best)
    return np.asarray(np.maximum(best, best.T))
