"""`evaluate --as-recorded`: every speaker's recordings as they are, with the base install."""

import itertools
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from edge_intox.errors import CorpusError
from edge_intox.lab.cache import DiskCache
from edge_intox.lab.corpus.cohorts import EVERY_ROLE, listed, recognized
from edge_intox.lab.corpus.marking import any_simulated
from edge_intox.lab.corpus.sessions import SPLITS, Session, by_speaker, with_a_sober_trip
from edge_intox.lab.evaluation.figures import Figure, Row
from edge_intox.lab.evaluation.results import LABELLED, Results
from edge_intox.lab.features import NATURAL, SessionFeatures
from edge_intox.lab.outcomes import outcomes
from edge_intox.lab.recorded import as_recorded
from edge_intox.lab.trials import trials
from edge_intox.model.folder import Model


def evaluate_as_recorded(sessions: Sequence[Session], model: Model, work: Path) -> Results:
    speakers = [with_a_sober_trip(own) for split in SPLITS for own in by_speaker(sessions, split)]
    extracted = DiskCache(work).map("extracting features", partial(_extract, model), speakers)
    tested = list(trials(itertools.chain.from_iterable(extracted), model, NATURAL))
    if not tested:
        raise CorpusError(
            "no speaker has 30 s of sober speech to enroll with, and another session to score. "
            "Give longer recordings, and check the session column."
        )
    trips = list(zip(tested, outcomes(model, tested), strict=True))
    sober = [trip for trial, trip in trips if not trial.intoxicated]
    intoxicated = [trip for trial, trip in trips if trial.intoxicated]
    simulated = {
        label: any_simulated(each for each in sessions if bool(each.occasion.intoxicated) == label)
        for label in (False, True)
    }
    is_any_simulated = any(simulated.values())

    def figures() -> Iterator[Figure]:
        for name, same_day in (("all, on another day", False), ("on the enrollment's day", True)):
            group = [
                t for trial, t in trips if not trial.intoxicated and trial.same_day == same_day
            ]
            yield from Row("Sober trips", name, group, simulated=simulated[False]).alarms()
        row = Row("Impaired trips", LABELLED, intoxicated, simulated=is_any_simulated)
        yield from row.detection(sober)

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
    return Results(model.basis, model.version, "all", list(figures()), notes, sober, impaired)


def _extract(model: Model, own: Sequence[Session]) -> list[SessionFeatures]:
    return [
        features
        for order, session in enumerate(own)
        for features in as_recorded(model, session, order, np.concatenate(session.utterances()))
    ]
