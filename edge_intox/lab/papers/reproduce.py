"""`edge-intox reproduce`: runs each row's system, and scores it. Only this holds test labels."""

import logging
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from edge_intox.audio.recording import stated_seconds
from edge_intox.errors import CorpusError
from edge_intox.lab import statistics
from edge_intox.lab.cache import DiskCache
from edge_intox.lab.corpus.cohorts import EVERY_ROLE, listed, recognized
from edge_intox.lab.corpus.marking import any_simulated
from edge_intox.lab.corpus.sessions import SPLITS, Session
from edge_intox.lab.papers import bone, shipped, wang
from edge_intox.lab.papers.bone_features import alignments
from edge_intox.lab.papers.simulated import simulated_corpus
from edge_intox.lab.papers.study import Study, UnsupportedError, Utterance, Verdicts
from edge_intox.lab.papers.tables import ROWS, Row
from edge_intox.model.folder import Model

PAPERS_SCHEDULE = wang.Schedule(epochs=50, runs=3)
# A recording is one utterance, and is held in memory whole. ALC's longest is about a minute.
MAX_RECORDING_S = 600

# A speaker, whether they were intoxicated, and whether they were taken to be.
Trial = tuple[str, bool, bool]

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Plan:
    systems: Collection[str]
    schedule: wang.Schedule
    model: Model
    seed: int


def reproduce(sessions: Sequence[Session], plan: Plan, cache: DiskCache) -> Iterator[Row]:
    for path in (path for session in sessions for path in session.paths):
        _require_short(path)
    # Before the simulator replaces the recordings that they are recognized by.
    seen = recognized(sessions, plan.model.spec.cohorts, EVERY_ROLE, "test")
    unlabelled = all(session.occasion.intoxicated is None for session in sessions)
    simulated = unlabelled or any_simulated(sessions)
    if unlabelled:
        sessions = simulated_corpus(sessions, cache, plan.seed)
    sessions = [each for each in sessions if not each.occasion.control]  # neither paper used them
    study, truth = study_of(sessions, cache, plan.seed)

    rows = [row for row in ROWS if row.system in plan.systems]
    for number, row in enumerate(rows, start=1):
        log.info("row %d of %d: %s, %s", number, len(rows), row.system, row.normalization)
        try:
            if row.paper:
                trials = [
                    (study.speakers[index], truth[index], verdict)
                    for index, verdict in zip(*_verdicts(study, row, plan.schedule), strict=True)
                ]
                row = _scored(replace(row, note=_departure(study, row, plan.schedule)), trials)
            elif seen:
                raise UnsupportedError(
                    f"{listed(seen)} of the test split made this model. Give another --model, or "
                    "leave them out"
                )
            else:
                row = _detector(row, shipped.trips(sessions, plan.model))
        except UnsupportedError as reason:
            row = replace(row, note=str(reason))
        yield replace(row, simulated=simulated)


def study_of(sessions: Sequence[Session], cache: DiskCache, seed: int) -> tuple[Study, list[bool]]:
    """Return what the systems may know, and every utterance's label."""
    labelled = []
    for session in sessions:
        who = session.occasion
        for path in session.paths:
            words = session.words[path]
            utterance = Utterance(path, words, who.speaker, who.split, who.unpaired)
            labelled.append((utterance, bool(who.intoxicated)))
    labelled.sort(key=lambda each: (SPLITS.index(each[0].split), each[0].speaker, each[0].path))
    known = np.array([label for each, label in labelled if each.split != "test"], bool)
    study = Study([each for each, _ in labelled], known, cache, seed)
    return study, [label for _, label in labelled]


def _require_short(path: Path) -> None:
    """Fail now, and not hours into the run."""
    if (seconds := stated_seconds(path)) > MAX_RECORDING_S:
        raise CorpusError(
            f'"{path}" lasts {seconds:.0f} s. The papers judge single utterances: cut it into '
            f"recordings of a few sentences, and of {MAX_RECORDING_S} s at most."
        )


def _verdicts(study: Study, row: Row, schedule: wang.Schedule) -> Verdicts:
    if row.system == "compare":
        return wang.compare_verdicts(study, row.normalization)
    if row.system == "resnet":
        return wang.resnet_verdicts(study, row.normalization, schedule)
    return bone.verdicts(study, row.system, row.normalization, row.split)


def _departure(study: Study, row: Row, schedule: wang.Schedule) -> str | None:
    if row.system == "resnet" and schedule != PAPERS_SCHEDULE:
        given = f"--epochs {schedule.epochs} --runs {schedule.runs}"
        return "{}, where the paper has {} and {}".format(given, *PAPERS_SCHEDULE)
    if row.system in ("rate", "all"):
        aligned = study.cached("aligned", lambda: list(map(bool, alignments(study))))
        if missing := aligned.count(False):
            return (
                f"{missing} of {len(aligned)} recordings have no alignment, and so no speech rate"
            )
    return None


def _detector(row: Row, trips: Sequence[shipped.Trip]) -> Row:
    """A window is as long as Wang's pieces. Skipping one is no way out: it counts as a miss."""

    def trial(trip: shipped.Trip, score: float | None) -> Trial:
        return trip.occasion.speaker, bool(trip.occasion.intoxicated), (score or 0) > 0

    windows = [(trip, score) for trip in trips for score in trip.scores]
    row = _scored(row, [trial(*window) for window in windows])
    by_trip = _uar(trial(trip, trip.evidence) for trip in trips).value
    skipped = np.mean([score is None for _, score in windows])
    speakers = len({trip.occasion.speaker for trip in trips})
    note = f"by the window, of which {skipped:.0%} were skipped; {by_trip:.1%} by the session"
    return replace(row, note=f"{note}; speakers enrolled: {speakers}")


def _scored(row: Row, trials: Iterable[Trial]) -> Row:
    uar, low, high = (round(value, 4) for value in _uar(trials))
    return replace(row, uar=uar, low=low, high=high)


def _uar(trials: Iterable[Trial]) -> statistics.Estimate:
    classes: dict[bool, list[statistics.Sample]] = {True: [], False: []}
    for speaker, intoxicated, verdict in trials:
        classes[intoxicated].append((speaker, float(verdict == intoxicated)))
    if not all(classes.values()):
        raise UnsupportedError("there is no sober, or no intoxicated, speech to test on")
    return statistics.uar(classes[True], classes[False])
