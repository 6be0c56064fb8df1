"""`edge-intox adapt`: a new head and thresholds for an existing network, from labelled recordings.

The recordings are used as they are, since they come from the cars that the model will work in.
"""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from edge_intox.errors import CorpusError
from edge_intox.features.comparisons import z_normalized
from edge_intox.features.cues import NETWORK_SCORE
from edge_intox.lab import statistics
from edge_intox.lab.calibration import components
from edge_intox.lab.calibration.deltas import TrialDeltas, scored_deltas
from edge_intox.lab.calibration.sober import BORROWED_DAYS, conversion, fit_sober, has_other_days
from edge_intox.lab.calibration.thresholds import fit_thresholds
from edge_intox.lab.corpus.sessions import Session, by_speaker, with_a_sober_trip
from edge_intox.lab.features import ENROLLMENT, NATURAL, SessionFeatures, extract, extract_as_stored
from edge_intox.lab.outcomes import Outcome, final_evidence, outcomes
from edge_intox.lab.parallel import run_all
from edge_intox.lab.statistics import Estimate
from edge_intox.lab.trials import trials
from edge_intox.model.calibration import Calibration
from edge_intox.model.folder import HEAD, Model, read_files, sha256, write_folder
from edge_intox.model.spec import ModelSpec
from edge_intox.network.head import Head

MIN_SPEAKERS = 10
FOLDS = 5
# The ridge on the new weights, beside features of unit variance. Windows of one trip are alike,
# so the data is worth far less than its count suggests.
RIDGE_SPEAKERS = 20.0


@dataclass(frozen=True)
class Adaptation:
    speakers: int
    before: Estimate
    after: Estimate
    gain: Estimate
    spec: ModelSpec
    files: dict[str, bytes]

    @property
    def is_better(self) -> bool:
        return self.gain.low > 0 and self.after.low > 0.5

    def write(self, folder: Path) -> None:
        write_folder(folder, self.spec, self.files)


def adapt(sessions: Sequence[Session], parent: Path, false_alarm_rate: float) -> Adaptation:
    model = Model.load(parent)
    files = read_files(parent, model.spec)
    speakers = [*by_speaker(sessions, "train"), *by_speaker(sessions, "dev")]
    _require({s.occasion.speaker for each in speakers for s in each if s.occasion.intoxicated})
    extracted = run_all("extracting features", partial(_extract, model), speakers)
    features = [session for speaker in extracted for session in speaker]
    trips = _deltas(features, model)
    both = {t.trial.speaker for t in trips if t.trial.intoxicated}
    both &= {t.trial.speaker for t in trips if not t.trial.intoxicated}
    _require(both)

    # Cross-validation: each speaker is scored by a head and a calibration fitted on the others.
    names = sorted({trip.trial.speaker for trip in trips}, key=lambda name: (name in both, name))
    held_out: list[Outcome] = []
    for fold in (set(names[start::FOLDS]) for start in range(FOLDS)):
        head, calibration, _ = _refit(
            [each for each in features if each.speaker not in fold], model
        )
        fitted = dataclasses.replace(model.recalibrated(calibration), head=head)
        tested = _deltas([each for each in features if each.speaker in fold], fitted)
        held_out += outcomes(fitted, (each.trial for each in tested))
    before, after = _auc(outcomes(model, (each.trial for each in trips))), _auc(held_out)

    head, calibration, unseen = _refit(features, model)
    sober = [trip for trip in unseen if not trip.trial.intoxicated]
    thresholds = fit_thresholds(sober, calibration, calibration.sober, false_alarm_rate)
    files[HEAD] = head.to_bytes()
    spec = replace(
        model.spec,
        basis="recorded",
        sha256=model.spec.sha256 | {HEAD: sha256(files[HEAD])},
        calibration=replace(calibration, thresholds=thresholds),
        provenance=model.spec.provenance | {"adapted_on_speakers": len(both)},
        notes=[] if has_other_days(sober) else [BORROWED_DAYS],
    )
    old, new, gain = map(statistics.estimate, (before, after, after - before))
    return Adaptation(len(both), old, new, gain, spec, files)


