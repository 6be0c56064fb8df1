"""Sets the thresholds of speaker verification, with the detector's own verifier."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np
from msgspec.structs import replace
from numpy.typing import ArrayLike

from edge_intox.kernels import Floats
from edge_intox.lab.calibration.sober import ENOUGH_TWO_DAY_SPEAKERS
from edge_intox.lab.features import SessionFeatures
from edge_intox.lab.trials import Trial
from edge_intox.model.calibration import Verification
from edge_intox.network.head import length_normalized
from edge_intox.profile.profile import session_scores
from edge_intox.profile.similarity import compensated, session_threshold
from edge_intox.scoring.alarm import MIN_ALARM_WINDOWS, MIN_WINDOWS
from edge_intox.speaker.verification import SpeakerVerifier, worst_utterance

# The false rejection rate of each test, on a driver's own windows.
WINDOW_REJECTIONS = 0.03
UTTERANCE_REJECTIONS = 0.06
# The false acceptance rate: the share of trips in which somebody else, talking alone, is assessed.
IMPOSTOR_TRIPS = 0.04
# Each profile gives a stranger another chance, so beyond so many the threshold rises.
FEW_PROFILES = 2
# The share of other people's sessions that `enroll --add` takes. At most 2% is promised.
IMPOSTOR_SESSIONS = 0.01
MIN_NUISANCE_SPEAKERS = 8
# This share of the mean variance is added to each axis before whitening. It was chosen on dev
# speakers, each scored by a fit to others.
NUISANCE_RIDGE = 0.3


def fit_verification(
    trials: Sequence[Trial], sessions: Sequence[SessionFeatures], earlier: Verification
) -> Verification:
    """A few speakers may be unlike each other by chance. So they cannot lower the thresholds of
    `earlier`, or replace its session compensation."""
    if len({trial.speaker for trial in trials if not trial.same_day}) >= ENOUGH_TWO_DAY_SPEAKERS:
        return _measured(trials, fit_nuisance(sessions))
    measured = _measured(trials, earlier.nuisance or fit_nuisance(sessions))
    return replace(
        measured,
        cluster=max(measured.cluster, earlier.cluster),
        session=max(measured.session, session_threshold(earlier)),
    )


def _measured(trials: Sequence[Trial], nuisance: list[list[float]]) -> Verification:
    trials = [trial for trial in trials if trial.trip.windows]
    trips = list(dict.fromkeys(trial.trip for trial in trials))
    profiles = list(dict.fromkeys(trial.profile for trial in trials))
    embeddings = {trip: np.array([w.speaker_embedding for w in trip.windows]) for trip in trips}

    # Between two windows: halfway between the tails of target and non-target cosines.
    targets = _neighbours(embeddings.values())
    non_targets = np.concatenate(
        [
            embeddings[other] @ embeddings[one][0]
            for one, other in itertools.combinations(trips, 2)
            if one.speaker != other.speaker
        ]
    )
    cosines = [embeddings[trial.trip] @ trial.profile.speaker_embedding for trial in trials]
    utterances = [
        worst_utterance(window, trial.profile.speaker_embedding)
        for trial in trials
        for window in trial.trip.windows
        if window.utterances
    ]
    coherence = _neighbours(compensated(e, np.array(nuisance)) for e in embeddings.values()).mean()
    thresholds = Verification(
        cluster=0.0,
        window=quantile(np.concatenate(cosines), WINDOW_REJECTIONS),
        utterance=quantile(np.array(utterances or [-1.0]), UTTERANCE_REJECTIONS),
        same_speaker=(quantile(targets, 0.05) + quantile(non_targets, 0.95)) / 2,
        score_std=float(np.mean([np.std(each) for each in cosines])),
        nuisance=nuisance,
        coherence=round(float(coherence.clip(0, 1)), 4),
        few_profiles=FEW_PROFILES,
    )

    # An impostor's trip is assessed if `MIN_WINDOWS` of its windows are accepted. So its score is
    # the lowest among its best so many.
    impostors: list[float] = []
    for trip in trips:
        if len(trip.windows) >= MIN_WINDOWS:
            verifier = SpeakerVerifier(profiles, thresholds)
            bounds = [verifier.score(window).lower_bounds for window in trip.windows]
            is_other = [profile.name != trip.speaker for profile in profiles]
            impostors += np.sort(bounds, axis=0)[-MIN_WINDOWS][is_other].clip(0).tolist()
    names = np.array([profile.name for profile in profiles])
    sessions = session_scores(profiles, thresholds)[names[:, None] != names]
    return replace(
        thresholds,
        cluster=quantile(impostors, 1 - IMPOSTOR_TRIPS),
        session=quantile(sessions, 1 - IMPOSTOR_SESSIONS),
    )


def _neighbours(trips: Iterable[Floats]) -> Floats:
    """The cosine between each window and the next."""
    return np.concatenate([np.vecdot(each[1:], each[:-1]) for each in trips])


def fit_nuisance(sessions: Sequence[SessionFeatures]) -> list[list[float]]:
    """The axes of the covariance of sessions' mean embeddings about their speaker's.

    Training compensates for this too, but on speakers whose variation the network has learned to
    hide. New speakers vary in other directions.
    """
    means, days = defaultdict(list), defaultdict(set)
    for session in sessions:
        if len(windows := session.windows) >= MIN_ALARM_WINDOWS:
            total = np.sum([window.speaker_embedding for window in windows], axis=0)
            means[session.speaker].append(length_normalized(total))
            days[session.speaker].add(session.occasion.name)
    if sum(len(each) > 1 for each in days.values()) < MIN_NUISANCE_SPEAKERS:
        return []
    # In the covariance a speaker counts by the root of their sessions, since a few have very many.
    residuals = np.concatenate(
        [(own - np.mean(own, axis=0)) / len(own) ** 0.25 for own in means.values()]
    )
    variances, axes = np.linalg.eigh(residuals.T @ residuals)
    kept = (variances.clip(0) / (NUISANCE_RIDGE * variances.mean()) + 1) ** -0.5
    rows: list[list[float]] = (axes * np.sqrt(1 - kept)).T.astype(float).round(4).tolist()
    return rows


def quantile(values: ArrayLike, share: float) -> float:
    return round(float(np.quantile(np.asarray(values, float), share)), 4)
