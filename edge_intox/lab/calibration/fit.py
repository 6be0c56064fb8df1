"""Puts a calibration together from what a new network heard."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from edge_intox.errors import CorpusError
from edge_intox.lab.calibration import explanations
from edge_intox.lab.calibration.gates import OPEN, fit_gates
from edge_intox.lab.calibration.hearings import PROBE, UNCHANGED, Probe
from edge_intox.lab.calibration.sober import (
    BORROWED_DAYS,
    as_scored,
    drives,
    fit_sober,
    has_other_days,
    window_covariance,
)
from edge_intox.lab.calibration.thresholds import fit_thresholds
from edge_intox.lab.listening import NATURAL, OTHER_CABIN, Hearing, pairs
from edge_intox.model.folder import BUNDLED, Model, read_manifest
from edge_intox.model.head import Floats
from edge_intox.model.manifest import CUES, Calibration, Explanation, SoberVariation, Thresholds

MIN_SPEAKERS = 3


def uncalibrated() -> Calibration:
    """Lets a network be listened through before anything is known about it."""
    zeros, identity = [0.0] * len(CUES), np.eye(len(CUES)).tolist()
    return Calibration(
        OPEN,
        SoberVariation(zeros, zeros, identity, identity),
        [Explanation("none", intoxicated, 1.0, zeros, identity) for intoxicated in (False, True)],
        Thresholds(0.0, 1.0, 2.0, false_alarm_rate=1.0),
        gains=[1.0] * len(CUES),
    )


def calibrate(
    model: Model, hearings: Sequence[Hearing], false_alarm_rate: float
) -> tuple[Calibration, list[str]]:
    """Return the calibration, and notes on what the corpus could not show."""
    everyone = drives(pairs(hearings, model, NATURAL), model.head)
    _require("sober", {trip.speaker for trip in everyone if not trip.intoxicated})
    # Profiles depend on the gates and on the covariance of windows, so those come first.
    window = window_covariance([trip for trip in everyone if not trip.intoxicated]).tolist()
    gates = fit_gates([*pairs(hearings, model, NATURAL), *pairs(hearings, model, PROBE)])
    calibration = replace(
        model.calibration, gates=gates, sober=replace(model.calibration.sober, window=window)
    )
    model = model.recalibrated(calibration)
    everyone = drives(as_scored(pairs(hearings, model, NATURAL), gates), model.head)
    sober_trips = [trip for trip in everyone if not trip.intoxicated]
    _require("sober", {trip.speaker for trip in sober_trips})

    notes, borrowed = [], None
    if not has_other_days(sober_trips):
        borrowed = read_manifest(BUNDLED).calibration.sober
        notes.append(BORROWED_DAYS)
    sober = fit_sober(sober_trips, borrowed)
    probes, moved = _moved(hearings, model, UNCHANGED, PROBE)
    applied = np.array([probe.effects for probe in probes if isinstance(probe, Probe)])
    response = explanations.fit_response(applied, moved)
    calibration = replace(calibration, sober=sober, gains=explanations.gains(response))
    if model.manifest.basis == "simulated":
        alcohol = explanations.simulated_alcohol(response)
        sober = explanations.distrusting_the_network(sober, alcohol[0])
    else:
        intoxicated = [trip for trip in everyone if trip.intoxicated]
        _require("intoxicated", {trip.speaker for trip in intoxicated})
        alcohol = explanations.recorded_alcohol(intoxicated, calibration)
    cabins = explanations.other_cabins(_moved(hearings, model, NATURAL, OTHER_CABIN)[1])
    voices = explanations.sober_explanations(response, sober)
    both = explanations.together([each for each in voices if each.needs_noise_db], cabins)
    causes = explanations.combined([*voices, *cabins, *both], alcohol)
    # The days drawn for the thresholds are the measured ones, not the overstated.
    measured = calibration.sober
    calibration = replace(calibration, sober=sober, explanations=causes)
    thresholds = fit_thresholds(sober_trips, calibration, measured, false_alarm_rate)
    return replace(calibration, thresholds=thresholds), notes


def _moved(
    hearings: Sequence[Hearing], model: Model, before: str, after: str
) -> tuple[list[Hearing], Floats]:
    """Return the hearings of `after`, and how far their cues lie from those of their twins."""

    def means(condition: str) -> dict[tuple[str, int, int, float], list[tuple[Hearing, Floats]]]:
        found = defaultdict(list)
        for each in drives(pairs(hearings, model, condition), model.head):
            trip = each.pair.trip
            key = trip.speaker, each.pair.enrolled_part, trip.part, trip.snr_db
            found[key].append((trip, each.changes.mean(axis=0)[:-1]))
        return found

    twins = means(before)
    moved = [
        (trip, mean - twin)
        for key, versions in means(after).items()
        for trip, mean in versions
        for _, twin in twins[key]
    ]
    return [trip for trip, _ in moved], np.array([change for _, change in moved])


def _require(kind: str, speakers: set[str]) -> None:
    if len(speakers) < MIN_SPEAKERS:
        raise CorpusError(
            f"only {len(speakers)} held-out speakers have 30 s of sober speech to enroll with and "
            f"30 s more of {kind} speech. Calibration needs {MIN_SPEAKERS}: add to the dev split, "
            "and check that nobody is listed under two names."
        )