def _extract(model: Model, sessions: Sequence[Session]) -> list[SessionFeatures]:
    features = []
    for order, session in enumerate(with_a_sober_trip(sessions)):
        audio, source = (
            np.concatenate(session.utterances()),
            (session.occasion, order, session.time),
        )
        features.append(SessionFeatures(*source, NATURAL, np.nan, extract(model, audio)))
        if session.occasion.can_enroll:
            stream = extract_as_stored(model, audio)
            features.append(SessionFeatures(*source, ENROLLMENT, np.nan, stream))
    return features


def _refit(
    features: Sequence[SessionFeatures], parent: Model
) -> tuple[Head, Calibration, list[TrialDeltas]]:
    """Also return each trip's out-of-fold deltas: from a head that was fitted without its speaker.

    The calibration is fitted to those, since a head is overconfident on its own speakers.
    """
    trips = _deltas(features, parent)
    unseen: list[TrialDeltas] = []
    names = sorted({trip.trial.speaker for trip in trips})
    for fold in (set(names[start::FOLDS]) for start in range(FOLDS)):
        head = _fit_head([trip for trip in trips if trip.trial.speaker not in fold], parent.head)
        fitted = dataclasses.replace(parent, head=head)
        unseen += _deltas([each for each in features if each.speaker in fold], fitted)

    old = parent.calibration
    sober = fit_sober([trip for trip in unseen if not trip.trial.intoxicated], old.cues, old)
    # Moods and Lombard speech are taken to move the new head as far as they moved the old one.
    convert = conversion(np.array(sober.within_session), old.cues, old)
    mixture = [
        replace(
            each,
            mean=(convert @ each.mean).tolist(),
            covariance=(convert @ each.covariance @ convert.T).tolist(),
        )
        for each in old.components
        if not each.intoxicated
    ]
    calibration = replace(old, sober=sober)
    alcohol = components.recorded_alcohol([t for t in unseen if t.trial.intoxicated], calibration)
    calibration = replace(calibration, components=components.both_hypotheses(mixture, alcohol))
    return _fit_head(trips, parent.head), calibration, unseen


def _fit_head(trips: Sequence[TrialDeltas], old: Head) -> Head:
    """Ridge regression on the normalized embedding and the old score, scaled like the old score."""
    normalized = np.concatenate(
        [
            z_normalized(
                np.array([window.measurements[NETWORK_SCORE] for window in trip.windows]),
                trip.trial.profile.baseline.references[NETWORK_SCORE],
            )
            for trip in trips
        ]
    )
    labels = np.concatenate([np.full(len(trip.cues), trip.trial.intoxicated) for trip in trips])
    weights = np.where(labels, 0.5 / labels.sum(), 0.5 / (~labels).sum())
    scores = old.score(normalized)
    features = np.column_stack([scores / scores.std(), normalized])
    features -= weights @ features
    ridge = RIDGE_SPEAKERS / len({trip.trial.speaker for trip in trips}) * np.eye(features.shape[1])
    fit = np.linalg.solve(
        features.T * weights @ features + ridge, features.T * weights @ (labels - 0.5)
    )
    fit *= scores[~labels].std() / (features[~labels] @ fit).std()
    # A linear term is two hidden units: relu(x) - relu(-x).
    return dataclasses.replace(
        old,
        hidden_weight=np.column_stack([old.hidden_weight, fit[1:], -fit[1:]]),
        hidden_bias=np.append(old.hidden_bias, [0, 0]),
        output_weight=np.append(old.output_weight * fit[0] / scores.std(), [1, -1]),
    )


def _deltas(features: Sequence[SessionFeatures], model: Model) -> list[TrialDeltas]:
    return list(scored_deltas(trials(features, model, NATURAL), model))


def _auc(trips: Sequence[Outcome]) -> np.ndarray:
    sober = [each for each in trips if not each.trip.occasion.intoxicated]
    intoxicated = [each for each in trips if each.trip.occasion.intoxicated]
    return statistics.resampled_auc(
        final_evidence(intoxicated, sober), final_evidence(sober, sober)
    )


def _require(speakers: set[str]) -> None:
    if len(speakers) < MIN_SPEAKERS:
        raise CorpusError(
            f"too little data: {len(speakers)} speakers outside the test split have enough speech, "
            f"and adapting needs {MIN_SPEAKERS}. Give each a minute sober and 30 s intoxicated."
        )
