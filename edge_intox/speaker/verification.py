"""Speaker verification, by cosine scoring of the network's speaker embeddings."""

import math
from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edge_intox.events import Skip
from edge_intox.features.quality import same_bandwidth
from edge_intox.kernels import Floats
from edge_intox.model.calibration import Verification
from edge_intox.model.extractor import WindowFeatures
from edge_intox.profile.profile import Voiceprint
from edge_intox.profile.similarity import compensated, fused
from edge_intox.speaker.turns import Turns

RECENT_WINDOWS = 40
# A cluster's core is its windows that are this many `score_std` more alike than `same_speaker`.
CORE_MARGIN = 1.75
# If the rest match a profile better than the core does by this many, they are another speaker's.
MIXED_GAP = 2.0
# A cluster's own coherence is shrunk towards the usual one, as if that were so many windows.
COHERENCE_PRIOR, MIN_COHERENCE = 1.0, 0.1
# A claimed speaker must lead the best of R rivals by `score_std` (LEAD - LEAD_PER_LOG * log R).
# Each of many rivals is less likely to be in the car, and one of them often scores well by chance.
# Both were chosen on dev speakers.
LEAD, LEAD_PER_LOG = 1.15, 0.3
# Profiles that match this well are one person under two names, and no rivals.
SAME_PERSON_COSINE = 0.7
# A trip's F0 tends to lie above the enrollment's, through road noise or alcohol.
F0_RISE_SEMITONES = 0.5


class Mean(NamedTuple):
    scores: Floats
    standard_error: float


class Recent(NamedTuple):
    """The last windows of a trip, one in each row."""

    embeddings: Floats
    compensated: Floats
    f0_semitones: Floats

    def followed_by(self, other: Recent) -> Recent:
        return Recent(
            *(np.concatenate(rows)[-RECENT_WINDOWS:] for rows in zip(self, other, strict=True))
        )


class SpeakerScores(NamedTuple):
    """One window against every profile."""

    # What `Verification.cluster` is a threshold on. -inf where the window alone does not match.
    lower_bounds: Floats
    cluster: Mean  # of the recent windows that resemble it
    in_core: NDArray[np.bool_]  # the recent windows that resemble it most


