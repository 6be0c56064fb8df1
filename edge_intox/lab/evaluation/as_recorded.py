"""`evaluate --as-recorded`: every speaker's recordings as they are, with the base install."""

import itertools
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from edge_intox.config import Config
from edge_intox.errors import CorpusError
from edge_intox.lab.cache import DiskCache
from edge_intox.lab.corpus.cohorts import EVERY_ROLE, listed, recognized
from edge_intox.lab.corpus.marking import any_simulated
from edge_intox.lab.corpus.sessions import (
    LIMIT_PERMILLE,
    SPLITS,
    Session,
    by_speaker,
    with_a_sober_trip,
)
from edge_intox.lab.evaluation.figures import Figure, Row
from edge_intox.lab.evaluation.results import LABELLED, Results
from edge_intox.lab.features import NATURAL, SessionFeatures
from edge_intox.lab.outcomes import outcome
from edge_intox.lab.recorded import as_recorded
from edge_intox.lab.trials import trials
from edge_intox.model.folder import Model

UNDER_THE_LIMIT = f"after drinking, at up to {LIMIT_PERMILLE} per mille"


def evaluate_as_recorded(
    sessions: Sequence[Session], model: Model, config: Config, work: Path
) -> Results:
    model.calibration.thresholds.configured(config.alarm)  # raises before the long part
    speakers = [with_a_sober_trip(own) for split in SPLITS for own in by_speaker(sessions, split)]
    extracted = DiskCache(work).map("extracting features", partial(_extract, model), speakers)
    tested = list(trials(itertools.chain.from_iterable(extracted), model, NATURAL))
    if not tested:
        raise CorpusError(
            "no speaker has 30 s of sober speech to enroll with, and another session to score. "
            "Give longer recordings, and check the session column."
        )
    trips = [(t, outcome(model, [t.profile], t.trip, t.pair, config=config)) for t in tested]
    sober = [(trial, trip) for trial, trip in trips if not trial.trip.occasion.drank]
    drank = [(trial, trip) for trial, trip in trips if trial.trip.occasion.drank]
    intoxicated = [trip for trial, trip in drank if trial.intoxicated]
    sober_trips = [trip for _, trip in sober]
    simulated = {
        label: any_simulated(each for each in sessions if bool(each.occasion.intoxicated) == label)
        for label in (False, True)
    }
    is_any_simulated = any(simulated.values())

    def figures() -> Iterator[Figure]:
        for name, same_day in (("all, on another day", False), ("on the enrollment's day", True)):
            group = [trip for trial, trip in sober if trial.same_day == same_day]
            yield from Row("Sober trips", name, group, simulated=simulated[False]).alarms()
        row = Row("Impaired trips", LABELLED, intoxicated, simulated=is_any_simulated)
        yield from row.detection(sober_trips)
        group = [trip for trial, trip in drank if not trial.intoxicated]
        row = Row("Impaired trips", UNDER_THE_LIMIT, group, simulated=simulated[False])
        yield from row.detection(sober_trips)

    notes = []
    if not intoxicated or simulated[True]:
        lack = "only simulated" if intoxicated else "no"
        notes.append(f"sensitivity to real alcohol: {lack} intoxicated speech was scored")
    if left := {each.occasion.speaker for each in sessions} - {trial.speaker for trial in tested}:
        notes.append(f"{listed(left)}: each needs 30 s sober to enroll, and another session")
    if seen := recognized(sessions, model.spec.cohorts, EVERY_ROLE, *SPLITS):
        notes.append(
            f"new speakers alone: {listed(seen)} helped to make this model, and flatter it"
        )
    impaired = {LABELLED + " (simulated)" * is_any_simulated: intoxicated}
    return Results(model.basis, model.version, "all", list(figures()), notes, sober_trips, impaired)


def _extract(model: Model, own: Sequence[Session]) -> list[SessionFeatures]:
    features: list[SessionFeatures] = []
    for order, session in enumerate(own):
        features += as_recorded(model, session, order, session.blocks())
    return features
