"""Speaker verification, by cosine scoring of the network's speaker embeddings."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edge_intox.events import Skip
from edge_intox.features.quality import same_bandwidth
from edge_intox.kernels import Floats
from edge_intox.model.calibration import Verification
from edge_intox.model.extractor import WindowFeatures
from edge_intox.profile.profile import Profile

RECENT_WINDOWS = 40
# With more profiles than this, a stranger is likely to resemble one, so the threshold rises.
FEW_PROFILES = 5


class SpeakerScores(NamedTuple):
    """One window against every profile."""

    cluster: Floats  # the mean cosine of the recent windows in its voice
    standard_error: float  # of that mean
    is_consistent: NDArray[np.bool_]  # the window, and each utterance in it, matches too

    def lower_bounds(self) -> Floats:
        """What `Verification.cluster` is a threshold on."""
        return np.where(self.is_consistent, self.cluster - self.standard_error, -np.inf)


class SpeakerVerifier:
    """Matches one trip's windows to profiles.

    Among a passenger's hundred windows, a few will match the driver by chance. So each window is
    clustered with the recent ones that resemble it, and the cluster is scored.
    """

    def __init__(self, profiles: Sequence[Profile], thresholds: Verification) -> None:
        self._profiles = profiles
        self._thresholds = thresholds
        self._enrolled = np.array([profile.speaker_embedding for profile in profiles])
        self._names = np.array([profile.name for profile in profiles], object)
        crowding = math.log(max(len(profiles) / FEW_PROFILES, 1))
        self._min_score = thresholds.cluster + crowding * thresholds.score_std / 2
        self._recent = self._enrolled[:0]

    def identify(self, window: WindowFeatures, expected: str | None = None) -> Profile | Skip:
        """Return the profile of the one person who speaks in this window, or why there is none.

        `expected` wins against a profile that is less than one standard error ahead.
        """
        if not self._profiles:
            return Skip.NO_PROFILE
        scores = self.score(window)
        best = int((scores.cluster + scores.standard_error * (self._names == expected)).argmax())
        speaker = self._profiles[best] if scores.lower_bounds()[best] >= self._min_score else None
        # Across bandwidths a speaker is seldom verified, and the cues mean nothing if they are.
        candidates = [speaker] if speaker else self._profiles
        if not any(same_bandwidth(each.narrowness, window.narrowness) for each in candidates):
            return Skip.ANOTHER_BANDWIDTH
        return speaker or Skip.ANOTHER_SPEAKER

    def score(self, window: WindowFeatures) -> SpeakerScores:
        """Add a window to the recent ones, and score it."""
        thresholds, embedding = self._thresholds, window.speaker_embedding
        self._recent = np.concatenate([self._recent[1 - RECENT_WINDOWS :], embedding[None]])
        cluster = self._recent[self._recent @ embedding >= thresholds.same_speaker]
        return SpeakerScores(
            self._enrolled @ cluster.sum(axis=0) / len(cluster),
            thresholds.score_std / math.sqrt(len(cluster)),
            (self._enrolled @ embedding >= thresholds.window)
            & (worst_utterance(window, self._enrolled) >= thresholds.utterance),
        )


def worst_utterance(window: WindowFeatures, enrolled: Floats) -> Floats | float:
    """The lowest cosine of any utterance, since a window can join two people's turns.

    A short utterance scores lower whoever speaks, so each is divided by the root of its share.
    """
    cosines = [enrolled @ embedding / math.sqrt(share) for share, embedding in window.utterances]
    return np.min(cosines, axis=0) if cosines else math.inf
