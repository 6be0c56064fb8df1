"""A permutation test: how often the fit does as well on labels that mean nothing."""

import dataclasses
from functools import partial

import numpy as np

from edge_intox.lab.adaptation.fit import LabelledTrip, Trips, fit, folds
from edge_intox.lab.parallel import run_all
from edge_intox.model.calibration import Calibration
from edge_intox.scoring.llr import LlrScorer

PERMUTATIONS = 99
JOBS = 4


def p_value(trips: Trips, old: Calibration, *, simulated: bool) -> float:
    """Labels are permuted within each speaker, and the cross-validated fit is repeated on them.

    Each session counts once, against its speaker's first enrollment. Only then are a speaker's
    trips exchangeable.
    """
    enrollments: dict[str, int] = {}
    speakers: dict[str, list[LabelledTrip]] = {}
    for trip in trips:
        order = trip.deltas.trial.enrollment.order
        if enrollments.setdefault(trip.speaker, order) == order:
            speakers.setdefault(trip.speaker, []).append(trip)
    own_trips = list(speakers.values())
    observed = _held_out_auc([trip for own in own_trips for trip in own], old, simulated)
    seeds = [range(start, PERMUTATIONS, JOBS) for start in range(JOBS)]
    chance = run_all("permuting labels", partial(_chance_aucs, own_trips, old, simulated), seeds)
    return (1 + int(np.sum(np.concatenate(chance) >= observed))) / (1 + PERMUTATIONS)


def _chance_aucs(
    speakers: list[list[LabelledTrip]], old: Calibration, simulated: bool, seeds: range
) -> list[float]:
    aucs = []
    for rng in map(np.random.default_rng, seeds):
        permuted = [
            dataclasses.replace(trip, intoxicated=own[index].intoxicated)
            for own in speakers
            for trip, index in zip(own, rng.permutation(len(own)), strict=True)
        ]
        aucs.append(_held_out_auc(permuted, old, simulated))
    return aucs


def _held_out_auc(trips: Trips, old: Calibration, simulated: bool) -> float:
    llrs: dict[bool, list[float]] = {True: [], False: []}
    for known, held_out in folds(trips):
        fitted = fit(known, old, simulated=simulated)
        for trip in held_out:
            deltas = trip.rescored(fitted.weights)
            scorer = LlrScorer(fitted.calibration, deltas.trial.profile.baseline)
            llrs[trip.intoxicated].append(float(scorer.llr(deltas.mean)))
    return float(np.sign(np.subtract.outer(llrs[True], llrs[False])).mean() + 1) / 2