class SpeakerVerifier:
    """Matches one trip's windows to profiles.

    Among a passenger's hundred windows, a few will match the driver by chance. So each window is
    clustered with the recent ones that resemble it, and the cluster is scored.
    """

    def __init__(self, profiles: Sequence[Voiceprint], thresholds: Verification) -> None:
        self._profiles = profiles
        self._thresholds = thresholds
        self._enrolled = np.array([profile.speaker_embedding for profile in profiles])
        self._compensated = compensated(self._enrolled, thresholds.nuisance_axes)
        self._enrolled_f0 = np.array([profile.f0_semitones for profile in profiles])
        self._names = np.array([profile.name for profile in profiles], object)
        self._rivals: dict[int, NDArray[np.bool_]] = {}
        crowding = math.log(max(len(profiles) / thresholds.few_profiles, 1))
        self._min_unclaimed = thresholds.cluster + crowding * thresholds.score_std / 2
        self._recent = Recent(self._enrolled[:0], self._enrolled[:0], np.empty(0))
        self._turns = Turns(thresholds)

    def take_over(self, earlier: SpeakerVerifier) -> None:
        """Go on with the recent windows that it heard, under the same model."""
        if len(earlier._recent.embeddings):
            self._recent, self._turns = earlier._recent, earlier._turns

    def identify(
        self, window: WindowFeatures, driver: str | None = None, *, is_claimed: bool = False
    ) -> Voiceprint | Skip:
        """Return the profile of the one person who speaks in this window, or why there is none.

        A `driver` who `is_claimed` is verified against everybody else as rivals. Otherwise they
        only win against a profile that is less than one standard error ahead.
        """
        if not self._profiles:
            return Skip.NO_PROFILE
        scores, is_driver = self.score(window), self._names == driver
        self._turns.add(window)
        if is_claimed and is_driver.any():
            speaker = self._verified(scores, int(is_driver.argmax()))
        else:
            speaker = self._best(
                scores, scores.cluster.scores + scores.cluster.standard_error * is_driver
            )
        # Across bandwidths a speaker is seldom verified, and the cues mean nothing if they are.
        candidates = [speaker] if speaker else list(compress(self._profiles, is_driver))
        if not any(
            same_bandwidth(each.narrowness, window.narrowness)
            for each in candidates or self._profiles
        ):
            return Skip.ANOTHER_BANDWIDTH
        if not speaker:
            return Skip.ANOTHER_SPEAKER
        enrolled = self._compensated[self._profiles.index(speaker)]
        return Skip.TWO_VOICES if self._turns.is_shared(window, enrolled) else speaker

    def score(self, window: WindowFeatures) -> SpeakerScores:
        """Add a window to the recent ones, and score it."""
        thresholds, embedding = self._thresholds, window.speaker_embedding
        row, f0 = embedding[None], np.array([window.f0_semitones])
        new = Recent(row, compensated(row, thresholds.nuisance_axes), f0)
        self._recent = self._recent.followed_by(new)
        similarity = self._recent.embeddings @ embedding
        in_core = similarity >= thresholds.same_speaker + CORE_MARGIN * thresholds.score_std
        in_core[-1] = True
        in_cluster = in_core | (similarity >= thresholds.same_speaker)
        (cluster, error), (core, core_error) = map(self._mean_cosines, (in_cluster, in_core))
        bounds = cluster - error
        # The driver's windows can join a similar passenger's cluster and lift it, but not its core.
        if np.count_nonzero(in_core) > 1 and (in_rest := in_cluster & ~in_core).any():
            is_mixed = self._mean_cosines(in_rest).scores > core + MIXED_GAP * thresholds.score_std
            cluster = np.where(is_mixed, core, cluster)
            bounds = np.where(is_mixed, core - core_error, bounds)
        matches = self._enrolled @ embedding >= thresholds.window
        matches &= worst_utterance(window, self._enrolled) >= thresholds.utterance
        return SpeakerScores(np.where(matches, bounds, -np.inf), Mean(cluster, error), in_core)

    def _mean_cosines(self, chosen: NDArray[np.bool_]) -> Mean:
        """Of some recent windows against every profile, with a correction for attenuation.

        Noise lowers a window's cosine with its speaker's profile. It lowers the coherence too, the
        mean cosine between the windows, and so that tells by how much.
        """
        size, usual = np.count_nonzero(chosen), self._thresholds.coherence
        mean = chosen @ self._recent.compensated / size
        if usual:
            total = size * float(mean @ mean) - 1 + COHERENCE_PRIOR * usual
            mean *= math.sqrt(usual / max(total / (size - 1 + COHERENCE_PRIOR), MIN_COHERENCE))
        return Mean(self._compensated @ mean, self._thresholds.score_std / math.sqrt(size))

    def _verified(self, scores: SpeakerScores, claimed: int) -> Voiceprint | None:
        """The claimed speaker; or failing them, a rival who is ahead of them."""
        if claimed not in self._rivals:
            self._rivals[claimed] = self._enrolled @ self._enrolled[claimed] < SAME_PERSON_COSINE
        is_rival, std = self._rivals[claimed], self._thresholds.score_std
        size = np.count_nonzero(scores.in_core)
        _, embeddings, f0s = self._recent
        core, own = [scores.in_core @ embeddings / size, embeddings[-1]] @ self._compensated.T
        f0 = scores.in_core @ f0s / size - F0_RISE_SEMITONES
        core = fused(core, f0 - self._enrolled_f0)
        lead, own_lead = (
            each[claimed] - each[is_rival].max(initial=-np.inf) for each in (core, own)
        )
        needed = std * (LEAD - LEAD_PER_LOG * math.log(int(is_rival.sum()) or 1))
        # After a change of speaker the core may still be the last one's, so the window must nearly
        # have that lead by itself.
        if min(lead - std / math.sqrt(size), own_lead + std / 2) >= needed:
            is_accepted = scores.lower_bounds[claimed] >= self._thresholds.cluster
            return self._profiles[claimed] if is_accepted else None
        return self._best(scores, np.where(is_rival, core, -np.inf)) if lead < 0 else None

    def _best(self, scores: SpeakerScores, ranking: Floats) -> Voiceprint | None:
        best = int(ranking.argmax())
        return self._profiles[best] if scores.lower_bounds[best] >= self._min_unclaimed else None


def worst_utterance(window: WindowFeatures, enrolled: Floats) -> Floats | float:
    """The lowest cosine of any utterance, since a window can join two people's turns.

    A short utterance scores lower whoever speaks, so each is divided by the root of its share.
    """
    cosines = [enrolled @ embedding / math.sqrt(share) for share, embedding in window.utterances]
    return np.min(cosines, axis=0) if cosines else math.inf
