"""`edge-intox adapt`: a new head and thresholds for a network, from labelled recordings."""

import dataclasses
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from edge_intox.errors import CorpusError
from edge_intox.lab import statistics
from edge_intox.lab.adaptation.extraction import NOISY, speaker_features
from edge_intox.lab.adaptation.fit import LabelledTrip, Trips, fit, folds
from edge_intox.lab.adaptation.permutation import p_value
from edge_intox.lab.calibration.deltas import scored_deltas
from edge_intox.lab.calibration.sober import scarcity_notes
from edge_intox.lab.calibration.thresholds import fit_thresholds
from edge_intox.lab.corpus.cohorts import FITTED, recognized, with_cohort
from edge_intox.lab.corpus.marking import SIMULATED_NOTE, any_simulated
from edge_intox.lab.corpus.sessions import (
    LIMIT_PERMILLE,
    Session,
    by_speaker,
)
from edge_intox.lab.corpus.splits import HOW_TO_SPLIT
from edge_intox.lab.features import NATURAL, SessionFeatures
from edge_intox.lab.outcomes import Outcome, final_evidence, outcomes
from edge_intox.lab.parallel import run_all
from edge_intox.lab.simulator.noise import synthesized_notes
from edge_intox.lab.statistics import Estimate
from edge_intox.lab.trials import Trial, trials
from edge_intox.model.calibration import Thresholds
from edge_intox.model.folder import HEAD, Model, read_files, sha256, write_folder
from edge_intox.model.spec import ModelSpec

MIN_SPEAKERS = 10
MAX_P_VALUE = 0.02


class FalseAlarms(NamedTuple):
    """Among the sober trips of held-out speakers."""

    condition: str
    trips: int
    before: int
    after: int


@dataclass(frozen=True)
class Adaptation:
    speakers: int
    before: Estimate  # trip AUC
    after: Estimate
    gain: Estimate
    p_value: float
    false_alarms: list[FalseAlarms]
    spec: ModelSpec
    files: dict[str, bytes]

    @property
    def is_better(self) -> bool:
        return is_clear_of_chance(self.after, self.gain, self.p_value)

    def write(self, folder: Path) -> None:
        write_folder(folder, self.spec, self.files)


def is_clear_of_chance(auc: Estimate, gain: Estimate, p_value: float) -> bool:
    return gain.low > 0 and auc.low > 0.5 and p_value <= MAX_P_VALUE


def adapt(
    sessions: Sequence[Session], parent: Path, target_rate: float, noise: Path | None = None
) -> Adaptation:
    model = Model.load(parent)
    old, files = model.calibration, read_files(parent, model.spec)
    if not any(session.occasion.intoxicated for session in sessions):
        raise CorpusError(
            "no recording counts as intoxicated. Give some the label intoxicated, or a "
            f"bac_permille above {LIMIT_PERMILLE}."
        )
    speakers = [*by_speaker(sessions, "train"), *by_speaker(sessions, "dev")]
    _require({s.occasion.speaker for each in speakers for s in each if s.occasion.intoxicated})
    simulated = any_simulated(session for own in speakers for session in own)
    notes = [SIMULATED_NOTE] * simulated + synthesized_notes(noise, "train")
    extracted = run_all("extracting features", partial(speaker_features, model, noise), speakers)
    features = [session for speaker in extracted for session in speaker]
    recorded, noisy = (_trips(features, model, condition) for condition in (NATURAL, NOISY))
    both = {trip.speaker for trip in recorded if trip.intoxicated}
    both &= {trip.speaker for trip in recorded if not trip.intoxicated}
    _require(both)

    trips = [*recorded, *noisy]
    final = fit(trips, old, simulated=simulated)
    thresholds = fit_thresholds(
        final.sober, final.calibration, old.thresholds, target_rate, labelled=True
    )
    tested = [trip.deltas.trial for trip in trips]
    before = dict(zip(tested, outcomes(model, tested), strict=True))
    after = dict(_cross_validated(trips, features, model, thresholds, simulated))
    # Somebody who set the parent's weights is no evidence about new drivers.
    familiar = recognized(sessions, model.spec.cohorts, FITTED, "train", "dev")
    alarms = [
        (trial.speaker, trip.alarmed)
        for trial, trip in after.items()
        if not (trial.intoxicated or trial.same_day or trial.speaker in familiar)
    ]
    supported = max(thresholds.false_alarm_rate, statistics.upper_bound(alarms))

    files[HEAD] = final.head(model.head).to_bytes()
    spec = replace(
        model.spec,
        basis="simulated" if simulated else "recorded",
        sha256=model.spec.sha256 | {HEAD: sha256(files[HEAD])},
        calibration=replace(
            final.calibration, thresholds=replace(thresholds, false_alarm_rate=supported)
        ),
        provenance=model.spec.provenance | {"adapted_on_speakers": len(both)},
        notes=scarcity_notes(final.sober) + notes,
        cohorts=with_cohort(model.spec.cohorts, "adapted", speakers),
    )
    old_auc, new_auc = _auc(before), _auc(after)
    return Adaptation(
        len(both),
        statistics.estimate(old_auc),
        statistics.estimate(new_auc),
        statistics.estimate(new_auc - old_auc),
        p_value(recorded, old, simulated=simulated),
        list(_false_alarms(before, after)),
        spec,
        files,
    )


