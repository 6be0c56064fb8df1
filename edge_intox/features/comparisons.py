"""Cues that mean something only beside the driver's own measurements."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from edge_intox.kernels import Floats
from edge_intox.network.head import Head
from edge_intox.network.normalization import sober_statistics

# In 100 phones. The first stands in where a driver's is not known. Without the second, a few pauses
# would be a great change for one who enrolled with hardly any.
USUAL_PAUSE_RATE, MIN_PAUSE_RATE = 2.0, 1.0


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


def _own_pause_rate(rates: Floats, _: Head) -> Floats:
    known = rates[np.isfinite(rates)]
    return np.array([max(known.mean(), MIN_PAUSE_RATE) if len(known) else USUAL_PAUSE_RATE])


def _ratio(rates: Floats, reference: Floats, _: Head) -> Floats:
    return np.asarray(np.where(np.isfinite(rates), rates / reference[0], 0))


# Wang et al.'s classifier, on embeddings that are z-normalized by the driver's sober statistics.
SPEAKER_NORMALIZED_SCORE = Comparison(_mean_and_std, _classify)
# People who pause often also differ more between days, and a ratio evens that out.
RATIO_TO_OWN_RATE = Comparison(_own_pause_rate, _ratio)
DISTANCE_FROM_MEAN = Comparison(_mean, _log_rms_distance)
