"""How alike two voices are."""

import numpy as np

from edge_intox.kernels import Floats
from edge_intox.model.calibration import Verification

# Speakers differ in F0 by more than one speaker's days do, so it breaks ties between embeddings.
# The penalty has heavy tails, since alcohol and noise move F0 by a few semitones.
F0_WEIGHT, F0_SCALE_SEMITONES = 0.1, 2.5

# Whole sessions match better than windows do. Their threshold lies so many `score_std` above the
# one for trips, and calibration can raise it. It was chosen on dev speakers.
SAME_SPEAKER_SESSION = 2.1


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
    return max(verification.session, raised_threshold(verification, SAME_SPEAKER_SESSION))


def raised_threshold(verification: Verification, deviations: float) -> float:
    """So many `score_std` above the threshold for trips."""
    return verification.cluster + deviations * verification.score_std
