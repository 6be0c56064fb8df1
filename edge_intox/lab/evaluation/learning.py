"""Trips in the order of time, each scored with what the earlier ones taught."""

import dataclasses
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta

from msgspec.structs import replace

from edge_intox.lab.evaluation.figures import Figure, Row
from edge_intox.lab.features import ENROLLMENT, NATURAL, SessionFeatures
from edge_intox.lab.outcomes import Outcome, outcome
from edge_intox.lab.simulator.cabin import DRIVING_SNRS_DB
from edge_intox.lab.trials import enroll
from edge_intox.model.folder import Model
from edge_intox.profile.history import History

FIRST_DAY = datetime(2000, 1, 1, tzinfo=UTC)
IMPAIRED_EVERY = 3

# One session, by its condition and SNR.
Versions = dict[tuple[str, float], SessionFeatures]


def learned_baselines(
    model: Model,
    sessions: Sequence[SessionFeatures],
    section: str,
    impaired: str,
    lombard: str,
) -> Iterator[Figure]:
    """The same trips three ways. Each follows at least one that could be learned from."""
    histories = {
        "no learning": None,
        "learned from sober trips": (NATURAL,),
        "a third of those impaired": (impaired, *[NATURAL] * (IMPAIRED_EVERY - 1)),
    }
    tested = {"sober": NATURAL, "Lombard speech": lombard, "prosody only, dose 2": impaired}
    for history_name, taught in histories.items():
        trips: dict[str, list[Outcome]] = defaultdict(list)
        for number, drive in enumerate(_orders(sessions)):
            for each in _in_order(model, *drive, taught, list(tested.values()), number):
                trips[each.trip.condition].append(each)
        for name, condition in tested.items():
            simulated = condition != NATURAL or impaired in (taught or ())
            row = Row(section, f"{history_name}: {name}", trips[condition], simulated=simulated)
            yield from row.detection(trips[NATURAL]) if condition == impaired else row.alarms()


def _orders(sessions: Sequence[SessionFeatures]) -> Iterator[tuple[Versions, list[Versions], int]]:
    """Each speaker's sessions in time. Without times, each in turn is taken for the first."""
    speakers: dict[str, dict[int, Versions]] = defaultdict(lambda: defaultdict(dict))
    for each in sessions:
        if not each.occasion.intoxicated:
            speakers[each.speaker][each.order][each.condition, each.snr_db] = each
    for own in speakers.values():
        ordered = [
            own[order] for order in sorted(own) if (NATURAL, DRIVING_SNRS_DB[0]) in own[order]
        ]
        is_dated = all(version.time for each in ordered for version in each.values())
        for first in range(len(ordered))[: 1 if is_dated else None]:
            for road in range(len(DRIVING_SNRS_DB)):
                yield ordered[first], ordered[first + 1 :] + ordered[:first], road


def _in_order(
    model: Model,
    first: Versions,
    later: Sequence[Versions],
    road: int,
    taught: Sequence[str] | None,
    tested: Sequence[str],
    number: int,
) -> Iterator[Outcome]:
    enrollments = [each for each in first.values() if each.condition == ENROLLMENT]
    if not (enrolled := enroll(enrollments, model)):
        return
    history = History(FIRST_DAY)
    for place, versions in enumerate(later):
        snr_db = DRIVING_SNRS_DB[(road + place) % len(DRIVING_SNRS_DB)]
        profile = dataclasses.replace(enrolled, history=history)
        for condition in tested if place else ():
            trip = versions[condition, snr_db]
            yield outcome(model, [profile], trip, (trip.speaker, enrollments[0].order, trip.order))
        if taught:
            trip = versions[taught[(number + place) % len(taught)], snr_db]
            for _, past in outcome(model, [profile], trip).lessons:
                time = trip.time or FIRST_DAY + timedelta(days=place)
                history = (
                    history.with_trip(str(place), replace(past, time=time)) if past else history
                )
