"""Thresholds for a parked check: one decision, on half a minute of speech and no raised voice."""

import dataclasses
from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import replace

from edge_intox.check import CHECK_WINDOWS
from edge_intox.lab.calibration import thresholds as t
from edge_intox.lab.calibration.deltas import TrialDeltas, TripDeltas, scored_deltas
from edge_intox.lab.calibration.sober import ENOUGH_TWO_DAY_SPEAKERS, two_day_speakers
from edge_intox.lab.trials import Trial, with_task
from edge_intox.model.calibration import Calibration, OperatingPoint, Thresholds
from edge_intox.model.folder import Model


def with_check_thresholds(model: Model, parked: Iterable[Trial], *, labelled: bool) -> Calibration:
    """Too few speakers may not lower a threshold, so then a check keeps the trip's."""
    whole = list(scored_deltas((each for each in parked if not each.same_day), model))
    if two_day_speakers(whole) < ENOUGH_TWO_DAY_SPEAKERS:
        return model.calibration
    task = []
    for each in whole:
        trial = with_task(each.trial, model)
        trial = dataclasses.replace(trial, profile=trial.profile.for_the_task())
        task.append(TrialDeltas.of(trial, each.windows, model))
    check, task_check = (
        fit_check(list(_checks(each, model)), model.calibration, labelled=labelled)
        for each in (whole, task)
    )
    return replace(model.calibration, check=check, task_check=task_check)


def _checks(trials: Sequence[TrialDeltas], model: Model) -> Iterator[TrialDeltas]:
    """A session is long enough for several."""
    for each in trials:
        for start in range(0, max(len(each.windows) - CHECK_WINDOWS, 0) + 1, CHECK_WINDOWS):
            yield TrialDeltas.of(each.trial, each.windows[start : start + CHECK_WINDOWS], model)


def fit_check(
    checks: Sequence[TripDeltas], calibration: Calibration, *, labelled: bool
) -> Thresholds:
    """At the shares that the trip's thresholds have, so that a fleet's settings serve both."""
    trip = calibration.thresholds
    real, drawn = (
        t.looped_trips(checks, calibration, offsets, CHECK_WINDOWS)
        for offsets in (t.as_heard, t.other_days)
    )

    def level(trips: t.Trips, share: float, least: float) -> float:
        return t.lowest_level(trips, lambda llrs, level: llrs[-1] >= level, share, least)

    def suspect_level(share: float) -> float:
        return level(real, share, 2 * t.MIN_GAP)

    referrals = tuple(OperatingPoint(e.share, suspect_level(e.share)) for e in trip.referrals)

    def alarm_level(share: float) -> float:
        least = t.least_alarm(share, trip, is_scarce=False, labelled=labelled)
        least = max(least, referrals[0].level + t.MIN_GAP)
        return level(drawn, share, level(real, share * t.REAL_ALARM_TIMES, least))

    return replace(
        t.from_levels(suspect_level(t.REFERRAL_SHARE), alarm_level(trip.target_rate)),
        target_rate=trip.target_rate,
        referrals=referrals,
        alarms=tuple(OperatingPoint(each.share, alarm_level(each.share)) for each in trip.alarms),
    )
