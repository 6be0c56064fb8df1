"""Finds a second speaker among speaker embeddings, by splitting them in two."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from edge_intox.kernels import Floats
from edge_intox.model.calibration import Verification
from edge_intox.profile.similarity import raised_threshold

# Two clusters are two speakers if their cosine is under the threshold for trips, raised by so many
# `score_std`. The second is for `MIN_THIRDS` thirds or more. Both were chosen on dev speakers.
TWO_SPEAKERS, TWO_IN_TURNS = 3.1, 3.9
# A weak network scores impostors so high that those would split one speaker in two.
MAX_TWO_SPEAKERS_COSINE = 0.6
# Thirds of windows are noisy. It takes so many to find a second voice, with this share of them.
MIN_THIRDS, MIN_TURN_SHARE = 20, 0.1
# Thirds that are more alike than this are mostly the same words, played again.
SAME_WORDS_COSINE = 0.6
MAX_ITERATIONS = 5


def second_speaker(embeddings: Floats, verification: Verification) -> NDArray[np.bool_]:
    """Mark the windows that are somebody else's."""
    return two_speakers(embeddings, _by_first_component(embeddings), verification, TWO_SPEAKERS)


def second_speaker_in_turns(
    thirds: Sequence[Sequence[Floats]], verification: Verification
) -> NDArray[np.bool_]:
    """Mark the windows that hold any of somebody else, from the embeddings of their thirds.

    In a conversation most windows hold both voices, and so are all alike.
    """
    rows, windows = distinct(thirds)
    if len(rows) < MIN_THIRDS:
        return np.zeros(len(thirds), bool)
    is_other = two_speakers(rows, _by_first_component(rows), verification, TWO_IN_TURNS)
    is_other &= is_other.mean() >= MIN_TURN_SHARE
    return np.isin(np.arange(len(thirds)), windows[is_other])


def distinct(thirds: Sequence[Sequence[Floats]]) -> tuple[Floats, NDArray[np.intp]]:
    """Return them as rows, and each row's window. Repeats are left out: they cluster by words."""
    rows = np.array([third for window in thirds for third in window])
    windows = np.repeat(np.arange(len(thirds)), list(map(len, thirds)))
    if not len(rows):
        return rows, windows
    # Each row matches itself, so a new one's first match is that.
    is_new = (rows @ rows.T > SAME_WORDS_COSINE).argmax(axis=1) == np.arange(len(rows))
    return rows[is_new], windows[is_new]


def two_speakers(
    embeddings: Floats, start: NDArray[np.bool_], verification: Verification, deviations: float
) -> NDArray[np.bool_]:
    """Refine a split by 2-means. Mark the smaller part, if it is somebody else's."""
    in_first = start
    for _ in range(MAX_ITERATIONS):
        parts = np.array([in_first, ~in_first])
        sums, sizes = parts @ embeddings, parts.sum(axis=1)
        if sizes.min() < 2:
            return np.zeros_like(in_first)
        squares = np.vecdot(sums, sums)
        in_first = embeddings @ ([1, -1] / np.sqrt(squares) @ sums) > 0
        if np.array_equal(in_first, parts[0]):
            break
    # Dividing by the mean cosines within each part takes out the noise of single embeddings.
    within = (squares - sizes) / (sizes * (sizes - 1))
    between = sums[0] @ sums[1] / sizes.prod() / np.sqrt(max(within.prod(), 1e-6))
    are_two = between < min(raised_threshold(verification, deviations), MAX_TWO_SPEAKERS_COSINE)
    return np.asarray(parts[sizes.argmin()] & are_two)


def _by_first_component(embeddings: Floats) -> NDArray[np.bool_]:
    centred = embeddings - embeddings.mean(axis=0)
    return np.asarray(np.linalg.eigh(centred @ centred.T)[1][:, -1] > 0)
