"""`edge-intox calibrate`, which is also the last step of `train`."""

import itertools
import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from edge_intox.audio import RATE_HZ
from edge_intox.errors import CorpusError
from edge_intox.features.cues import CUES
from edge_intox.lab.cache import DiskCache
from edge_intox.lab.calibration.fit import MIN_SPEAKERS, fit_calibration, uncalibrated
from edge_intox.lab.calibration.renderer import CalibrationRenderer
from edge_intox.lab.corpus.sessions import Session, by_speaker, with_a_sober_trip
from edge_intox.lab.simulator.noise import Noise
from edge_intox.model.folder import Model
from edge_intox.model.spec import ModelSpec
from edge_intox.profile.selection import MIN_SPEECH_S

Speakers = list[list[Session]]

# Calibration needs speakers with several sessions, so it takes one in this many from training.
HOLD_OUT_EVERY = 4

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class CalibrationPlan:
    noise: Path | None
    false_alarm_rate: float
    seed: int


def divide(sessions: Sequence[Session]) -> tuple[Speakers, Speakers]:
    """Return the speakers to train on, and those to calibrate on. Test speakers are neither."""
    training, held_out = by_speaker(sessions, "train"), by_speaker(sessions, "dev")
    several = [each for each in training if len({s.occasion.name for s in each}) > 1]
    held_out += several[HOLD_OUT_EVERY - 1 :: HOLD_OUT_EVERY]
    training = [speaker for speaker in training if speaker not in held_out]
    return training, [with_a_sober_trip(speaker) for speaker in held_out]


def require_enough(held_out: Speakers) -> None:
    """Fail now, and not after an hour of training or rendering."""
    usable = len(list(itertools.islice(filter(_has_a_sober_trial, held_out), MIN_SPEAKERS)))
    if usable < MIN_SPEAKERS:
        raise CorpusError(
            f"the corpus has {usable} speakers to calibrate on. Give {MIN_SPEAKERS} or more in the "
            f"dev split, each with two sober recordings or sessions of {MIN_SPEECH_S} s."
        )


def calibrate(model: Model, held_out: Speakers, plan: CalibrationPlan, work: Path) -> ModelSpec:
    """Calibrate every cue that the network supports. The model's own calibration is the prior."""
    Noise.load(plan.noise, "train")  # fails now, not in a worker
    readouts = {None, *(each.name for each in model.spec.readouts)}
    blank = model.recalibrated(
        uncalibrated([c.name for c in CUES.values() if c.readout in readouts])
    )
    renderer = CalibrationRenderer(blank, plan.noise, plan.seed)
    rendered = DiskCache(work).map("rendering held-out speakers", renderer, held_out)
    sessions = list(itertools.chain.from_iterable(rendered))
    log.info("calibrating")
    calibration, notes = fit_calibration(blank, sessions, model.calibration, plan.false_alarm_rate)
    notes += [] if plan.noise else ["no --noise was given, so all noise was synthesized"]
    return replace(model.spec, calibration=calibration, notes=notes)


def _has_a_sober_trial(sessions: Sequence[Session]) -> bool:
    sober = [session for session in sessions if not session.occasion.intoxicated]
    return sum(sum(map(len, each.utterances())) >= MIN_SPEECH_S * RATE_HZ for each in sober) > 1
