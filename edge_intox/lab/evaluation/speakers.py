"""The protocol's experiments on speaker verification, in fleets of several sizes."""

from collections.abc import Iterator, Sequence

import numpy as np

from edge_intox.lab import statistics
from edge_intox.lab.evaluation.figures import Figure, Row
from edge_intox.lab.features import SessionFeatures
from edge_intox.lab.outcomes import Outcome, outcome
from edge_intox.lab.simulator.cabin import DRIVING_SNRS_DB
from edge_intox.lab.trials import Trial, enroll
from edge_intox.model.folder import Model
from edge_intox.profile.profile import Profile

FLEETS, NAMED_FLEETS = (5, 50), (2, 350)

Profiles = Sequence[Profile]


def picking_the_driver(
    model: Model, trials: Sequence[Trial], profiles: Profiles
) -> Iterator[Figure]:
    """Nobody is named, so the voice must find the profile."""
    section, rng, profiles = (
        "Picking the profile",
        np.random.default_rng(0),
        profiles[: max(FLEETS)],
    )
    for size in _sizes(FLEETS, profiles):
        enrolled, strangers = [], []
        for trial in trials:
            fleet = _others(profiles, {trial.speaker}, size, rng)
            own_fleet = [trial.profile, *fleet[: size - 1]]
            enrolled.append(outcome(model, own_fleet, trial.trip, trial.pair))
            strangers.append(outcome(model, fleet, trial.trip, trial.pair))
        for name, group in (("enrolled", enrolled), ("not enrolled", strangers)):
            row = Row(section, f"among {size}, the driver {name}", group, simulated=False)
            if group is enrolled:
                yield from row.share(
                    "right", lambda t: t.assessed and t.summary.driver == t.speaker
                )
            yield from row.share(
                "wrong", lambda t: t.assessed and t.summary.driver not in (t.speaker, None)
            )
            yield from row.share("alarmed", lambda t: t.alarmed)


def a_named_driver(model: Model, trials: Sequence[Trial], profiles: Profiles) -> Iterator[Figure]:
    """Each trip is heard with its own speaker named, and with each other driver named instead."""
    rng, speakers = np.random.default_rng(0), {trial.speaker for trial in trials}
    drivers = [profile for profile in profiles if profile.name in speakers]
    for size in _sizes(NAMED_FLEETS, profiles):
        own: list[Outcome] = []
        colleagues: list[Outcome] = []
        for index, trial in enumerate(trials):
            fleet = [trial.profile, *_others(profiles, {trial.speaker}, size - 1, rng)]
            own.append(outcome(model, fleet, trial.trip, trial.pair, driver=trial.speaker))
            # A pair's trips, which differ only in noise, share the other drivers out between them.
            for named in drivers[index % len(DRIVING_SNRS_DB) :: len(DRIVING_SNRS_DB)]:
                if named.name != trial.speaker:
                    rest = _others(profiles, {trial.speaker, named.name}, size - 2, rng)
                    fleet, pair = [named, trial.profile, *rest], (trial.pair, named.name)
                    colleagues.append(outcome(model, fleet, trial.trip, pair, driver=named.name))
        for name, group in (("the driver talks", own), ("a colleague talks", colleagues)):
            yield from Row(
                "A named driver", f"among {size}, {name}", group, simulated=False
            ).alarms()


def adding_a_session(model: Model, enrollments: Sequence[SessionFeatures]) -> Iterator[Figure]:
    """Every ordered pair of sessions, of which each would make a profile by itself."""
    usable = [each for each in enrollments if enroll([each], model)]
    samples: dict[bool, list[statistics.Sample]] = {True: [], False: []}
    for first in usable:
        for second in usable:
            if second is not first and (profile := enroll([first, second], model)):
                is_added = len(profile.baseline.sessions) == 2
                samples[first.speaker == second.speaker].append((first.speaker, is_added))
    for name, group in (("the owner's", samples[True]), ("somebody else's", samples[False])):
        if group:
            value, low, high = (round(each, 4) for each in statistics.share(group))
            labels = "Adding a session", name, False, "accepted"
            counts = sum(int(added) for _, added in group), len(group), len(group), len(dict(group))
            yield Figure(*labels, "share", value, low, high, *counts)


def _sizes(wanted: Sequence[int], profiles: Profiles) -> list[int]:
    return sorted({min(size, len(profiles)) for size in wanted} - {0, 1})


def _others(
    profiles: Profiles, but: set[str], count: int, rng: np.random.Generator
) -> list[Profile]:
    others = [profile for profile in profiles if profile.name not in but]
    return [others[index] for index in rng.permutation(len(others))[:count]]
