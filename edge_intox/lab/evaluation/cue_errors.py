"""How well the cues measure the voice, and nothing else."""

import math
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from edge_intox.lab import statistics
from edge_intox.lab.corpus.sessions import Session
from edge_intox.lab.evaluation.figures import Figure, Row
from edge_intox.lab.features import ENROLLMENT, SessionFeatures
from edge_intox.lab.outcomes import Outcome, outcome
from edge_intox.lab.phones import phones_of
from edge_intox.lab.trials import Trial, enroll
from edge_intox.model.folder import Model

# By their keys in a summary.
CUES = {
    "f0_semitones": "pitch",
    "f0_range_percent": "pitch range",
    "duration_percent": "tempo",
    "pause_count_percent": "pause count",
    "pause_length_percent": "pause length",
}
MIN_ALIGNED_PHONES = 200

# By speaker, and the session's place among theirs.
AlignedTempos = Mapping[tuple[str, int], float]


def errors(
    model: Model,
    sessions: Sequence[SessionFeatures],
    conditions: Mapping[str, str],
    sober: Sequence[Outcome],
) -> Iterator[Figure]:
    """Each session against itself when parked: the root mean square of the change in each cue, in
    standard deviations of that change in a sober trip on another day."""
    profiles = {
        (each.speaker, each.order): enroll([each], model)
        for each in sessions
        if each.condition == ENROLLMENT and each.speaker in {trip.speaker for trip in sober}
    }
    for name, condition in conditions.items():
        twins = [
            outcome(model, [profile], trip)
            for trip in sessions
            if trip.condition == condition and (profile := profiles.get((trip.speaker, trip.order)))
        ]
        twins = [each for each in twins if each.assessed]
        row = Row("The cues' errors, in sober sds", name, twins, simulated=False)
        for key, cue in CUES.items():
            usual = [each.cues[key] for each in sober if key in each.cues]
            measured = [each for each in twins if key in each.cues]
            if measured and len(usual) > 1 and (variance := float(np.var(usual))):
                squares = [(t.speaker, t.cues[key] ** 2 / variance) for t in measured]
                yield row.figure(cue, "number", statistics.root_mean(squares))


def tempo(trips: Sequence[tuple[Trial, Outcome]], aligned: AlignedTempos) -> Iterator[Figure]:
    """The change reported between a speaker's sessions, against that in their alignments."""
    points, used = [], []
    for trial, trip in trips:
        before, after = (aligned.get((trial.speaker, each)) for each in trial.pair[1:])
        if before and after and trip.assessed and "duration_percent" in trip.cues:
            reported = math.log1p(trip.cues["duration_percent"] / 100)
            points.append((trial.speaker, math.log(after / before), reported))
            used.append(trip)
    if len({x for _, x, _ in points}) > 2:
        row = Row("Tempo against alignments", "between real sessions", used, simulated=False)
        for measure, estimate in zip(("slope", "r"), statistics.line(points), strict=True):
            yield row.figure(measure, "number", estimate)


def aligned_phone_s(session: Session) -> float | None:
    """The mean length of a phone, by forced alignment of the clean recordings."""
    lengths = [
        phone.end_s - phone.start_s
        for path in session.paths
        for phone in phones_of(path, session.words.get(path, ""))
        if phone.kind != "pause"
    ]
    return float(np.mean(lengths)) if len(lengths) >= MIN_ALIGNED_PHONES else None
