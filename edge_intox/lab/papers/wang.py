"""Wang, Wu and Li 2019: both systems of Table II, each with the three kinds of normalization."""

import warnings
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.cluster import SpectralClustering
from sklearn.preprocessing import MinMaxScaler, normalize

from edge_intox.lab.papers import descriptors, mixtures
from edge_intox.lab.papers.cutting import MIN_RECORDING_S, pieces
from edge_intox.lab.papers.normalization import by_speaker, standardize
from edge_intox.lab.papers.study import (
    Labels,
    Matrix,
    Rows,
    Study,
    UnsupportedError,
    Utterance,
    Verdicts,
)
from edge_intox.lab.papers.svm import GRID, Svm, best, fit_svms
from edge_intox.lab.parallel import progress

IVECTOR_COMPONENTS, IVECTOR_RANK = 256, 100
NEIGHBOURS = 10


class Schedule(NamedTuple):
    epochs: int
    runs: int


class Pieces(NamedTuple):
    """The paper has no dev split, so all but the test speakers are `known`."""

    features: list[Matrix]
    rows: Rows  # of each piece's recording
    known: Rows
    test: Rows


def compare_verdicts(study: Study, normalization: str) -> Verdicts:
    def make() -> dict[str, Verdicts]:
        cut = _pieces(study, "openSMILE ComParE", _compare)
        features, rows, known, test = np.array(cut.features), *cut[1:]
        scaled = MinMaxScaler().fit(features[known]).transform(features)
        scores = {"none": _svm(study, scaled[known], rows[known])(scaled[test])}
        standardize(features, known)
        svm = _svm(study, by_speaker(features[known], study.speakers[rows[known]]), rows[known])
        for name, speakers in _test_speakers(study).items():
            scores[name] = svm(by_speaker(features[test], speakers))
        return {name: Verdicts(rows[test], each > 0) for name, each in scores.items()}

    return study.cached("compare", make)[normalization]


def resnet_verdicts(study: Study, normalization: str, schedule: Schedule) -> Verdicts:
    """The verdicts of all the runs together, whose recall is the mean of theirs."""
    runs = [(normalization != "none", schedule.epochs, run) for run in range(schedule.runs)]
    found = [study.cached(run, partial(_resnet_run, study, *run))[normalization] for run in runs]
    return Verdicts(*map(np.concatenate, zip(*found, strict=True)))


def _resnet_run(study: Study, normalizes: bool, epochs: int, run: int) -> dict[str, Verdicts]:
    from edge_intox.lab.papers.wang_network import classify, trained  # so workers need no torch

    features, rows, known, test = _pieces(study, "filterbanks", _log_mels)
    network = trained(
        [features[piece] for piece in known],
        study.labels[rows[known]],
        study.speakers[rows[known]] if normalizes else None,
        epochs,
        (study.seed, run),
        study.checkpoint((_resnet_run, normalizes, epochs, run)),
    )
    groupings = _test_speakers(study) if normalizes else {"none": np.zeros(len(test))}
    verdicts = classify(network, [features[piece] for piece in test], list(groupings.values()))
    return {name: Verdicts(rows[test], v) for name, v in zip(groupings, verdicts, strict=True)}


def _svm(study: Study, features: Matrix, rows: Rows) -> Svm:
    """The paper names no cost. It is chosen on the dev speakers, who then join the training."""
    labels: Labels = study.labels[rows]
    dev, setting = np.isin(rows, study.rows("dev")), GRID[0]
    if len(set(labels[dev])) == len(set(labels[~dev])) == 2:
        svms = fit_svms(
            features[~dev], labels[~dev], [s for s in GRID if s.intoxicated_weight == 1]
        )
        setting = best(svms, lambda svm: svm(features[dev]), labels[dev]).setting
    return fit_svms(features, labels, [setting])[0]


def _test_speakers(study: Study) -> dict[str, NDArray[Any]]:
    """Whose each test piece is: in truth, and by its i-vector."""

    def make() -> dict[str, NDArray[Any]]:
        features, rows, known, test = _pieces(study, "filterbanks", _log_mels)
        truth, frames = study.speakers[rows[test]], list(map(descriptors.mfccs, features))
        vectors = ivectors(frames, known, test, study.seed)
        return {"speaker": truth, "clustered": clusters(vectors, len(set(truth)), study.seed)}

    return study.cached("test speakers", make)


def ivectors(frames: Sequence[Matrix], known: Rows, test: Rows, seed: int) -> Matrix:
    """Those of the `test` pieces, at unit length, from an extractor trained on the `known`."""
    mixture = mixtures.background_model([frames[i] for i in known], IVECTOR_COMPONENTS, seed)
    stats = mixtures.statistics(mixture, progress("scoring the mixture", frames, len(frames)))
    rank = max(min(IVECTOR_RANK, len(known) // 10), 2)
    found = mixtures.factors(stats.of(test), mixtures.factor_loadings(stats.of(known), rank, seed))
    return np.asarray(normalize(found - found.mean(axis=0)))


def clusters(vectors: Matrix, count: int, seed: int) -> NDArray[Any]:
    if count in (1, len(vectors)):
        return np.arange(len(vectors)) % count
    clustering = SpectralClustering(
        count,
        affinity="nearest_neighbors",
        n_neighbors=max(min(NEIGHBOURS, len(vectors) // count), 2),
        assign_labels="cluster_qr",
        random_state=seed,
    )
    # It warns if the graph falls apart, which is just what distinct speakers should make it do.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return np.asarray(clustering.fit_predict(vectors))


def _pieces(study: Study, name: str, extract: Callable[[Utterance], list[Matrix]]) -> Pieces:
    found = list(study.features(name, extract))
    rows = np.repeat(np.arange(len(found)), [len(each) for each in found])
    is_test = np.isin(rows, study.rows("test"))
    if not is_test.any():
        raise UnsupportedError(f"no test recording has {MIN_RECORDING_S:g} s of speech")
    study.require_both_classes(rows[~is_test], "train")
    features = [piece for each in found for piece in each]
    return Pieces(features, rows, np.flatnonzero(~is_test), np.flatnonzero(is_test))


def _compare(utterance: Utterance) -> list[Matrix]:
    return [descriptors.smile_functionals(each, descriptors.COMPARE) for each in pieces(utterance)]


def _log_mels(utterance: Utterance) -> list[Matrix]:
    return [descriptors.log_mel(each).astype(np.float16) for each in pieces(utterance)]
