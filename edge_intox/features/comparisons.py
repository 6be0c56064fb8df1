"""How a cue that measures a vector becomes one number: by comparing it with the driver's own."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from edge_intox.kernels import Floats
from edge_intox.network.head import Head
from edge_intox.network.normalization import sober_statistics


class Comparison(NamedTuple):
    fit: Callable[[Floats, Head], Floats]  # from the enrollment's (window, feature), a reference
    apply: Callable[[Floats, Floats, Head], Floats]  # a vector, or rows of them, and a reference


def _mean_and_std(embeddings: Floats, head: Head) -> Floats:
    return np.array(sober_statistics(embeddings, head.population_mean, head.population_variance))


def z_normalized(embeddings: Floats, reference: Floats) -> Floats:
    mean, std = reference
    return np.asarray((embeddings - mean) / std)


def _classify(embeddings: Floats, reference: Floats, head: Head) -> Floats:
    return head.score(z_normalized(embeddings, reference))


def _mean(vectors: Floats, _: Head) -> Floats:
    return np.asarray(vectors.mean(axis=0))


def _log_rms_distance(vectors: Floats, reference: Floats, _: Head) -> Floats:
    difference = vectors - reference
    return np.asarray(np.log1p(np.vecdot(difference, difference) / len(reference)) / 2)


# Wang et al.'s classifier, on embeddings that are z-normalized by the driver's sober statistics.
SPEAKER_NORMALIZED_SCORE = Comparison(_mean_and_std, _classify)
DISTANCE_FROM_MEAN = Comparison(_mean, _log_rms_distance)