def _trips(features: Sequence[SessionFeatures], model: Model, condition: str) -> Trips:
    scored = scored_deltas(trials(features, model, condition), model)
    return [LabelledTrip.of(deltas, model) for deltas in scored]


def _cross_validated(
    trips: Trips,
    features: Sequence[SessionFeatures],
    parent: Model,
    thresholds: Thresholds,
    simulated: bool,
) -> Iterator[tuple[Trial, Outcome]]:
    """Each trip through the detector, with a head and a scorer that were fitted on the others."""
    for known, held_out in folds(trips):
        fitted = fit(known, parent.calibration, simulated=simulated)
        model = parent.recalibrated(replace(fitted.calibration, thresholds=thresholds))
        model = dataclasses.replace(model, head=fitted.head(parent.head))
        wanted = {(t.deltas.trial.enrollment, t.deltas.trial.trip): t for t in held_out}
        names = {trip.speaker for trip in held_out}
        own = [session for session in features if session.speaker in names]
        for trial in (*trials(own, model, NATURAL), *trials(own, model, NOISY)):
            if trip := wanted.get((trial.enrollment, trial.trip)):
                yield trip.deltas.trial, outcomes(model, [trial])[0]


def _auc(trips: dict[Trial, Outcome]) -> np.ndarray:
    """Of the trips as they were recorded."""
    recorded = [each for each in trips.values() if each.trip.condition == NATURAL]
    sober = [each for each in recorded if not each.trip.occasion.intoxicated]
    intoxicated = [each for each in recorded if each.trip.occasion.intoxicated]
    return statistics.resampled_auc(
        final_evidence(intoxicated, sober), final_evidence(sober, sober)
    )


def _false_alarms(
    before: dict[Trial, Outcome], after: dict[Trial, Outcome]
) -> Iterator[FalseAlarms]:
    for condition, name in ((NATURAL, "as recorded"), (NOISY, "with road noise added")):
        sober = [t for t in after if t.trip.condition == condition and not t.intoxicated]
        counts = (sum(trips[trial].alarmed for trial in sober) for trips in (before, after))
        yield FalseAlarms(name, len(sober), *counts)


def _require(speakers: set[str]) -> None:
    if len(speakers) < MIN_SPEAKERS:
        raise CorpusError(
            f"too little data: {len(speakers)} speakers outside the test split have enough speech, "
            f"and adapting needs {MIN_SPEAKERS}. Give each a minute sober and 30 s intoxicated. "
            f"{HOW_TO_SPLIT}"
        )
