"""Sets the thresholds from shares of sober trips, with the detector's own scorer and alarm."""

import bisect
import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace
from numpy.random import Generator

from edge_intox.events import State
from edge_intox.kernels import Floats
from edge_intox.lab import statistics
from edge_intox.lab.calibration.deltas import TripDeltas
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
# Lombard speech, and speech over a second source, may be referred this many times as often. On dev
# speakers, that is a standard error under the 10% that new speakers should keep to. They may alarm
# no more often: their components were tuned on the same few speakers, which flatters the far tail.
HARDER_REFERRAL_TIMES = 1.6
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
# It holds for referrals too.
LEARNED_TAIL_SHARE = 0.35


# What is added to a trial's cues to make more trips of it, as (trip, cue).
Offsets = Callable[[TripDeltas, Calibration, Generator], Floats]


class Trips(NamedTuple):
    llrs: Floats  # (trip, window)
    weights: Floats


def fit_thresholds(
    sober: Sequence[TripDeltas],
    calibration: Calibration,
    earlier: Thresholds,
    target_rate: float,
    *,
    labelled: bool,
    harder: Sequence[Sequence[TripDeltas]] = (),
    as_driven: bool = False,
) -> Thresholds:
    """Take the strictest of several sets: real trips, the same on drawn days, and harder ones.

    A few dozen speakers have too few unusual days to show a tail of 1%, hence the drawn ones.
    Those can raise a threshold. Only real trips on other days count for the rate that is claimed.

    Lombard speech that is drawn from the scorer's own components flatters it. So each set of
    `harder` trips, which were rendered as such, is held to the same shares.

    Trips `as_driven` come from the road. They keep their length, and hold their own raised voices.
    """
    is_scarce = two_day_speakers(sober) < ENOUGH_TWO_DAY_SPEAKERS
    sober, *harder = (
        [each for each in trips if is_scarce or not each.trial.same_day]
        for trips in (sober, *harder)
    )
    windows = None if as_driven else TRIP_WINDOWS
    real = looped_trips(sober, calibration, as_heard, windows)
    drawn = looped_trips(sober, calibration, other_days, windows)
    harder_trips = [looped_trips(each, calibration, as_heard) for each in harder if each]
    harder_trips += [] if as_driven else [looped_trips(sober, calibration, _raised_voices)]

    def suspect_level(share: float) -> float:
        # Below 0 the sober hypothesis is the likelier, which is never a ground for suspicion.
        least = earlier.suspect if is_scarce else 2 * MIN_GAP
        if is_scarce and labelled:
            least = max(least, math.log(LEARNED_TAIL_SHARE / share))
        for trips, times in ((real, 1), *((each, HARDER_REFERRAL_TIMES) for each in harder_trips)):
            least = lowest_level(trips, is_referred, share * times, least)
        return least

    suspect = suspect_level(REFERRAL_SHARE)

    def alarm_level(share: float) -> float:
        least = max(suspect + MIN_GAP, least_alarm(share, earlier, is_scarce, labelled))
        is_alarmed = partial(alarms_at, suspect)
        least = lowest_level(real, is_alarmed, share * REAL_ALARM_TIMES, least)
        for trips in (drawn, *harder_trips):
            least = lowest_level(trips, is_alarmed, share, least)
        return least

    alarm = alarm_level(target_rate)
    alarms = [
        (each.trial.speaker, alarms_at(suspect, llrs, alarm))
        for each, llrs in zip(sober, real.llrs.tolist(), strict=True)
        if not each.trial.same_day
    ]
    return replace(
        from_levels(suspect, alarm),
        false_alarm_rate=statistics.upper_bound(alarms),
        target_rate=target_rate,
        referrals=_falling(REFERRAL_SHARES, suspect_level),
        alarms=_falling(sorted({*ALARM_SHARES, target_rate}), alarm_level),
    )


def from_levels(suspect: float, alarm: float) -> Thresholds:
    return Thresholds(round(max(suspect - HYSTERESIS, 0), DECIMALS), suspect, alarm, 1.0)


def least_alarm(share: float, earlier: Thresholds, is_scarce: bool, labelled: bool) -> float:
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
    return State.ALARM in _states(llrs, from_levels(suspect, level))


def is_referred(llrs: Sequence[float], level: float) -> bool:
    *_, last = _states(llrs, from_levels(level, math.inf))
    return last is State.SUSPECT


def _states(llrs: Sequence[float], thresholds: Thresholds) -> Iterator[State]:
    state = State.UNKNOWN
    for windows, llr in enumerate(llrs, start=1):
        yield (state := next_state(state, llr, windows, thresholds, held=True))


def running_llrs(
    scorer: LlrScorer, deltas: TripDeltas, offsets: Floats, windows: int = TRIP_WINDOWS
) -> Floats:
    """Return (offset, window): the trial, looped to so many windows, with each offset added."""
    if not len(offsets):
        return np.zeros((0, windows))
    mean, llrs = NO_WINDOWS, []
    for index in range(windows):
        delta = deltas.window(index % len(deltas.cues))
        mean = scorer.update(mean, delta._replace(cues=delta.cues + offsets))
        llrs.append(scorer.llr(mean))
    return np.column_stack(llrs).round(DECIMALS)


def looped_trips(
    trials: Sequence[TripDeltas],
    calibration: Calibration,
    offsets: Offsets,
    windows: int | None = TRIP_WINDOWS,
) -> Trips:
    """With no `windows`, each trial has its own number, and then stays at its last LLR."""
    rng, llrs = np.random.default_rng(0), []
    longest = windows or max(len(each.cues) for each in trials)
    for each in trials:
        scorer, length = LlrScorer(calibration, each.trial.baseline), windows or len(each.cues)
        own = running_llrs(scorer, each, offsets(each, calibration, rng), length)
        llrs.append(own[:, np.arange(longest).clip(max=length - 1)])
    return Trips(np.concatenate(llrs), speaker_weights(trials).repeat(list(map(len, llrs))))


def as_heard(deltas: TripDeltas, calibration: Calibration, rng: Generator) -> Floats:
    return np.zeros((1, len(calibration.cues)))


def other_days(deltas: TripDeltas, calibration: Calibration, rng: Generator) -> Floats:
    """Each takes the place of the trial's own day, and varies as measured, without any floor."""
    measured = replace(calibration.sober, variance_floor=[0.0] * len(calibration.cues))
    scorer = LlrScorer(replace(calibration, sober=measured), deltas.trial.baseline)
    return rng.multivariate_normal(-scorer.debiased(deltas.mean), scorer.trip_covariance, DRAWS)


def _raised_voices(deltas: TripDeltas, calibration: Calibration, rng: Generator) -> Floats:
    """From the loudest Lombard component that the trial's noise allows, if there is one."""
    allowed = [
        each
        for each in calibration.components
        if each.causes == (Cause.LOMBARD,) and each.min_noise_db <= deltas.mean.noise_db
    ]
    if not allowed:
        return np.zeros((0, len(calibration.cues)))
    loudest = max(allowed, key=lambda each: each.min_noise_db)
    return rng.multivariate_normal(loudest.mean, loudest.covariance, DRAWS)
