"""Tempo and pauses, from the network's labels of each frame."""

import math

from edge_intox.features.analysis import WindowAnalysis

# A weight of 1 stands for this much. Most windows have more, and the scorer doubts those with less.
USUAL_SPEECH_S, USUAL_PAUSES = 2.4, 0.4


def speech_weight(window: WindowAnalysis) -> float:
    return window.speech_s / USUAL_SPEECH_S


def log_phone_duration(window: WindowAnalysis) -> float:
    """The log of the seconds that a phone takes, without pauses: the articulation rate, negated."""
    return math.log(window.speech_s / window.phones)


def pause_rate(window: WindowAnalysis) -> float:
    """In 100 phones, so that slower speech does not seem to have fewer. NaN is unknown."""
    return math.nan if window.joins is None else 100 * _pause_count(window) / window.phones


def pause_rate_weight(window: WindowAnalysis) -> float:
    return 0.0 if window.joins is None else speech_weight(window)


def log_pause_length(window: WindowAnalysis) -> float:
    total = sum(certainty * math.log(seconds) for seconds, certainty in window.pauses)
    return total / (_pause_count(window) or 1)


def pause_length_weight(window: WindowAnalysis) -> float:
    return _pause_count(window) / USUAL_PAUSES


def _pause_count(window: WindowAnalysis) -> float:
    return sum(pause.certainty for pause in window.pauses)
