"""Which of several channels with the same sound is the best to hear it on."""

from collections import defaultdict, deque
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from edge_intox.audio import Samples
from edge_intox.audio.fidelity import fidelity
from edge_intox.audio.suppression import needed_share, revealed_share

# The margin keeps two good microphones from alternating.
WORSE_BY_DB = 4.0
# Fidelity is measured on one frame in so many.
FIDELITY_STEP = 3
# Each time that the ranking stays as it was, it rests for one more review, up to this many.
MAX_REST_REVIEWS = 10
# A channel is suppressed if most of its last tests say so. Once it has had `SETTLING_TESTS`,
# it is tested at one ranking in `TEST_EVERY`.
KEPT_TESTS, SETTLING_TESTS, TEST_EVERY = 9, 5, 4
# A suppressor may work on any one of an array's microphones. So many are tried.
MAX_SOURCES = 8


class CopyRanking:
    """Ranks copies by their fidelity, which a suppressor's SNR does not count towards."""

    def __init__(self, channels: int, frame: int, max_lag_frames: int) -> None:
        self._frame, self._max_lag = frame, max_lag_frames * frame
        self._channels = self._better = np.arange(channels)
        # By channel: whether each of its last tests found it suppressed.
        self._tests = defaultdict[int, deque[bool]](lambda: deque(maxlen=KEPT_TESTS))
        self._rankings = self._rest_reviews = self._rest_left = 0

    def better_copies(
        self, is_copy: NDArray[np.bool_], recent: Sequence[Samples]
    ) -> NDArray[np.intp]:
        """For each channel, its best copy if that is clearly better, and otherwise itself.

        `is_copy` is (channel, its copy), and `recent` the last blocks as (sample, channel).
        """
        self._rest_left -= 1
        if self._rest_left <= 0 and is_copy.any():
            was_worse, self._better = self._better != self._channels, self._rank(is_copy, recent)
            is_steady = np.array_equal(was_worse, self._better != self._channels)
            self._rest_reviews = min(self._rest_reviews + 1, MAX_REST_REVIEWS) * is_steady
            self._rest_left = self._rest_reviews
        return np.where(is_copy[self._channels, self._better], self._better, self._channels)

    def _rank(self, is_copy: NDArray[np.bool_], recent: Sequence[Samples]) -> NDArray[np.intp]:
        self._rankings += 1
        snr_db, penalty_db = np.zeros((2, len(is_copy)))
        for channel in np.flatnonzero(is_copy.any(axis=0) | is_copy.any(axis=1)):
            frames = [each[:, channel].reshape(-1, self._frame)[::FIDELITY_STEP] for each in recent]
            snr_db[channel], penalty_db[channel] = fidelity(np.concatenate(frames))
        # Beside a clipped or a narrowband copy, a faultless one reveals nothing either.
        lead_db = snr_db - snr_db[:, None]
        is_cleaner = is_copy & (lead_db > WORSE_BY_DB) & (penalty_db[:, None] < penalty_db + 1)
        for cleaner in np.flatnonzero(is_cleaner.any(axis=0)).tolist():
            sources = np.flatnonzero(is_cleaner[:, cleaner])[:MAX_SOURCES].tolist()
            self._test(cleaner, {each: lead_db[each, cleaner] for each in sources}, recent)
        for tested, results in self._tests.items():
            if sum(results) > len(results) / 2:
                snr_db[tested] = -WORSE_BY_DB
        rank_db = snr_db - penalty_db
        of_copies = np.where(is_copy, rank_db, -np.inf)
        is_worse = of_copies.max(axis=1) > rank_db + WORSE_BY_DB
        return np.where(is_worse, of_copies.argmax(axis=1), self._channels)

    def _test(self, cleaner: int, leads_db: Mapping[int, float], recent: Sequence[Samples]) -> None:
        def samples(channel: int) -> Samples:
            return np.concatenate([each[:, channel] for each in recent])

        if len(self._tests[cleaner]) >= SETTLING_TESTS and self._rankings % TEST_EVERY:
            return
        own, falls_short = samples(cleaner), []
        for source, lead_db in leads_db.items():
            share = revealed_share(own, samples(source), self._frame, self._max_lag)
            if share is not None:
                falls_short.append(share < needed_share(lead_db))
        if falls_short:
            self._tests[cleaner].append(any(falls_short))
