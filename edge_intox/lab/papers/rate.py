"""Bone et al.'s speech rate features (section 2.6)."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from edge_intox.lab.papers.functionals import NAMES, functionals
from edge_intox.lab.papers.study import Labels, Matrix, UnsupportedError
from edge_intox.lab.phones import Phone

FEATURES = 103
# A phone needs 1,000 instances in training. In a small corpus, it needs about the same share.
MIN_INSTANCES, MIN_SHARE = 1000, 0.0025
# Aligners work in steps of this, so a brief phone's durations can be all alike.
MIN_SPREAD_S = 0.01

# For each phone, four rows of a centre and a spread: by moments and by quartiles, of each class.
Norms = dict[str, Matrix]


def duration_norms(utterances: Sequence[Sequence[Phone]], labels: Labels) -> Norms:
    durations: dict[str, tuple[list[float], list[float]]] = defaultdict(lambda: ([], []))
    for phones, intoxicated in zip(utterances, labels, strict=True):
        for phone in phones:
            if phone.kind != "pause":
                durations[phone.label][int(intoxicated)].append(phone.end_s - phone.start_s)
    least = min(MIN_INSTANCES, MIN_SHARE * sum(map(len, utterances)))
    norms = {
        label: np.array([row for each in classes for row in _norms(each)])
        for label, classes in durations.items()
        if all(classes) and sum(map(len, classes)) >= least
    }
    if not norms:
        raise UnsupportedError("needs English transcripts, or ALC's alignments")
    return norms


def rate_features(phones: Sequence[Phone], norms: Norms) -> Matrix:
    """They are all missing for an utterance that could not be aligned."""
    known = [phone for phone in phones if phone.label in norms]
    if len(known) < 2:
        return np.full(FEATURES, np.nan)
    centres, spreads = np.array([norms[phone.label] for phone in known]).T
    contours = (np.array([phone.end_s - phone.start_s for phone in known]) - centres) / spreads
    # The mean of a difference says only where it began and ended.
    changes = functionals(np.diff(contours))[:, 1 : len(NAMES)]
    return np.concatenate([functionals(contours).ravel(), changes.ravel(), _ratios(phones)])


def _norms(durations: list[float]) -> list[tuple[float, float]]:
    lower, median, upper = np.quantile(durations, [0.25, 0.5, 0.75])
    mean, deviation = float(np.mean(durations)), float(np.std(durations))
    return [(mean, max(deviation, MIN_SPREAD_S)), (median, max(upper - lower, MIN_SPREAD_S))]


def _ratios(phones: Sequence[Phone]) -> list[float]:
    """Consonants to vowels, in all and on average; and pauses within the speech to the speech."""
    spoken = [index for index, phone in enumerate(phones) if phone.kind != "pause"]
    consonants, vowels, pauses = (
        [
            each.end_s - each.start_s
            for each in phones[spoken[0] : spoken[-1] + 1]
            if each.kind == kind
        ]
        for kind in ("consonant", "vowel", "pause")
    )
    pausing = sum(pauses) / sum(consonants + vowels)
    if not (consonants and vowels):
        return [np.nan, np.nan, pausing]
    ratio = sum(consonants) / sum(vowels)
    return [ratio, ratio * len(vowels) / len(consonants), pausing]
