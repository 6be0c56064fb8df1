"""How well referrals find drinkers, when mostly the referred are tested.

Shifts fall into strata by what the detector said. Each stratum's size N is known, and its share π
of positives is estimated from its own tests (Begg and Greenes 1983). With R for the referred:

    sensitivity = Σ_R N π / Σ N π        right referrals = Σ_R N π / Σ_R N
    gain = right referrals / (Σ N π / Σ N)

Every N and π is an array: the estimate, and then its value in each resample of the drivers.
"""

import math
from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

import numpy as np

from edge_intox.fleet.bootstrap import JEFFREYS, RESAMPLES, interval
from edge_intox.kernels import Floats
from edge_intox.lab.statistics import Estimate

# It works if its gain is clearly above 1. It does not if the gain is clearly below this.
USEFUL_GAIN = 1.5
MIN_POSITIVES = 5
# Sensitivity counts as known once its interval is this narrow.
SENSITIVITY_WIDTH = 0.3
# Only for planning more tests: the shares of positives that are assumed until tests say otherwise.
# Each counts for as much as one positive test.
ASSUMED_REFERRED, ASSUMED_OTHERS = 0.05, 0.005
MAX_PLANNED_POSITIVES, STEP = 1000, 1.2

Verdict = Literal["works", "does_not_work", "cannot_tell"]


class Stratum(NamedTuple):
    is_referred: bool
    tests: int
    positives: int
    shifts: Floats
    share: Floats  # of positives


class Accuracy(NamedTuple):
    sensitivity: Estimate
    gain: Estimate
    prevalence: Estimate


class MoreTests(NamedTuple):
    referred: int
    random: int


def right_referrals(strata: Sequence[Stratum]) -> Estimate | None:
    referred = [each for each in strata if each.is_referred]
    if not _are_tested(referred):
        return None
    return interval(_positives(referred) / _shifts(referred))


def accuracy(strata: Sequence[Stratum]) -> Accuracy | None:
    """It takes tests on both sides, and a positive."""
    referred = [each for each in strata if each.is_referred]
    if not (_are_tested(strata) and 0 < len(referred) < len(strata) and _positives(strata)[0]):
        return None
    sensitivity = _positives(referred) / _positives(strata)
    gain = sensitivity * _shifts(strata) / _shifts(referred)
    return Accuracy(*map(interval, (sensitivity, gain, _positives(strata) / _shifts(strata))))


def verdict(strata: Sequence[Stratum]) -> Verdict:
    if not (found := _telling_accuracy(strata)):
        return "cannot_tell"
    if found.gain.low > 1:
        return "works"
    return "does_not_work" if found.gain.high < USEFUL_GAIN else "cannot_tell"


def has_a_verdict(strata: Sequence[Stratum]) -> bool:
    return verdict(strata) != "cannot_tell"


def knows_sensitivity(strata: Sequence[Stratum]) -> bool:
    if not (found := _telling_accuracy(strata)):
        return False
    return found.sensitivity.high - found.sensitivity.low <= SENSITIVITY_WIDTH


def more_tests(
    strata: Sequence[Stratum], is_enough: Callable[[Sequence[Stratum]], bool]
) -> MoreTests | None:
    """Roughly, if the shares stay as they are. None if no feasible number would do.

    Both sides are tested until each is expected to have the same number of positives.
    """
    positives, so_far = 1.0, sum(each.tests for each in strata)
    while positives < MAX_PLANNED_POSITIVES:
        planned = [_planned(each, strata, positives) for each in strata]
        more = {True: 0, False: 0}
        for new, old in zip(planned, strata, strict=True):
            more[old.is_referred] += new.tests - old.tests
        if sum(more.values()) > so_far * (STEP - 1) and is_enough(planned):
            return MoreTests(*(int(float(f"{each:.2g}")) for each in more.values()))
        positives *= STEP
    return None


def _telling_accuracy(strata: Sequence[Stratum]) -> Accuracy | None:
    return accuracy(strata) if sum(each.positives for each in strata) >= MIN_POSITIVES else None


def _planned(stratum: Stratum, strata: Sequence[Stratum], positives: float) -> Stratum:
    """Each new test tells as much as those so far did. That is less if positives gather."""
    share, efficiency = stratum.share[0], 1.0
    if MIN_POSITIVES <= stratum.positives < stratum.tests:
        efficiency = min(share * (1 - share) / stratum.share.var() / stratum.tests, 1)
    else:
        assumed = ASSUMED_REFERRED if stratum.is_referred else ASSUMED_OTHERS
        share = (share * stratum.tests + 1) / (stratum.tests + 1 / assumed)
    side = _shifts([each for each in strata if each.is_referred == stratum.is_referred])
    tests = max(stratum.tests, math.ceil(positives * stratum.shifts[0] / side[0] / share))
    hits, misses = np.array([share, 1 - share]) * tests * efficiency + JEFFREYS
    drawn = np.random.default_rng(tests).beta(hits, misses, RESAMPLES)
    return stratum._replace(
        tests=tests, positives=round(tests * share), share=np.append(share, drawn)
    )


def _are_tested(strata: Sequence[Stratum]) -> bool:
    return bool(strata) and all(each.tests for each in strata)


def _shifts(strata: Sequence[Stratum]) -> Floats:
    return np.asarray(np.sum([each.shifts for each in strata], axis=0))


def _positives(strata: Sequence[Stratum]) -> Floats:
    return np.asarray(np.sum([each.shifts * each.share for each in strata], axis=0))
