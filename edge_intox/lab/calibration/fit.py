"""Puts a calibration together from the features of held-out speakers."""

import dataclasses
from collections.abc import Iterable, Sequence

import numpy as np
from msgspec.structs import replace

from edge_intox.errors import CorpusError
from edge_intox.events import Skip, Skipped
from edge_intox.kernels import Floats
from edge_intox.lab.calibration import components
from edge_intox.lab.calibration.check import with_check_thresholds
from edge_intox.lab.calibration.deltas import TrialDeltas, all_deltas, scored_deltas
from edge_intox.lab.calibration.renderer import ACCOMPANIED, PROBE, RAISED, UNCHANGED, Probe
from edge_intox.lab.calibration.sober import fit_sober, masking_response, scarcity_notes
from edge_intox.lab.calibration.thresholds import fit_thresholds
from edge_intox.lab.calibration.verification import fit_verification, quantile
from edge_intox.lab.features import ENROLLMENT, NATURAL, OTHER_CABIN, SessionFeatures
from edge_intox.lab.trials import trials
from edge_intox.model.calibration import (
    Calibration,
    Cause,
    MixtureComponent,
    SoberVariation,
    Thresholds,
    Verification,
)
from edge_intox.model.extractor import WindowFeatures
from edge_intox.model.folder import Model

MIN_SPEAKERS = 3
# The share of speech that may be rejected as not speech, and the most that this may ask.
SPEECH_REJECTIONS, MAX_SPEECH_LOGIT = 0.005, 4.0
OPEN = -1e9


def uncalibrated(cues: Sequence[str]) -> Calibration:
    """It rejects no window and no speaker, so that features can be extracted to fit a real one."""
    zeros, identity = [0.0] * len(cues), np.eye(len(cues)).tolist()
    return Calibration(
        tuple(cues),
        gains=[1.0] * len(cues),
        min_speech_logit=OPEN,
        verification=Verification(OPEN, OPEN, OPEN, OPEN, score_std=0.0),
        sober=SoberVariation(zeros, zeros, identity, identity, zeros),
        components=[MixtureComponent("", c, 1.0, zeros, identity) for c in ((), (Cause.ALCOHOL,))],
        thresholds=Thresholds(0.0, 1.0, 2.0, false_alarm_rate=1.0),
    )


def fit_calibration(
    model: Model,
    sessions: Sequence[SessionFeatures],
    earlier: Calibration,
    target_rate: float,
    *,
    labelled: bool,
) -> tuple[Calibration, list[str]]:
    """`model` is uncalibrated. Return its calibration, and notes on what went unmeasured.

    Alcohol's effect is taken from the intoxicated trips if `labelled`, or else from the simulator.
    """
    cues = model.calibration.cues
    natural = list(trials(sessions, model, NATURAL))
    _require("sober", (each for each in all_deltas(natural, model) if not each.trial.intoxicated))
    # The gates come first, since they decide what is enrolled and what is scored.
    targets = [*natural, *trials(sessions, model, PROBE)]
    logits = [window.speech_logit for trial in targets for window in trial.trip.windows]
    calibration = replace(
        model.calibration,
        min_speech_logit=min(quantile(logits, SPEECH_REJECTIONS), MAX_SPEECH_LOGIT),
        verification=fit_verification(targets, sessions, earlier.verification),
    )
    model = model.recalibrated(calibration)
    sessions = [_speech_only(each, calibration.min_speech_logit) for each in sessions]

    scored = list(scored_deltas(trials(sessions, model, NATURAL), model))
    sober = _require("sober", (each for each in scored if not each.trial.intoxicated))
    variation = fit_sober(sober, cues, earlier, masking_response)
    probes, moved = _moved(sessions, model, UNCHANGED, PROBE)
    applied = np.array([probe.effects for probe in probes if isinstance(probe, Probe)])
    response = components.fit_response(applied, moved)
    calibration = replace(calibration, sober=variation, gains=components.gains(response, cues))
    if labelled:
        intoxicated = _require("intoxicated", (each for each in scored if each.trial.intoxicated))
        alcohol = components.recorded_alcohol(intoxicated, calibration)
    else:
        alcohol = components.simulated_alcohol(response)
    if model.basis == "simulated":
        variation = components.capping_the_network(variation, alcohol[0], cues)
    cabins, sources = (_moved(sessions, model, NATURAL, c)[1] for c in (OTHER_CABIN, ACCOMPANIED))
    measured = [components.channel_component(cabins, cues, alcohol[0])]
    measured += [components.second_source_component(sources)] if len(sources) > 1 else []
    mixture = components.sober_components(response, variation, measured)
    calibration = replace(
        calibration, sober=variation, components=components.both_hypotheses(mixture, alcohol)
    )
    harder = [list(scored_deltas(trials(sessions, model, c), model)) for c in (RAISED, ACCOMPANIED)]
    thresholds = fit_thresholds(
        sober, calibration, earlier.thresholds, target_rate, labelled=labelled, harder=harder
    )
    calibration = replace(calibration, thresholds=thresholds)
    parked = [each for each in trials(sessions, model, ENROLLMENT) if not each.intoxicated]
    calibration = with_check_thresholds(model.recalibrated(calibration), parked, labelled=labelled)
    return calibration, scarcity_notes(sober)


def _speech_only(session: SessionFeatures, min_logit: float) -> SessionFeatures:
    """What extraction would have given with the gate in place."""
    stream = [
        Skipped(item.t, Skip.NOT_SPEECH)
        if isinstance(item, WindowFeatures) and item.speech_logit < min_logit
        else item
        for item in session.stream
    ]
    return dataclasses.replace(session, stream=stream)


def _moved(
    sessions: Sequence[SessionFeatures], model: Model, before: str, after: str
) -> tuple[list[SessionFeatures], Floats]:
    """The trips of `after`, and how far their cues lie from the same words in `before`."""

    def key(deltas: TrialDeltas) -> object:
        return deltas.trial.pair, deltas.trial.trip.snr_db

    twins = {
        key(each): each.mean.cues for each in all_deltas(trials(sessions, model, before), model)
    }
    changed = [e for e in all_deltas(trials(sessions, model, after), model) if key(e) in twins]
    moved = np.array([each.mean.cues - twins[key(each)] for each in changed])
    return [each.trial.trip for each in changed], moved


def _require(kind: str, found: Iterable[TrialDeltas]) -> list[TrialDeltas]:
    deltas = list(found)
    if (speakers := len({each.trial.speaker for each in deltas})) < MIN_SPEAKERS:
        raise CorpusError(
            f"only {speakers} held-out speakers have 30 s of sober speech to enroll with and "
            f"30 s more of {kind} speech. Calibration needs {MIN_SPEAKERS}: add to the dev split, "
            "and check that nobody is listed under two names."
        )
    return deltas
