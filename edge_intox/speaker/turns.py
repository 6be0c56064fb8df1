"""Finds the windows in which somebody else takes a turn.

In a conversation the next speaker often begins without a pause. The window then matches the driver
as a whole, and its cues are partly the passenger's. A third of a window is too short to verify
against a profile, but many of them fall into two clusters, one for each voice.
"""

from collections import defaultdict, deque

import numpy as np

from edge_intox.kernels import Floats
from edge_intox.model.calibration import Verification
from edge_intox.model.extractor import WindowFeatures
from edge_intox.profile.clusters import (
    MIN_THIRDS,
    TWO_IN_TURNS,
    TWO_SPEAKERS,
    distinct,
    two_speakers,
)

RECENT_WINDOWS = 20
# Once this share of them hold both voices, it is a conversation. A window must then have two thirds
# or more, each so far along the way from the other's cluster to the driver's.
CONVERSATION_SHARE, MIN_LIKENESS = 0.2, 0.75


class Turns:
    def __init__(self, verification: Verification) -> None:
        self._verification = verification
        self._by_channel = defaultdict[int | None, deque[list[Floats]]](
            lambda: deque(maxlen=RECENT_WINDOWS)
        )

    def add(self, window: WindowFeatures) -> None:
        self._by_channel[window.channel].append(window.thirds)

    def is_shared(self, window: WindowFeatures, enrolled: Floats) -> bool:
        """Whether the window that was added last may hold two voices.

        `enrolled` is the compensated embedding of the profile that it matched.
        """
        recent, verification = self._by_channel[window.channel], self._verification
        if not len(rows := distinct(recent)[0]):
            return False
        scores = rows @ enrolled
        deviations = TWO_IN_TURNS if len(rows) >= MIN_THIRDS else TWO_SPEAKERS
        in_smaller = two_speakers(rows, scores < scores.mean(), verification, deviations)
        if not in_smaller.any():
            return False
        parts = sorted((in_smaller, ~in_smaller), key=lambda part: scores[part].mean())
        other, own = (rows[part].mean(axis=0) for part in parts)
        axis = (own - other) / np.vecdot(own - other, own - other)
        likenesses = [[float((third - other) @ axis) for third in each] for each in recent]
        holds_both = [len({third > 0.5 for third in each}) > 1 for each in likenesses]
        if sum(holds_both) < CONVERSATION_SHARE * len(recent):
            return holds_both[-1]
        return len(likenesses[-1]) < 2 or min(likenesses[-1]) < MIN_LIKENESS
