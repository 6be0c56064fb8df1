"""`edge-intox train`: examples, training, export, calibration."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from edge_intox.errors import CorpusError
from edge_intox.frontend.fbank import FilterbankSettings
from edge_intox.lab.cache import DiskCache
from edge_intox.lab.calibration.fit import MIN_SPEAKERS
from edge_intox.lab.calibration.pipeline import CalibrationPlan, calibrate, divide, require_enough
from edge_intox.lab.calibration.sober import with_refitted_score
from edge_intox.lab.corpus.cohorts import with_cohort
from edge_intox.lab.corpus.marking import any_simulated
from edge_intox.lab.corpus.sessions import Session
from edge_intox.lab.corpus.splits import HOW_TO_SPLIT
from edge_intox.lab.simulator.noise import Noise
from edge_intox.lab.training import export
from edge_intox.lab.training.augmentation import OnlineAugmenter
from edge_intox.lab.training.batches import Batches
from edge_intox.lab.training.compensation import apply_wccn, project_out_vocoder
from edge_intox.lab.training.examples import ExampleBuilder
from edge_intox.lab.training.loop import WHOLE_FRAMES, Phase, fit
from edge_intox.lab.training.resnet import MultiTaskResNet
from edge_intox.model.folder import (
    BUNDLED,
    HEAD,
    TRUNK,
    WEIGHTS,
    Model,
    read_spec,
    sha256,
    write_folder,
)
from edge_intox.model.spec import FORMAT, ModelSpec, NetworkShape
from edge_intox.network.head import Head
from edge_intox.network.trunk import OnnxTrunk

# A new network learns from the cached examples alone, and then for as long again from hard batches.
FIRST_RATE, SECOND_RATE = 6e-3, 4e-3
# Fine-tuning has a low rate, or the network would forget the speakers that it was trained on.
TUNING_RATE = 5e-4
QUANTIZATION_BATCHES = 3
SPEAKERS_PER_NON_SPEECH_JOB = 16

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class NewNetwork:
    shape: NetworkShape
    filterbank: FilterbankSettings


@dataclass(frozen=True)
class TrainingPlan(CalibrationPlan):
    start: Path | NewNetwork  # a model folder's weights, or none
    steps: int


def train(sessions: Sequence[Session], plan: TrainingPlan, work: Path, out: Path) -> ModelSpec:
    """Write a model folder to `out`. What is kept in `work` lets an interrupted run go on."""
    labelled = any(session.occasion.intoxicated is not None for session in sessions)
    earlier = read_spec(plan.start).cohorts if isinstance(plan.start, Path) else ()
    training, held_out = divide(sessions, earlier)
    if len(training) < MIN_SPEAKERS:
        raise CorpusError(
            f"the corpus has {len(training)} speakers to train on. Give {MIN_SPEAKERS} or more in "
            f"each of the train and dev splits. {HOW_TO_SPLIT}"
        )
    require_enough(held_out)
    is_recorded = labelled and not any_simulated(each for own in training for each in own)
    noise = Noise.load(plan.noise, "train")  # fails now, not in a worker

    torch.manual_seed(plan.seed)
    if isinstance(plan.start, Path):
        parent = Model.load(plan.start).spec
        network = export.load_weights(plan.start)
        phases = [Phase(plan.steps, TUNING_RATE, hard=True)]
        shape, filterbank, origin = parent.shape, parent.filterbank, parent.sha256[WEIGHTS]
    else:
        parent = read_spec(BUNDLED)
        shape, filterbank, origin = plan.start.shape, plan.start.filterbank, "scratch"
        network, last = MultiTaskResNet(shape, filterbank.bands), plan.steps // 2
        phases = [
            Phase(plan.steps - last, FIRST_RATE, hard=False),
            Phase(last, SECOND_RATE, hard=True),
        ]

    builder = ExampleBuilder(plan.noise, filterbank, not labelled, plan.seed)
    cache, jobs = DiskCache(work, mmap=True), max(len(training) // SPEAKERS_PER_NON_SPEECH_JOB, 1)
    speakers = [e for e in cache.map("making examples", builder.speaker, training) if e.excerpts]
    non_speech = list(cache.map("making non-speech", builder.non_speech, range(jobs)))
    augmenter = OnlineAugmenter(noise, filterbank, np.random.default_rng(plan.seed))
    batches = Batches(speakers, non_speech, augmenter, simulated=not labelled)
    run = fit, builder, training, shape, origin, phases
    fit(network, batches, phases, plan.seed, cache.path(run, ".checkpoint"))

    log.info("exporting and quantizing")
    rng = np.random.default_rng(plan.seed)
    apply_wccn(network, speakers, rng)
    project_out_vocoder(network, speakers, rng)
    windows = [w for _ in range(QUANTIZATION_BATCHES) for w in batches.draw(WHOLE_FRAMES, rng)[0]]
    files = {
        TRUNK: export.quantized(export.float_graph(network.trunk, windows[0]), windows),
        HEAD: export.head_of(network).to_bytes(),
        WEIGHTS: export.weights_of(network),
    }
    trunk = OnnxTrunk(files[TRUNK])
    draft = ModelSpec(
        FORMAT,
        "recorded" if is_recorded else "simulated",
        filterbank,
        shape,
        tuple(network.readouts.values()),
        {name: sha256(data) for name, data in files.items()},
        trunk.known_answer(),
        with_refitted_score(parent.calibration) if labelled else parent.calibration,
        provenance={
            "started_from": origin,
            "steps": plan.steps,
            "seed": plan.seed,
            "training_speakers": len(speakers),
            "training_windows": sum(len(speaker.features) for speaker in speakers),
        },
        notes=[],
        cohorts=with_cohort(earlier, "trained", training),
    )
    model = Model(draft, trunk, Head.from_bytes(files[HEAD]))
    spec = calibrate(model, held_out, plan, work, labelled=labelled)
    write_folder(out, spec, files)
    return spec
