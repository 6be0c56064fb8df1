"""Sets the thresholds from a rate of false alarms, with the detector's own scorer and alarm."""

import bisect
import math
from collections.abc import Callable, Sequence

import numpy as np
from msgspec.structs import replace

from edge_intox.events import State
from edge_intox.kernels import Floats
from edge_intox.lab import statistics
from edge_intox.lab.calibration.deltas import TrialDeltas
from edge_intox.lab.calibration.sober import ENOUGH_TWO_DAY_SPEAKERS, two_day_speakers
from edge_intox.model.calibration import Calibration, Cause, Thresholds
from edge_intox.profile.baseline import Delta
from edge_intox.scoring.alarm import next_state
from edge_intox.scoring.evidence import DECIMALS
from edge_intox.scoring.llr import NO_WINDOWS, LlrScorer

# The shares of sober trips that reach `suspect` and `clear`, as multiples of those that alarm.
SUSPECT_TIMES, CLEAR_TIMES = 10, 30
# Lombard speech is allowed this many times the false alarms.
LOMBARD_TIMES = 2
DRAWS = 16
TRIP_WINDOWS = 50  # about three minutes of speech
MIN_GAP = 0.1
# Under the scorer's own model, at most exp(-t) of sober trips have an LLR above t, and about this
# share of that many are seen to. A strong effect puts all the sober trips of a corpus far below 0,
# where they say nothing of the tail, so an alarm takes at least t = ln(TAIL_SHARE / rate).
TAIL_SHARE = 0.1
# The same for an effect that was learned from labels, while few speakers show other days. Such a
# scorer is surer than it should be. At this share, three planted effects kept to the rate on dev.
LEARNED_TAIL_SHARE = 0.35


def fit_thresholds(
    sober: Sequence[TrialDeltas],
    calibration: Calibration,
    earlier: Thresholds,
    target_rate: float,
    *,
    labelled: bool,
) -> Thresholds:
    """Take the strictest of three sets: real trips, the same on drawn days, and as Lombard speech.

    A few dozen speakers have too few unusual days to show a tail of 1%, hence the drawn ones.
    Those can raise a threshold. Only real trips on other days count for the rate that is claimed.
    """
    real, drawn, lombard = _sober_llrs(sober, calibration)
    least_clear, least_suspect, least_alarm = _floors(sober, earlier, target_rate, labelled)

    def level(
        state: State, thresholds: Callable[[float], Thresholds], least: float, times: int
    ) -> float:
        rate = min(times * target_rate, 0.5)
        sets = [(real, rate), (drawn, rate)]
        sets += [(lombard, LOMBARD_TIMES * rate)] if state is State.ALARM else []
        return max(lowest_level(llrs, state, thresholds, rate, least) for llrs, rate in sets)

    def as_suspect(level: float) -> Thresholds:
        return Thresholds(-math.inf, level, math.inf, 1.0)

    clear = level(State.SUSPECT, as_suspect, least_clear, CLEAR_TIMES)
    suspect = level(State.SUSPECT, as_suspect, max(clear + MIN_GAP, least_suspect), SUSPECT_TIMES)

    def as_alarm(level: float) -> Thresholds:
        return Thresholds(clear, suspect, level, 1.0, target_rate)

    thresholds = as_alarm(level(State.ALARM, as_alarm, max(suspect + MIN_GAP, least_alarm), 1))
    alarms = [
        (each.trial.speaker, reaches(State.ALARM, llrs, thresholds))
        for each, llrs in zip(sober, real.tolist(), strict=True)
        if not each.trial.same_day
    ]
    return replace(thresholds, false_alarm_rate=statistics.upper_bound(alarms))


def _floors(
    sober: Sequence[TrialDeltas], earlier: Thresholds, target_rate: float, labelled: bool
) -> tuple[float, float, float]:
    """The least that `clear`, `suspect` and `alarm` may be, whatever the trips show."""
    # Below 0 the sober hypothesis is the likelier, which is never a ground for suspicion.
    clear, suspect, alarm = 0.0, 2 * MIN_GAP, math.log(TAIL_SHARE / target_rate)
    if two_day_speakers(sober) >= ENOUGH_TWO_DAY_SPEAKERS:
        return clear, suspect, alarm
    if labelled:
        alarm = math.log(LEARNED_TAIL_SHARE / target_rate)
    stricter = max(math.log(earlier.target_rate / target_rate), 0)
    return (
        max(clear, earlier.clear),
        max(suspect, earlier.suspect),
        max(alarm, earlier.alarm + stricter),
    )


def lowest_level(
    llrs: Floats, state: State, thresholds: Callable[[float], Thresholds], rate: float, least: float
) -> float:
    """The lowest level, from `least`, at which at most `rate` of (trip, window) reach a state."""
    peaks, scale = llrs.max(axis=1), 10**DECIMALS

    def is_enough(step: int) -> bool:
        candidates, at_level = llrs[peaks >= step / scale].tolist(), thresholds(step / scale)
        return sum(reaches(state, each, at_level) for each in candidates) <= rate * len(llrs)

    steps = range(round(least * scale), round(peaks.max(initial=least) * scale) + 2)
    return float(steps[bisect.bisect_left(steps, True, key=is_enough)] / scale)


def reaches(target: State, llrs: Sequence[float], thresholds: Thresholds) -> bool:
    state = State.UNKNOWN
    for windows, llr in enumerate(llrs, start=1):
        if (state := next_state(state, llr, windows, thresholds, held=True)) is target:
            return True
    return False


def running_llrs(scorer: LlrScorer, deltas: TrialDeltas, offsets: Floats) -> Floats:
    """Return (offset, window): the trial, looped to a trip's length, with each offset added."""
    mean, llrs = NO_WINDOWS, []
    for index in np.arange(TRIP_WINDOWS) % len(deltas.cues):
        mean = scorer.update(mean, Delta(deltas.cues[index] + offsets, deltas.noise_db[index]))
        llrs.append(scorer.llr(mean))
    return np.column_stack(llrs).round(DECIMALS)


def _sober_llrs(
    sober: Sequence[TrialDeltas], calibration: Calibration
) -> tuple[Floats, Floats, Floats]:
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
    real, drawn, lombard = map(np.concatenate, zip(*results, strict=True))
    return real, drawn, lombard
