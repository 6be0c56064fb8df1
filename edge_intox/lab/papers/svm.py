"""Class-weighted linear SVMs with an L2 loss, by LIBLINEAR, and the choice among them."""

import itertools
import warnings
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import LinearSVC

from edge_intox.lab.papers.study import Labels, Matrix


class Setting(NamedTuple):
    cost: float  # for rows of length 1, so that one grid serves any number of features
    intoxicated_weight: float  # beyond what makes the classes equal


# Of equals the first is chosen, so the middle of each range comes first.
GRID = [Setting(*each) for each in itertools.product((1, 0.1, 10, 0.01, 100), (1, 0.8, 1.25))]


class Svm(NamedTuple):
    setting: Setting
    weights: Matrix
    bias: float

    def __call__(self, features: Matrix) -> Matrix:
        """Above 0 is intoxicated."""
        return np.asarray(features @ self.weights + self.bias)


def fit_svms(features: Matrix, labels: Labels, settings: Sequence[Setting] = GRID) -> list[Svm]:
    mean = features.mean(axis=0)
    rows = features - mean
    length = float(np.sqrt(np.einsum("ij,ij->i", rows, rows).mean())) or 1.0
    rows /= length
    # Only the products of rows matter to an SVM. A triangle with the same products is far smaller
    # than 27,000 features a row, of which LIBLINEAR would make a copy at 16 bytes each.
    is_wide = rows.shape[1] > len(rows)
    given = _triangle(rows) if is_wide else rows
    svms = []
    for setting in settings:
        share = labels.mean()
        weights = {False: 0.5 / (1 - share), True: setting.intoxicated_weight * 0.5 / share}
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            svm = LinearSVC(C=setting.cost, class_weight=weights, dual=False).fit(given, labels)
        found = svm.coef_[0].astype(given.dtype)
        if is_wide:
            found = solve_triangular(given, found, trans="T", lower=True).astype(rows.dtype) @ rows
        svms.append(Svm(setting, found / length, svm.intercept_[0] - mean @ found / length))
    return svms


def best[Candidate](
    candidates: Sequence[Candidate], scores: Callable[[Candidate], Matrix], labels: Labels
) -> Candidate:
    """The one with the highest unweighted average recall."""

    def recalls(candidate: Candidate) -> float:
        right = (scores(candidate) > 0) == labels
        return float(right[labels].mean() + right[~labels].mean())

    return max(candidates, key=recalls)


def _triangle(rows: Matrix) -> Matrix:
    products = (rows @ rows.T).astype(float)
    products[np.diag_indices(len(rows))] += 1e-3  # rows can be repeated, or add up to nothing
    return np.asarray(cholesky(products, lower=True, overwrite_a=True))
