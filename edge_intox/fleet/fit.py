"""Fits a scorer and its thresholds to a fleet's samples. The network stays as it is."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from msgspec.structs import replace

from edge_intox.fleet.samples import Sample
from edge_intox.lab.calibration import components
from edge_intox.lab.calibration.check import fit_check
from edge_intox.lab.calibration.deltas import TripDeltas
from edge_intox.lab.calibration.sober import (
    ENOUGH_TWO_DAY_SPEAKERS,
    MIN_TWO_DAY_SPEAKERS,
    NoiseResponse,
    fit_sober,
    speaker_weights,
    two_day_speakers,
)
from edge_intox.lab.calibration.thresholds import fit_thresholds
from edge_intox.model.calibration import Calibration, Cause, SoberVariation
from edge_intox.scoring.llr import LlrScorer, floored_between
from edge_intox.scoring.mixture import Mixtures

# The ridge on what noise does. Beforehand, this much more may move a cue as far as another day.
NOISE_SCALE_DB = 10.0
# The prior on a recorded effect's covariance: how far its size varies, and how much that counts.
DOSE_SPREAD, DRIVERS_PER_CUE = 0.3, 3
# A fleet's variation includes other cabins and moods, which have components of their own. So the
# ordinary day goes only so far towards it as makes the whole mixture likeliest, on so many trips.
STEPS, COMPARED_TRIPS = (0, 0.2, 0.4, 0.7, 1), 400


def fit_scorer(samples: Sequence[Sample], old: Calibration) -> tuple[Calibration, float]:
    """Also return how far alcohol's effect has moved towards the recorded one, from 0 to 1."""
    sober = [each.deltas for each in samples if not each.intoxicated]
    alcohol, moved = [each for each in old.components if each.causes == (Cause.ALCOHOL,)], 0.0
    measured = _measured(sober, old)
    for fields in (("bias", "bias_per_db"), ("between_session", "within_session")):
        steps = (_towards(old.sober, measured, fields, step) for step in STEPS)
        candidates = (components.refitted(old, each, alcohol) for each in steps)
        old = max(candidates, key=partial(_log_likelihood, sober))
    variation = old.sober
    if positives := [each for each in samples if each.intoxicated]:
        alcohol, moved = _blended(positives, old)
    floor = np.multiply(variation.variance_floor, 1 - moved).tolist()  # it doubts the simulator
    return components.refitted(old, replace(variation, variance_floor=floor), alcohol), moved


def with_thresholds(
    calibration: Calibration, sober: Sequence[Sample], target_rate: float, *, labelled: bool
) -> Calibration:
    thresholds = fit_thresholds(
        of_kind(sober, are_checks=False, drivers=MIN_TWO_DAY_SPEAKERS),
        calibration,
        calibration.thresholds,
        target_rate,
        labelled=labelled,
        as_driven=True,
    )
    calibration = replace(calibration, thresholds=thresholds)
    checks = of_kind(sober, are_checks=True, drivers=ENOUGH_TWO_DAY_SPEAKERS)
    if two_day_speakers(checks) < ENOUGH_TWO_DAY_SPEAKERS:
        return calibration
    check = fit_check(checks, calibration, labelled=labelled)
    return replace(calibration, check=check, task_check=check)


def of_kind(samples: Sequence[Sample], *, are_checks: bool, drivers: int) -> list[TripDeltas]:
    """If fewer drivers have that kind, the other stands in."""
    own = [each.deltas for each in samples if each.is_check == are_checks]
    return own if two_day_speakers(own) >= drivers else [each.deltas for each in samples]


def _measured(sober: Sequence[TripDeltas], old: Calibration) -> SoberVariation:
    """Its bias is the median trip's, which a minority in other cabins or moods hardly moves."""
    variation = fit_sober(sober, old.cues, old, partial(_noise_response, old))
    fitted = replace(old, sober=variation)
    left = [LlrScorer(fitted, each.trial.baseline).debiased(each.mean) for each in sober]
    return replace(variation, bias=(variation.bias + np.median(left, axis=0)).tolist())


def _towards(
    old: SoberVariation, new: SoberVariation, fields: Sequence[str], step: float
) -> SoberVariation:
    ends = {name: np.array([getattr(old, name), getattr(new, name)]) for name in fields}
    return replace(old, **{name: (a + step * (b - a)).tolist() for name, (a, b) in ends.items()})


def _log_likelihood(sober: Sequence[TripDeltas], calibration: Calibration) -> float:
    some = sober[:: len(sober) // COMPARED_TRIPS + 1]
    return sum(LlrScorer(calibration, e.trial.baseline).sober_log_likelihood(e.mean) for e in some)


def _noise_response(old: Calibration, sober: Sequence[TripDeltas]) -> NoiseResponse:
    """Masking is the network's own error, so it stays. How voices rise is the fleet's."""
    zeros, earlier = np.zeros(len(old.cues)), old.sober
    per_db, per_masking = np.array(earlier.bias_per_db), zeros + (earlier.bias_per_masking or 0)
    means, weights = [each.mean for each in sober], speaker_weights(sober)
    left = np.array([e.cues - e.masking * per_masking - e.noise_db * per_db for e in means])
    noise_db = np.array([each.noise_db for each in means])
    noise_db -= np.average(noise_db, weights=weights)
    per_db += (weights * noise_db) @ left / (weights @ noise_db**2 + NOISE_SCALE_DB**2)
    return NoiseResponse(per_db, per_masking, np.diag(zeros) + (earlier.masking_covariance or 0))


def _blended(positives: Sequence[Sample], old: Calibration) -> tuple[components.Mixture, float]:
    """James-Stein shrinkage of the recorded effect towards the old one.

    It moves by 1 - d / χ², where d is the number of cues, and χ² is the squared distance between
    the two in the recorded one's standard errors. A driver's positives count as one observation.
    """
    weights = np.array([each.weight for each in positives])
    recorded, _ = components.recorded_alcohol([each.deltas for each in positives], old, weights)
    own = np.bincount(np.unique([e.speaker for e in positives], return_inverse=True)[1], weights)
    drivers = own.sum() ** 2 / (own @ own)
    mean, spread = Mixtures(old.components).moments(Cause.ALCOHOL)
    error = (recorded.covariance + 2 * floored_between(old.sober)) / drivers
    step = recorded.mean - mean
    moved = max(1 - len(mean) / float(step @ np.linalg.solve(error, step)), 0)
    # A few drivers cannot show how people's responses differ, so at first only doses are taken to.
    doses = DOSE_SPREAD**2 * np.outer(recorded.mean, recorded.mean)
    people = doses + (recorded.covariance - doses) * drivers / (
        drivers + DRIVERS_PER_CUE * len(mean)
    )
    spread += moved * (people - spread)
    return components.as_recorded(mean + moved * step, spread), moved
