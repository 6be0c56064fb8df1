"""Sets the thresholds from shares of sober trips, with the detector's own scorer and alarm."""

import bisect
import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from edge_intox.events import State
from edge_intox.kernels import Floats
from edge_intox.lab import statistics
from edge_intox.lab.calibration.deltas import TrialDeltas
from edge_intox.lab.calibration.sober import (
    ENOUGH_TWO_DAY_SPEAKERS,
    speaker_weights,
    two_day_speakers,
)
from edge_intox.model.calibration import Calibration, Cause, OperatingPoint, Thresholds
from edge_intox.scoring.alarm import next_state
from edge_intox.scoring.average import NO_WINDOWS
from edge_intox.scoring.evidence import DECIMALS
from edge_intox.scoring.llr import LlrScorer

# Of sober trips: those that end in `suspect` or `alarm`, and the shares that a fleet may set.
REFERRAL_SHARE = 0.05
REFERRAL_SHARES = (0.02, 0.03, REFERRAL_SHARE, 0.07, 0.1, 0.15)
ALARM_SHARES = (0.002, 0.005, 0.01, 0.02)
# Lombard speech is allowed this many times each share.
LOMBARD_REFERRAL_TIMES, LOMBARD_ALARM_TIMES = 1.8, 2.5
# One pair of odd sessions is nearly 1% of a few dozen speakers' trips, so real alarms get room.
REAL_ALARM_TIMES = 1.5
DRAWS = 8
TRIP_WINDOWS = 50  # about three minutes of speech
HYSTERESIS, MIN_GAP = 0.5, 0.1
# Under the scorer's own model, at most exp(-t) of sober trips have an LLR above t, and about this
# share of that many are seen to. A strong effect puts all the sober trips of a corpus far below 0,
# where they say nothing of the tail, so an alarm takes at least t = ln(TAIL_SHARE / rate).
TAIL_SHARE = 0.1
# The same for an effect that was learned from labels, while few speakers show other days. Such a
# scorer is surer than it should be. At this share, three planted effects kept to the rate on dev.
LEARNED_TAIL_SHARE = 0.35


class Trips(NamedTuple):
    llrs: Floats  # (trip, window)
    weights: Floats


def fit_thresholds(
    sober: Sequence[TrialDeltas],
    calibration: Calibration,
    earlier: Thresholds,
    target_rate: float,
    *,
    labelled: bool,
    raised: Sequence[TrialDeltas] = (),
) -> Thresholds:
    """Take the strictest of three sets: real trips, the same on drawn days, and Lombard speech.

    A few dozen speakers have too few unusual days to show a tail of 1%, hence the drawn ones.
    Those can raise a threshold. Only real trips on other days count for the rate that is claimed.

    Lombard speech that is drawn from the scorer's own components flatters it. So the `raised`
    trips, which were rendered as such, are held to the same shares.
    """
    is_scarce = two_day_speakers(sober) < ENOUGH_TWO_DAY_SPEAKERS
    sober = sober if is_scarce else [each for each in sober if not each.trial.same_day]
    raised = [each for each in raised if is_scarce or not each.trial.same_day]
    real, drawn, *lombard = _sober_llrs(sober, calibration)
    lombard += [_as_heard(raised, calibration)] if raised else []

    def suspect_level(share: float) -> float:
        # Below 0 the sober hypothesis is the likelier, which is never a ground for suspicion.
        least = earlier.suspect if is_scarce else 2 * MIN_GAP
        for trips, times in ((real, 1), *((each, LOMBARD_REFERRAL_TIMES) for each in lombard)):
            least = lowest_level(trips, _is_referred, share * times, least)
        return least

    suspect = suspect_level(REFERRAL_SHARE)

    def alarm_level(share: float) -> float:
        least = max(suspect + MIN_GAP, _least_alarm(share, earlier, is_scarce, labelled))
        allowed = [(real, REAL_ALARM_TIMES), (drawn, 1.0)]
        for trips, times in allowed + [(each, LOMBARD_ALARM_TIMES) for each in lombard]:
            least = lowest_level(trips, partial(alarms_at, suspect), share * times, least)
        return least

    alarm = alarm_level(target_rate)
    alarms = [
        (each.trial.speaker, alarms_at(suspect, llrs, alarm))
        for each, llrs in zip(sober, real.llrs.tolist(), strict=True)
        if not each.trial.same_day
    ]
    return replace(
        _thresholds(suspect, alarm),
        false_alarm_rate=statistics.upper_bound(alarms),
        target_rate=target_rate,
        referrals=_falling(REFERRAL_SHARES, suspect_level),
        alarms=_falling(sorted({*ALARM_SHARES, target_rate}), alarm_level),
    )


