"""`edge-intox calibrate`, which is also the last step of `train`."""

import dataclasses
import itertools
import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from edge_intox.audio import RATE_HZ
from edge_intox.errors import CorpusError
from edge_intox.features.cues import supported_cues
from edge_intox.lab.cache import DiskCache
from edge_intox.lab.calibration.fit import MIN_SPEAKERS, fit_calibration, uncalibrated
from edge_intox.lab.calibration.renderer import CalibrationRenderer
from edge_intox.lab.corpus.cohorts import FITTED, listed, recognized, with_cohort
from edge_intox.lab.corpus.marking import SIMULATED_NOTE, any_simulated
from edge_intox.lab.corpus.sessions import Session, by_speaker, with_a_sober_trip
from edge_intox.lab.corpus.splits import HOW_TO_SPLIT
from edge_intox.lab.simulator.noise import synthesized_notes
from edge_intox.model.folder import Model
from edge_intox.model.spec import Cohort, ModelSpec
from edge_intox.profile.selection import MIN_SPEECH_S

Speakers = list[list[Session]]

# Calibration needs speakers with several sessions, so it takes one in this many from training.
HOLD_OUT_EVERY = 4

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class CalibrationPlan:
    noise: Path | None
    target_rate: float
    seed: int


def divide(
    sessions: Sequence[Session], cohorts: Sequence[Cohort] = ()
) -> tuple[Speakers, Speakers]:
    """Return the speakers to train on, and those to calibrate on. Test speakers are neither.

    `cohorts` made the model that this starts from. It is overconfident on those who set its
    weights, so they never calibrate. Those who calibrated it do so again.
    """
    fitted = recognized(sessions, cohorts, FITTED, "train", "dev")
    calibrated = recognized(sessions, cohorts, ["calibrated"], "train")
    training, held_out = by_speaker(sessions, "train"), by_speaker(sessions, "dev")
    several = [each for each in training if len({s.occasion.name for s in each}) > 1]
    if spent := fitted & {own[0].occasion.speaker for own in held_out}:
        log.info(
            "note: %s of the dev split trained this model, and cannot calibrate it.", listed(spent)
        )
    held_out += [
        own
        for place, own in enumerate(several, start=1)
        if place % HOLD_OUT_EVERY == 0 or own[0].occasion.speaker in calibrated
    ]
    held_out = [own for own in held_out if own[0].occasion.speaker not in fitted]
    training = [speaker for speaker in training if speaker not in held_out]
    return training, [with_a_sober_trip(speaker) for speaker in held_out]


def require_enough(held_out: Speakers) -> None:
    """Fail now, and not after an hour of training or rendering."""
    usable = len(list(itertools.islice(filter(_has_a_sober_trial, held_out), MIN_SPEAKERS)))
    if usable < MIN_SPEAKERS:
        raise CorpusError(
            f"the corpus has {usable} speakers to calibrate on. Give {MIN_SPEAKERS} or more in the "
            f"dev split, who did not train or adapt the model, each with two sober recordings or "
            f"sessions of {MIN_SPEECH_S} s. {HOW_TO_SPLIT}"
        )


def calibrate(
    model: Model, held_out: Speakers, plan: CalibrationPlan, work: Path, *, labelled: bool
) -> ModelSpec:
    """Calibrate every cue that the network supports. The model's own calibration is the prior."""
    notes = synthesized_notes(plan.noise, "train")  # fails now, not in a worker
    if model.basis == "recorded" and any_simulated(itertools.chain.from_iterable(held_out)):
        model = dataclasses.replace(model, spec=replace(model.spec, basis="simulated"))
    notes += [SIMULATED_NOTE] if labelled and model.basis == "simulated" else []
    blank = model.recalibrated(uncalibrated(supported_cues(model.outputs)))
    renderer = CalibrationRenderer(blank, plan.noise, plan.seed)
    rendered = DiskCache(work).map("rendering held-out speakers", renderer, held_out)
    sessions = list(itertools.chain.from_iterable(rendered))
    log.info("calibrating")
    calibration, scarce = fit_calibration(
        blank, sessions, model.calibration, plan.target_rate, labelled=labelled
    )
    cohorts = with_cohort(model.spec.cohorts, "calibrated", held_out)
    return replace(model.spec, calibration=calibration, notes=scarce + notes, cohorts=cohorts)


def _has_a_sober_trial(sessions: Sequence[Session]) -> bool:
    sober = [session for session in sessions if not session.occasion.intoxicated]
    return sum(sum(map(len, each.utterances())) >= MIN_SPEECH_S * RATE_HZ for each in sober) > 1
