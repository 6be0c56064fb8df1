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
from edge_intox.profile.clusters import TWO_SPEAKERS, two_speakers
from edge_intox.profile.similarity import compensated

RECENT_WINDOWS = 20


class Turns:
    def __init__(self, verification: Verification) -> None:
        self._verification = verification
        self._by_channel = defaultdict[int | None, deque[list[Floats]]](
            lambda: deque(maxlen=RECENT_WINDOWS)
        )

    def add(self, window: WindowFeatures) -> None:
        self._by_channel[window.channel].append(window.thirds)

    def is_shared(self, window: WindowFeatures, enrolled: Floats) -> bool:
        """Whether the window that was added last holds two voices. It matched `enrolled`."""
        if len(window.thirds) < 2:
            return False
        thirds = np.array([third for each in self._by_channel[window.channel] for third in each])
        scores = thirds @ compensated(enrolled[None], self._verification.nuisance_axes)[0]
        is_other = two_speakers(thirds, scores < scores.mean(), self._verification, TWO_SPEAKERS)
        return len(set(is_other[-len(window.thirds) :])) > 1
