"""Whether two stretches of speech are in one voice, and whether they are one recording."""

import numpy as np
from numpy.typing import NDArray

from edge_intox.kernels import Floats
from edge_intox.model.calibration import Verification

# Speakers differ in F0 by more than one speaker's days do, so it breaks ties between embeddings.
# The penalty has heavy tails, since alcohol and noise move F0 by a few semitones.
F0_WEIGHT, F0_SCALE_SEMITONES = 0.1, 2.5

# Whole sessions match better than windows do. These thresholds lie so many `score_std` above the
# one for trips, and calibration can raise the first. They were chosen on dev speakers.
SAME_SPEAKER_SESSION, TWO_SPEAKERS, TWO_IN_TURNS = 2.1, 3.1, 3.9
# A weak network scores impostors so high that the last two would split one speaker in two.
# Hence this ceiling.
MAX_TWO_SPEAKERS_COSINE = 0.6
# Thirds of windows are noisy. They tell two voices apart from so many windows on, if the second
# has this share of them.
MIN_TURN_WINDOWS, MIN_TURN_SHARE = 8, 0.1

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
    return _second_cluster(embeddings, _threshold(verification, TWO_SPEAKERS))


def second_speaker_in_turns(thirds: Floats, verification: Verification) -> NDArray[np.bool_]:
    """Mark the windows that hold any of somebody else. `thirds` is (window, third, embedding).

    In a conversation most windows hold both voices, and so are all alike.
    """
    if len(thirds) < MIN_TURN_WINDOWS:
        return np.zeros(len(thirds), bool)
    is_other = _second_cluster(np.concatenate(thirds), _threshold(verification, TWO_IN_TURNS))
    is_other &= is_other.mean() >= MIN_TURN_SHARE
    return np.asarray(is_other.reshape(len(thirds), -1).any(axis=1))


def _second_cluster(embeddings: Floats, max_cosine: float) -> NDArray[np.bool_]:
    """Split them in two by 2-means. Mark the smaller part, if it is unlike the other."""
    centred = embeddings - embeddings.mean(axis=0)
    cosines = embeddings @ embeddings.T
    in_first = np.linalg.eigh(centred @ centred.T)[1][:, -1] > 0
    for _ in range(5):
        if not 1 < in_first.sum() < len(in_first) - 1:
            return np.zeros_like(in_first)
        first, second = (embeddings[part].sum(axis=0) for part in (in_first, ~in_first))
        parts = in_first, ~in_first
        in_first = (
            embeddings @ (first / np.linalg.norm(first) - second / np.linalg.norm(second)) > 0
        )
    # Dividing by the cosines within each part takes out the noise of single embeddings.
    within = [cosines[part][:, part][~np.eye(part.sum(), dtype=bool)].mean() for part in parts]
    between = cosines[parts[0]][:, parts[1]].mean() / np.sqrt(max(within[0] * within[1], 1e-6))
    are_two = between < min(max_cosine, MAX_TWO_SPEAKERS_COSINE)
    return np.asarray(min(parts, key=np.count_nonzero) & are_two)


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
