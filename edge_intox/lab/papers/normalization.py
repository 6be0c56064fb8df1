"""Z-normalization, of all speakers together or of each apart. NaN is a missing feature."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from edge_intox.lab.papers.study import Labels, Matrix, Rows

# Among thousands of features some hardly vary, and their rare values would outweigh all the rest.
MAX_DEVIATIONS = 10
# In standard units. A speaker's few utterances can agree by chance.
MIN_SPEAKER_VARIANCE = 0.01


def standardize(features: Matrix, training: Rows) -> Matrix:
    """By the training rows' statistics, and in place, since these can take gigabytes."""
    for start in range(0, features.shape[1], 1000):
        some = features[:, start : start + 1000]
        some[:] = _z(some, some[training].astype(float), 0)
    return features


def by_speaker(features: Matrix, speakers: NDArray[Any], sober: Labels | None = None) -> Matrix:
    """By each speaker's own statistics: of their `sober` rows, if two are given, or else of all."""
    normalized = np.empty_like(features)
    for speaker in np.unique(speakers):
        own = speakers == speaker
        usual = own & sober if sober is not None and (own & sober).sum() > 1 else own
        normalized[own] = filled(_z(features[own], features[usual], MIN_SPEAKER_VARIANCE))
    return normalized


def filled(normalized: Matrix) -> Matrix:
    """What is missing becomes the mean, which says nothing for either class."""
    return np.where(np.isnan(normalized), 0, normalized)


def _z(values: Matrix, usual: Matrix, least_variance: float) -> Matrix:
    counts = np.maximum((~np.isnan(usual)).sum(axis=0), 1).astype(usual.dtype)
    mean = filled(usual).sum(axis=0) / counts
    variance = np.maximum(np.square(filled(usual - mean)).sum(axis=0) / counts, least_variance)
    deviation = np.where(variance > 0, np.sqrt(variance), np.inf)
    return np.asarray(((values - mean) / deviation).clip(-MAX_DEVIATIONS, MAX_DEVIATIONS))
