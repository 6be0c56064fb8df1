"""`edge-intox train`: examples, training, export, calibration."""

import itertools
import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from msgspec.structs import replace

from edge_intox.audio import RATE_HZ
from edge_intox.drivers.enrollment import MIN_SPEECH_S
from edge_intox.errors import CorpusError
from edge_intox.events import Basis
from edge_intox.lab.calibration.fit import MIN_SPEAKERS, calibrate, uncalibrated
from edge_intox.lab.calibration.hearings import Rehearsal
from edge_intox.lab.corpus.sessions import Session, by_speaker
from edge_intox.lab.listening import hear_all, with_a_sober_trip
from edge_intox.lab.shelf import Shelf
from edge_intox.lab.simulator.noise import Noise
from edge_intox.lab.training import export
from edge_intox.lab.training.batches import Batches
from edge_intox.lab.training.corrections import deafen_to_vocoder, whiten_voices
from edge_intox.lab.training.examples import Workshop
from edge_intox.lab.training.fresh import FreshWindows
from edge_intox.lab.training.loop import WHOLE_FRAMES, Phase, fit
from edge_intox.lab.training.resnet import Network
from edge_intox.model.folder import HEAD, NETWORK, WEIGHTS, Model, sha256, write_folder
from edge_intox.model.manifest import FORMAT, Manifest, NetworkShape
from edge_intox.model.network import Network as QuantizedNetwork
from edge_intox.speech.filterbank import FilterbankSettings

# A new network learns from the kept examples alone, and then for as long again from hard batches.
FIRST_RATE, SECOND_RATE = 6e-3, 4e-3
# One that starts from trained weights must not forget the many voices that it has heard.
TUNING_RATE = 5e-4
QUANTIZATION_BATCHES = 3
SPEAKERS_PER_DISTRACTION_FILE = 16
# Speakers with several sessions are what calibration lacks, so it borrows one in this many.
HOLD_OUT_EVERY = 4

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Plan:
    start: Path | NetworkShape  # a model folder's weights, or a new network
    steps: int
    noise: Path | None
    false_alarm_rate: float
    seed: int


def train(sessions: Sequence[Session], plan: Plan, work: Path, out: Path) -> Manifest:
    """Write a model folder to `out`. What is kept in `work` lets an interrupted run go on."""
    simulated = not any(session.occasion.intoxicated is not None for session in sessions)
    learners, held_out = _cast(sessions)
    notes = [] if plan.noise else ["no --noise was given, so all noise was synthesized"]
    noise = Noise.load(plan.noise, "train")  # fails now, not in a worker

    torch.manual_seed(plan.seed)
    if isinstance(plan.start, Path):
        parent = Model.load(plan.start).manifest
        network = export.load_weights(plan.start)
        phases = [Phase(plan.steps, TUNING_RATE, hard=True)]
        shape, filterbank, origin = parent.shape, parent.filterbank, parent.sha256[WEIGHTS]
    else:
        shape, filterbank, origin = plan.start, FilterbankSettings(), "scratch"
        network, last = Network(shape, filterbank.bands), plan.steps // 2
        phases = [
            Phase(plan.steps - last, FIRST_RATE, hard=False),
            Phase(last, SECOND_RATE, hard=True),
        ]

    workshop = Workshop(work, plan.noise, filterbank, simulated, plan.seed)
    speakers = workshop.speakers(learners)
    distractions = workshop.distractions(len(learners) // SPEAKERS_PER_DISTRACTION_FILE)
    fresh = FreshWindows(noise, filterbank, np.random.default_rng(plan.seed))
    batches = Batches(speakers, distractions, fresh, simulated=simulated)
    run = shape, origin, plan.steps, [each.name for each in speakers + distractions]
    fit(network, batches, phases, plan.seed, Shelf(work).path(run, ".checkpoint"))

    log.info("exporting and quantizing")
    rng = np.random.default_rng(plan.seed)
    whiten_voices(network, speakers, rng)
    deafen_to_vocoder(network, speakers, rng)
    windows = [w for _ in range(QUANTIZATION_BATCHES) for w in batches.draw(WHOLE_FRAMES, rng)[0]]
    files = {
        NETWORK: export.quantized(export.float_graph(network.trunk, windows[0]), windows),
        HEAD: export.head_of(network).to_bytes(),
        WEIGHTS: export.weights_of(network),
    }
    provenance: dict[str, str | int | float] = {
        "started_from": origin,
        "steps": plan.steps,
        "seed": plan.seed,
        "training_speakers": len(speakers),
        "training_windows": sum(len(speaker.features) for speaker in speakers),
    }
    checksums = {name: sha256(data) for name, data in files.items()}
    basis: Basis = "simulated" if simulated else "recorded"
    answer = QuantizedNetwork(files[NETWORK]).known_answer()
    manifest = Manifest(
        FORMAT, basis, filterbank, shape, checksums, answer, uncalibrated(), provenance, notes=[]
    )
    draft = work / "uncalibrated"
    write_folder(draft, manifest, files)

    model, rehearsal = Model.load(draft), Rehearsal(draft, plan.noise, plan.seed)
    key = repr((model.fingerprint, rehearsal))
    hearings = hear_all("hearing held-out speakers", rehearsal, held_out, work, key)
    log.info("calibrating")
    calibration, more_notes = calibrate(model, hearings, plan.false_alarm_rate)
    manifest = replace(manifest, calibration=calibration, notes=notes + more_notes)
    write_folder(out, manifest, files)
    return manifest


def _cast(sessions: Sequence[Session]) -> tuple[list[list[Session]], list[list[Session]]]:
    """Return the speakers to learn from, and those to calibrate on. Test speakers are neither."""
    learners, held_out = by_speaker(sessions, "train"), by_speaker(sessions, "dev")
    several = [each for each in learners if len({s.occasion.name for s in each}) > 1]
    held_out += several[HOLD_OUT_EVERY - 1 :: HOLD_OUT_EVERY]
    learners = [speaker for speaker in learners if speaker not in held_out]
    held_out = [with_a_sober_trip(speaker) for speaker in held_out]
    # Calibration would find this out too, but only after the training.
    usable = len(list(itertools.islice(filter(_can_calibrate, held_out), MIN_SPEAKERS)))
    if min(len(learners), usable) < MIN_SPEAKERS:
        raise CorpusError(
            f"the corpus has {len(learners)} speakers to train on and {usable} to calibrate on. "
            f"Give {MIN_SPEAKERS} or more in each of the train and dev splits. A dev speaker needs "
            f"two sober recordings or sessions of {MIN_SPEECH_S} s each."
        )
    return learners, held_out


def _can_calibrate(sessions: Sequence[Session]) -> bool:
    sober = [session for session in sessions if not session.occasion.intoxicated]
    return sum(sum(map(len, each.utterances())) >= MIN_SPEECH_S * RATE_HZ for each in sober) > 1
