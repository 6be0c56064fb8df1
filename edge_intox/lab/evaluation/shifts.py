"""Whole sober shifts: a parked check, and then talk on every road, twice over."""

import dataclasses
from collections import defaultdict
from collections.abc import Iterator, Sequence

from edge_intox.frontend.segmenter import WINDOW_S
from edge_intox.lab import statistics
from edge_intox.lab.evaluation.figures import Figure, Row
from edge_intox.lab.outcomes import check_outcome, outcome
from edge_intox.lab.trials import Trial, with_task
from edge_intox.model.extractor import Extracted
from edge_intox.model.folder import Model

ROUNDS = 2


def sober_shifts(
    model: Model, parked: Sequence[Trial], driving: Sequence[Trial]
) -> Iterator[Figure]:
    """The trip hears the check too. Silences change no evidence, so there are none."""
    talk: dict[object, list[Extracted]] = defaultdict(list)
    for trial in driving:
        talk[trial.pair] += trial.trip.stream
    checks = {}
    for trial in (each for each in parked if each.pair in talk):
        stream = trial.trip.stream + talk[trial.pair] * ROUNDS
        shift = dataclasses.replace(trial.trip, stream=stream)
        check = check_outcome(model, with_task(trial, model), spoken=True)
        checks[outcome(model, [trial.profile], shift, trial.pair)] = check
    row = Row("Sober shifts", "a spoken check, then talk", list(checks), simulated=False)
    yield from row.share("ever alarmed", lambda t: t.alarmed or checks[t].alarmed)
    yield from row.share("ever referred", lambda t: t.ever_referred or checks[t].referred)
    yield from row.share("referred in a summary", lambda t: t.referred or checks[t].referred)
    if talk_s := [(shift.speaker, len(shift.scored) * WINDOW_S) for shift in checks]:
        yield row.figure("median speech", "seconds", statistics.median(talk_s))
