"""A universal background model, and what is built on it: MAP means, and factors.

Factors are Kenny's. They are i-vectors when they describe all that differs between utterances, and
eigenchannel factors when they describe what differs within a speaker.
"""

import warnings
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import GaussianMixture

from edge_intox.lab.papers.study import Matrix

MAX_FRAMES, MIN_FRAMES_PER_COMPONENT, MIXTURE_ROUNDS = 150_000, 100, 20
RELEVANCE = 16  # Reynolds, Quatieri and Dunn 2000
FACTOR_ROUNDS, UTTERANCES_AT_ONCE = 8, 256


class Statistics(NamedTuple):
    """How many frames each component took, and their sum about its mean, in its deviations."""

    counts: Matrix  # (utterance, component)
    sums: Matrix  # (utterance, component, feature)

    def of(self, rows: object) -> Statistics:
        return Statistics(self.counts[rows], self.sums[rows])  # type: ignore[call-overload]


def background_model(utterances: Sequence[Matrix], components: int, seed: int) -> GaussianMixture:
    """A small corpus gets fewer components."""
    step = -(-sum(map(len, utterances)) // MAX_FRAMES)
    frames = np.concatenate([each[::step] for each in utterances], dtype=np.float32)
    mixture = GaussianMixture(
        max(min(components, len(frames) // MIN_FRAMES_PER_COMPONENT), 1),
        covariance_type="diag",
        reg_covar=1e-3,
        max_iter=MIXTURE_ROUNDS,
        init_params="k-means++",
        random_state=seed,
    )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return mixture.fit(frames)


def statistics(mixture: GaussianMixture, utterances: Iterable[Matrix]) -> Statistics:
    counts, sums = [], []
    for frames in utterances:
        posteriors = mixture.predict_proba(frames.astype(np.float32))
        counts.append(count := posteriors.sum(axis=0))
        about_means = posteriors.T @ frames - count[:, None] * mixture.means_
        sums.append((about_means / np.sqrt(mixture.covariances_)).astype(np.float32))
    return Statistics(np.array(counts, np.float32), np.array(sums))


def adapted_shifts(stats: Statistics) -> Matrix:
    """How far MAP adaptation moves each mean, in its deviations."""
    return stats.sums / (stats.counts[..., None] + RELEVANCE)


def factor_loadings(stats: Statistics, rank: int, seed: int) -> Matrix:
    """Return (component, feature, factor), by expectation-maximization."""
    _, components, features = stats.sums.shape
    loadings = np.random.default_rng(seed).normal(0, 0.1, (components, features, rank))
    for _ in range(FACTOR_ROUNDS):
        weighted = np.zeros((components, rank * rank))
        crossed, spread = np.zeros((components * features, rank)), np.zeros((rank, rank))
        for some, means, covariances in _posteriors(stats, loadings):
            moments = covariances + means[:, :, None] * means[:, None, :]
            weighted += some.counts.T @ moments.reshape(len(means), -1)
            crossed += some.sums.reshape(len(means), -1).T @ means
            spread += moments.sum(axis=0) / len(stats.counts)
        inverses = np.linalg.inv(weighted.reshape(-1, rank, rank) + 1e-6 * np.eye(rank))
        # Bringing the factors back to unit variance saves most of the rounds.
        loadings = crossed.reshape(loadings.shape) @ inverses @ np.linalg.cholesky(spread)
    return loadings


def factors(stats: Statistics, loadings: Matrix) -> Matrix:
    return np.concatenate([means for _, means, _ in _posteriors(stats, loadings)])


def _posteriors(stats: Statistics, loadings: Matrix) -> Iterator[tuple[Statistics, Matrix, Matrix]]:
    components, _, rank = loadings.shape
    products = (loadings.swapaxes(1, 2) @ loadings).reshape(components, -1)
    for start in range(0, len(stats.counts), UTTERANCES_AT_ONCE):
        some = stats.of(slice(start, start + UTTERANCES_AT_ONCE))
        covariances = np.linalg.inv(np.eye(rank) + (some.counts @ products).reshape(-1, rank, rank))
        projected = some.sums.reshape(len(some.sums), -1) @ loadings.reshape(-1, rank)
        yield some, (covariances @ projected[..., None])[..., 0], covariances
