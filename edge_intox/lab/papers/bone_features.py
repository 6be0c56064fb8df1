"""Bone et al.'s feature sets (sections 2.3 to 2.6) and supervectors (2.8), a row an utterance."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial

import numpy as np

from edge_intox.lab.papers import descriptors, mixtures
from edge_intox.lab.papers.cutting import without_pauses
from edge_intox.lab.papers.functionals import functionals, hierarchical
from edge_intox.lab.papers.rate import duration_norms, rate_features
from edge_intox.lab.papers.study import Matrix, Study, UnsupportedError, Utterance
from edge_intox.lab.parallel import progress
from edge_intox.lab.phones import Phone, phones_of

SUPERVECTOR_COMPONENTS, EIGENCHANNEL_COMPONENTS, EIGENCHANNELS = 512, 256, 4


def feature_set(study: Study, name: str) -> Matrix:
    return np.hstack(list(_parts(study, name)), dtype=np.float32)


def _parts(study: Study, name: str) -> Iterator[Matrix]:
    if name in ("opensmile", "all"):
        yield np.array(list(study.features("openSMILE 2011", _smile_functionals)))
    if name in ("praat", "hierarchical", "all"):
        plain, nested = zip(*study.features("Praat", _praat), strict=True)
        yield np.array(nested)
        if name != "hierarchical":
            yield np.array(plain)
    if name in ("hierarchical", "all"):
        yield np.array(list(study.features("hierarchical openSMILE", _smile_hierarchical)))
    if name == "rate":
        yield _rate(study)
    if name == "all":
        with suppress(UnsupportedError):
            yield _rate(study)


def _smile_functionals(utterance: Utterance) -> Matrix:
    return descriptors.smile_functionals(without_pauses(utterance), descriptors.CHALLENGE_2011)


def _smile_hierarchical(utterance: Utterance) -> Matrix:
    return _flat(hierarchical(descriptors.smile_contours(without_pauses(utterance))))


def _praat(utterance: Utterance) -> tuple[Matrix, Matrix]:
    contours = descriptors.praat_contours(without_pauses(utterance))
    return _flat(functionals(contours)), _flat(hierarchical(contours))


def _flat(features: Matrix) -> Matrix:
    return features.ravel().astype(np.float32)


def alignments(study: Study) -> list[list[Phone]]:
    return list(study.features("aligning phones", _phones))


def _phones(utterance: Utterance) -> list[Phone]:
    return phones_of(utterance.path, utterance.words, max_unknown=0)


def _rate(study: Study) -> Matrix:
    phones, train = alignments(study), study.rows("train")
    norms = duration_norms([phones[row] for row in train], study.labels[train])
    return np.array([rate_features(each, norms) for each in phones])


def mean_supervectors(study: Study) -> Matrix:
    """Each mean counts by its component's weight, as in Campbell et al.'s linear kernel."""
    stats = _statistics(study, SUPERVECTOR_COMPONENTS)
    weights = stats.counts[study.rows("train")].sum(axis=0)
    shifts = mixtures.adapted_shifts(stats) * np.sqrt(weights / weights.sum())[:, None]
    return np.asarray(shifts.reshape(len(shifts), -1))


def posterior_supervectors(study: Study) -> Matrix:
    """The Bhattacharyya kernel of two distributions is the linear kernel of their square roots."""
    counts = _statistics(study, SUPERVECTOR_COMPONENTS).counts
    return np.asarray(np.sqrt(counts / counts.sum(axis=1, keepdims=True)))


def eigenchannel_factors(study: Study) -> Matrix:
    stats = within_speakers(_statistics(study, EIGENCHANNEL_COMPONENTS), study.speakers)
    known = stats.of(study.rows("train", "dev"))
    return mixtures.factors(stats, mixtures.factor_loadings(known, EIGENCHANNELS, study.seed))


def within_speakers(stats: mixtures.Statistics, speakers: Matrix) -> mixtures.Statistics:
    """Take the sums about each speaker's own adapted means."""
    sums = stats.sums.copy()
    for speaker in np.unique(speakers):
        counts, own_sums = stats.of(own := speakers == speaker)
        shift = mixtures.adapted_shifts(mixtures.Statistics(counts.sum(0), own_sums.sum(0)))
        sums[own] -= counts[..., None] * shift
    return mixtures.Statistics(stats.counts, sums)


def _statistics(study: Study, components: int) -> mixtures.Statistics:
    return study.cached(("statistics", components), partial(_gather, study, components))


def _gather(study: Study, components: int) -> mixtures.Statistics:
    frames = list(study.features("MFCCs", _mfccs))
    training = [frames[row] for row in study.rows("train")]
    mixture = mixtures.background_model(training, components, study.seed)
    return mixtures.statistics(mixture, progress("scoring the mixture", frames, len(frames)))


def _mfccs(utterance: Utterance) -> Matrix:
    return descriptors.mfccs(descriptors.log_mel(without_pauses(utterance)))
