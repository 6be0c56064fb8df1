"""Bone et al. 2011: speaker normalization (sections 2.7 and 3.1), and the fusion of scores."""

import itertools
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from edge_intox.lab.papers import bone_features
from edge_intox.lab.papers.normalization import by_speaker, filled, standardize
from edge_intox.lab.papers.study import Labels, Matrix, Rows, Study, Verdicts
from edge_intox.lab.papers.svm import Svm, best, fit_svms

SUPERVECTORS = {
    "gmm-means": bone_features.mean_supervectors,
    "gmm-posteriors": bone_features.posterior_supervectors,
    "eigenchannels": bone_features.eigenchannel_factors,
}
ROUNDS = 4
FUSION_STEPS = 10

# A system's score for each utterance of the study, and NaN where it has none.
Scores = Matrix


class Splits(NamedTuple):
    train: Rows
    dev: Rows
    test: Rows


def verdicts(study: Study, system: str, normalization: str, split: str) -> Verdicts:
    splits = _splits(study)
    if system in SUPERVECTORS:
        scores = _supervector_scores(study, system)
    elif system == "fusion" or normalization == "rebalanced fusion":
        normalized = _normalized_scores(study, "all", rebalanced=True)
        parts = [normalized["global"], normalized["iterative"]]
        parts += [_supervector_scores(study, name) for name in SUPERVECTORS if system == "fusion"]
        scores = weighted_fusion(parts, splits.dev, study.labels[splits.dev])
    else:
        scores = _normalized_scores(study, system, rebalanced=False)[normalization]
    rows = splits.dev if split == "dev" else splits.test
    return Verdicts(rows, scores[rows] > 0)


def _splits(study: Study) -> Splits:
    """The challenge's test set has only the prompts that were also spoken after drinking."""
    for split in ("train", "dev"):
        study.require_both_classes(study.rows(split), split)
    test = [row for row in study.rows("test") if not study.utterances[row].unpaired]
    return Splits(study.rows("train"), study.rows("dev"), np.array(test, int))


def _normalized_scores(study: Study, name: str, *, rebalanced: bool) -> dict[str, Scores]:
    def make() -> dict[str, Scores]:
        train, dev, test = _splits(study)
        features = standardize(bone_features.feature_set(study, name), train)
        if rebalanced:
            train, dev = balanced(study, train), balanced(study, dev)
        return every_normalization(study, features, Splits(train, dev, test))

    return study.cached((name, rebalanced), make)


def _supervector_scores(study: Study, name: str) -> Scores:
    def make() -> Scores:
        features = SUPERVECTORS[name](study)
        return _tuned(study, _splits(study), lambda rows: features[rows])

    return study.cached(name, make)


def every_normalization(study: Study, features: Matrix, splits: Splits) -> dict[str, Scores]:
    def normalized(rows: Rows, sober: Labels | None = None) -> Matrix:
        return by_speaker(features[rows], study.speakers[rows], sober)

    def iterated(svm: Svm, rows: Rows) -> Matrix:
        """Normalize by whatever was last taken for sober, starting from the global verdicts."""
        latest = scores["global"][rows]
        for _ in range(ROUNDS):
            latest = svm(normalized(rows, latest <= 0))
        return latest

    train, dev, _ = splits
    scores = {
        "none": _tuned(study, splits, lambda rows: filled(features[rows])),
        "global": _tuned(study, splits, normalized),
    }
    svms = fit_svms(normalized(train, ~study.labels[train]), study.labels[train])
    chosen = best(svms, partial(iterated, rows=dev), study.labels[dev])
    scores["iterative"] = _placed(study, splits[1:], partial(iterated, chosen))
    scores["naive fusion"] = _comparable([scores["global"], scores["iterative"]], dev).sum(axis=0)
    known = normalized(dev, ~study.labels[dev])
    oracle = best(svms, lambda svm: svm(known), study.labels[dev])
    scores["oracle"] = _placed(study, [dev], lambda _: oracle(known))
    return scores


def balanced(study: Study, rows: Rows) -> Rows:
    """Repeat each speaker's rarer class until it is as common as the other."""
    found = []
    for speaker in np.unique(study.speakers[rows]):
        own = rows[study.speakers[rows] == speaker]
        classes = own[study.labels[own]], own[~study.labels[own]]
        found += [np.resize(each, max(map(len, classes))) for each in classes if len(each)]
    return np.concatenate(found)


def weighted_fusion(parts: Sequence[Scores], dev: Rows, labels: Labels) -> Scores:
    """Try all weights in tenths. Of equals, the most even are taken."""
    scores = _comparable(parts, dev)
    tenths = itertools.product(range(FUSION_STEPS + 1), repeat=len(parts))
    weights = sorted((np.array(each) for each in tenths if sum(each) == FUSION_STEPS), key=np.var)
    return np.asarray(best(weights, lambda each: each @ scores[:, dev], labels) @ scores)


def _comparable(parts: Sequence[Scores], dev: Rows) -> Matrix:
    return np.array([scores / (scores[dev].std() or 1) for scores in parts])


def _tuned(study: Study, splits: Splits, features_of: Callable[[Rows], Matrix]) -> Scores:
    svms = fit_svms(features_of(splits.train), study.labels[splits.train])
    dev = features_of(splits.dev)
    chosen = best(svms, lambda svm: svm(dev), study.labels[splits.dev])
    return _placed(study, splits[1:], lambda rows: chosen(features_of(rows)))


def _placed(study: Study, splits: Sequence[Rows], score: Callable[[Rows], Matrix]) -> Scores:
    scores = np.full(len(study.utterances), np.nan)
    for rows in splits:
        scores[rows] = score(rows)
    return scores