def _thresholds(suspect: float, alarm: float) -> Thresholds:
    return Thresholds(round(max(suspect - HYSTERESIS, 0), DECIMALS), suspect, alarm, 1.0)


def _least_alarm(share: float, earlier: Thresholds, is_scarce: bool, labelled: bool) -> float:
    """Whatever the trips show."""
    if not is_scarce:
        return math.log(TAIL_SHARE / share) if labelled else 0.0
    tail = math.log((LEARNED_TAIL_SHARE if labelled else TAIL_SHARE) / share)
    return max(tail, earlier.alarm + max(math.log(earlier.target_rate / share), 0))


def _falling(
    shares: Sequence[float], level: Callable[[float], float]
) -> tuple[OperatingPoint, ...]:
    """Once a floor holds the level, a greater share cannot be had."""
    points: list[OperatingPoint] = []
    for point in (OperatingPoint(share, level(share)) for share in shares):
        if not points or point.level < points[-1].level:
            points.append(point)
    return tuple(points)


def lowest_level(
    trips: Trips, counts: Callable[[Sequence[float], float], bool], share: float, least: float
) -> float:
    """The lowest level, from `least`, at which at most `share` of the trips count."""
    peaks, scale = trips.llrs.max(axis=1), 10**DECIMALS

    def is_enough(step: int) -> bool:
        reach = peaks >= step / scale
        counted = [counts(each, step / scale) for each in trips.llrs[reach].tolist()]
        return bool(trips.weights[reach] @ np.array(counted, float) <= share * trips.weights.sum())

    steps = range(round(least * scale), round(peaks.max(initial=least) * scale) + 2)
    return float(steps[bisect.bisect_left(steps, True, key=is_enough)] / scale)


def alarms_at(suspect: float, llrs: Sequence[float], level: float) -> bool:
    return State.ALARM in _states(llrs, _thresholds(suspect, level))


def _is_referred(llrs: Sequence[float], level: float) -> bool:
    *_, last = _states(llrs, _thresholds(level, math.inf))
    return last is State.SUSPECT


def _states(llrs: Sequence[float], thresholds: Thresholds) -> Iterator[State]:
    state = State.UNKNOWN
    for windows, llr in enumerate(llrs, start=1):
        yield (state := next_state(state, llr, windows, thresholds, held=True))


def running_llrs(scorer: LlrScorer, deltas: TrialDeltas, offsets: Floats) -> Floats:
    """Return (offset, window): the trial, looped to a trip's length, with each offset added."""
    mean, llrs = NO_WINDOWS, []
    for index in range(TRIP_WINDOWS):
        delta = deltas.window(index % len(deltas.cues))
        mean = scorer.update(mean, delta._replace(cues=delta.cues + offsets))
        llrs.append(scorer.llr(mean))
    return np.column_stack(llrs).round(DECIMALS)


def _as_heard(trips: Sequence[TrialDeltas], calibration: Calibration) -> Trips:
    unmoved = np.zeros((1, len(calibration.cues)))
    llrs = [
        running_llrs(LlrScorer(calibration, each.trial.profile.baseline), each, unmoved)
        for each in trips
    ]
    return Trips(np.concatenate(llrs), speaker_weights(trips))


def _sober_llrs(sober: Sequence[TrialDeltas], calibration: Calibration) -> Iterator[Trips]:
    """Yield the real trips, the drawn days and the Lombard speech."""
    rng = np.random.default_rng(0)
    raised = [each for each in calibration.components if each.causes == (Cause.LOMBARD,)]
    raised.sort(key=lambda each: each.min_noise_db)
    measured = replace(calibration.sober, variance_floor=[0.0] * len(calibration.cues))
    as_measured = replace(calibration, sober=measured)
    results = []
    for deltas in sober:
        baseline, mean = deltas.trial.profile.baseline, deltas.mean
        scorer = LlrScorer(calibration, baseline)
        # A drawn day takes the place of the trial's own, and Lombard speech is added to its own.
        covariance = LlrScorer(as_measured, baseline).trip_covariance
        days = rng.multivariate_normal(-scorer.debiased(mean), covariance, DRAWS)
        loudest = [each for each in raised if each.min_noise_db <= mean.noise_db][-1:]
        efforts = [rng.multivariate_normal(each.mean, each.covariance, DRAWS) for each in loudest]
        offsets = np.concatenate([np.zeros_like(days[:1]), days, *efforts])
        results.append(np.split(running_llrs(scorer, deltas, offsets), [1, 1 + DRAWS]))
    for parts in zip(*results, strict=True):
        yield Trips(np.concatenate(parts), speaker_weights(sober).repeat(list(map(len, parts))))
