"""Compares an adapted scorer with the old one, on drivers that it was not fitted to."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from edge_intox.fleet.fit import fit_scorer
from edge_intox.fleet.samples import Sample
from edge_intox.lab import statistics
from edge_intox.lab.adaptation.fit import folds
from edge_intox.lab.adaptation.pipeline import is_clear_of_chance
from edge_intox.lab.calibration import thresholds as t
from edge_intox.lab.calibration.sober import covariance, shrunk
from edge_intox.lab.statistics import Estimate
from edge_intox.model.calibration import Calibration
from edge_intox.scoring.llr import LlrScorer

SIGN_FLIPS = 9999


class Change(NamedTuple):
    before: Estimate
    after: Estimate

    def nears(self, promised: float) -> bool:
        """It was clearly off, and is now closer."""
        was_off = not self.before.low <= promised <= self.before.high
        return was_off and abs(self.after.value - promised) < abs(self.before.value - promised)


class Effect(NamedTuple):
    auc: Change
    gain: Estimate
    p_value: float


@dataclass(frozen=True)
class Validation:
    # Of trips with no positive test.
    referrals: Change
    alarms: Change
    likelihood_gain: Estimate  # in nats for each trip
    effect: Effect | None
    alarm_share: float  # that is aimed for

    @property
    def is_better(self) -> bool:
        if effect := self.effect:
            return is_clear_of_chance(effect.auc.after, effect.gain, effect.p_value)
        is_truer = self.referrals.nears(t.REFERRAL_SHARE) or self.alarms.nears(self.alarm_share)
        return is_truer or self.likelihood_gain.low > 0


class _Scored(NamedTuple):
    llr: float
    likelihood: float
    is_referred: bool
    is_alarmed: bool


def validate(samples: Sequence[Sample], old: Calibration, new: Calibration) -> Validation:
    """Each fold's scorer is fitted without its drivers. All have the thresholds of `new`."""
    before = {each: _scored(each, old) for each in samples}
    after: dict[Sample, _Scored] = {}
    for known, held_out in folds(samples):
        fitted = replace(fit_scorer(known, old)[0], thresholds=new.thresholds)
        after |= {each: _scored(each, fitted) for each in held_out}
    sober = [each for each in samples if not each.intoxicated]
    trips = [each for each in sober if not each.is_check] or sober

    def change(field: str) -> Change:
        sides = ([(e.speaker, getattr(side[e], field)) for e in trips] for side in (before, after))
        return Change(*map(statistics.share, sides))

    gain = statistics.mean([(e.speaker, after[e].likelihood - before[e].likelihood) for e in sober])
    effect = _effect(samples, before, after) if len(sober) < len(samples) else None
    return Validation(
        change("is_referred"), change("is_alarmed"), gain, effect, new.thresholds.target_rate
    )


def _scored(sample: Sample, calibration: Calibration) -> _Scored:
    deltas, thresholds = sample.deltas, calibration.thresholds
    scorer, as_heard = LlrScorer(calibration, deltas.trial.baseline), np.zeros((1, 1))
    (llrs,) = t.running_llrs(scorer, deltas, as_heard, len(deltas.cues)).tolist()
    is_alarmed = t.alarms_at(thresholds.suspect, llrs, thresholds.alarm)
    is_referred = t.is_referred(llrs, thresholds.suspect)
    return _Scored(llrs[-1], scorer.sober_log_likelihood(deltas.mean), is_referred, is_alarmed)


def _effect(samples: Sequence[Sample], *sides: dict[Sample, _Scored]) -> Effect:
    positives, sober = ([e for e in samples if e.intoxicated is label] for label in (True, False))
    old, new = (
        statistics.resampled_auc(
            [(each.speaker, side[each].llr) for each in positives],
            [(each.speaker, side[each].llr) for each in sober],
            np.array([each.weight for each in positives]),
        )
        for side in sides
    )
    auc = Change(statistics.estimate(old), statistics.estimate(new))
    return Effect(auc, statistics.estimate(new - old), _p_value(samples))


def _p_value(samples: Sequence[Sample]) -> float:
    """A score test of whether positives differ from other trips that were referred alike.

    Mostly the referred are tested, so even meaningless positives sound like the old effect. Labels
    and cues are therefore measured from the means of their own stratum. If outcomes mean nothing,
    a driver's sum of their products is as likely to point either way, so its sign is flipped.
    """
    rows = np.array([[each.intoxicated, *each.deltas.mean.cues] for each in samples])
    levels = np.array([each.level for each in samples])
    for level in set(levels):
        rows[levels == level] -= rows[levels == level].mean(axis=0)
    labels, cues = np.split(rows, [1], axis=1)
    spread = np.linalg.cholesky(shrunk(covariance(cues)) + 1e-12 * np.eye(cues.shape[1]))
    drivers = np.unique([each.speaker for each in samples], return_inverse=True)[1]
    sums = np.zeros((len(set(drivers)), len(spread)))
    np.add.at(sums, drivers, labels * np.linalg.solve(spread, cues.T).T)
    signs = np.random.default_rng(0).choice([-1, 1], (1 + SIGN_FLIPS, len(sums)))
    signs[0] = 1
    lengths = np.linalg.norm(signs @ sums, axis=1)
    return float(np.mean(lengths >= lengths[0] * (1 - 1e-9)))
