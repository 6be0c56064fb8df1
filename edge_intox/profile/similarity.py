"""Whether two stretches of speech are in one voice, and whether they are one recording."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from edge_intox.kernels import Floats
from edge_intox.model.calibration import Verification

# Speakers differ in F0 by more than one speaker's days do, so it breaks ties between embeddings.
# The penalty has heavy tails, since alcohol and noise move F0 by a few semitones.
F0_WEIGHT, F0_SCALE_SEMITONES = 0.1, 2.5

# Whole sessions match better than windows do. These thresholds lie so many `score_std` above the
# one for trips, and calibration can raise the first. They were chosen on dev speakers.
SAME_SPEAKER_SESSION = 2.1
# Two clusters are two speakers below the first. An enrollment's thirds of windows get the second.
TWO_SPEAKERS, TWO_IN_TURNS = 3.1, 3.9
# A weak network scores impostors so high that those would split one speaker in two. Hence this.
MAX_TWO_SPEAKERS_COSINE = 0.6
# Thirds of windows are noisy. It takes so many to find a second voice, with this share of them.
MIN_THIRDS, MIN_TURN_SHARE = 20, 0.1
MAX_ITERATIONS = 5

# A window repeats a recording if their envelopes, in frames of 20 ms, correlate this well at some
# lag. The same words, read again, do not.
ENVELOPE_FRAME, REPEAT_CORRELATION = 320, 0.9
# Without audio, only a window that was cut alike is known again, by its speaker embedding.
REPEAT_COSINE = 0.97


def fused(cosine: Floats | float, f0_difference: Floats | float) -> Floats:
    return np.asarray(cosine - F0_WEIGHT * np.log1p((f0_difference / F0_SCALE_SEMITONES) ** 2))


def compensated(embeddings: Floats, nuisance: Floats) -> Floats:
    """Session compensation, by WCCN. Each embedding keeps its length."""
    if not (len(nuisance) and len(embeddings)):
        return embeddings
    rest = embeddings - embeddings @ nuisance.T @ nuisance
    scale = np.sqrt(np.vecdot(embeddings, embeddings) / np.vecdot(rest, rest))
    return np.asarray(rest * scale[..., None])


def session_threshold(verification: Verification) -> float:
    return max(verification.session, _threshold(verification, SAME_SPEAKER_SESSION))


def _threshold(verification: Verification, deviations: float) -> float:
    return verification.cluster + deviations * verification.score_std


def second_speaker(embeddings: Floats, verification: Verification) -> NDArray[np.bool_]:
    """Mark the windows that are somebody else's."""
    return two_speakers(embeddings, _by_first_component(embeddings), verification, TWO_SPEAKERS)


def second_speaker_in_turns(
    thirds: Sequence[Sequence[Floats]], verification: Verification
) -> NDArray[np.bool_]:
    """Mark the windows that hold any of somebody else, from the embeddings of their thirds.

    In a conversation most windows hold both voices, and so are all alike.
    """
    windows = np.arange(len(thirds))
    rows = np.array([third for window in thirds for third in window])
    if len(rows) < MIN_THIRDS:
        return np.zeros(len(thirds), bool)
    is_other = two_speakers(rows, _by_first_component(rows), verification, TWO_IN_TURNS)
    is_other &= is_other.mean() >= MIN_TURN_SHARE
    return np.isin(windows, np.repeat(windows, list(map(len, thirds)))[is_other])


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
    are_two = between < min(_threshold(verification, deviations), MAX_TWO_SPEAKERS_COSINE)
    return np.asarray(parts[sizes.argmin()] & are_two)


def _by_first_component(embeddings: Floats) -> NDArray[np.bool_]:
    centred = embeddings - embeddings.mean(axis=0)
    return np.asarray(np.linalg.eigh(centred @ centred.T)[1][:, -1] > 0)


def envelopes(pcm: NDArray[np.int16]) -> Floats:
    """Return (window, frame). Pre-emphasis keeps a car's rumble out of it."""
    frames = (window.reshape(-1, ENVELOPE_FRAME).astype(np.float32) for window in pcm)
    return np.array([np.diff(each).std(axis=1) for each in frames])


def repeated_share(new: Floats, old: Floats) -> float:
    """The share of new windows that occur in the old, however they were cut, scaled or coded."""
    lagged = _standardized(np.lib.stride_tricks.sliding_window_view(old.ravel(), new.shape[1] // 2))
    halves = _standardized(new[:, : new.shape[1] // 2 * 2].reshape(-1, new.shape[1] // 2))
    return float(np.mean([(lagged @ half).max() > REPEAT_CORRELATION for half in halves]))


def _standardized(rows: Floats) -> Floats:
    centred = rows - rows.mean(axis=1, keepdims=True)
    centred /= np.sqrt(np.vecdot(centred, centred))[:, None] + 1e-9
    return np.asarray(centred)
