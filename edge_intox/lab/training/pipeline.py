"""`edge-intox train`: examples, training, export, calibration."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from msgspec.structs import replace

from edge_intox.errors import CorpusError
from edge_intox.frontend.fbank import FilterbankSettings
from edge_intox.frontend.segmenter import WINDOW
from edge_intox.lab.cache import DiskCache
from edge_intox.lab.calibration.fit import MIN_SPEAKERS
from edge_intox.lab.calibration.pipeline import (
    CalibrationPlan,
    Speakers,
    calibrate,
    divide,
    require_enough,
)
from edge_intox.lab.calibration.sober import with_refitted_score
from edge_intox.lab.corpus.cohorts import with_cohort
from edge_intox.lab.corpus.marking import any_simulated
from edge_intox.lab.corpus.sessions import Session
from edge_intox.lab.corpus.splits import HOW_TO_SPLIT
from edge_intox.lab.simulator.noise import Noise
from edge_intox.lab.training import export
from edge_intox.lab.training.augmentation import OnlineAugmenter
from edge_intox.lab.training.batches import Batches, Mix
from edge_intox.lab.training.compensation import apply_wccn, project_out_vocoder
from edge_intox.lab.training.examples import ExampleBuilder
from edge_intox.lab.training.loop import Schedule, fit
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
from edge_intox.model.spec import FORMAT, ModelSpec
from edge_intox.network.head import Head
from edge_intox.network.shape import NetworkShape
from edge_intox.network.trunk import OnnxTrunk

NEW_RATE, NEW_MIX, RAMP_SHARE = 4e-3, Mix(groups=9, singles=92), 0.15
# Fine-tuning has a low rate, or the network would forget the speakers that it was trained on.
TUNING_RATE, TUNING_MIX = 5e-4, Mix(groups=5, singles=39)
QUANTIZATION_BATCHES = 3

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
    cohorts = read_spec(plan.start).cohorts if isinstance(plan.start, Path) else ()
    training, held_out = divide(sessions, cohorts)
    if len(training) < MIN_SPEAKERS:
        raise CorpusError(
            f"the corpus has {len(training)} speakers to train on. Give {MIN_SPEAKERS} or more in "
            f"each of the train and dev splits. {HOW_TO_SPLIT}"
        )
    require_enough(held_out)
    is_recorded = labelled and not any_simulated(each for own in training for each in own)
    network, batches = learn(training, plan, work, labelled=labelled)
    parent = read_spec(plan.start if isinstance(plan.start, Path) else BUNDLED)
    filterbank = batches.augmenter.settings

    log.info("exporting and quantizing")
    rng = np.random.default_rng(plan.seed)
    apply_wccn(network, batches, rng)
    project_out_vocoder(network, batches, rng)
    frames, _ = filterbank.features_shape(WINDOW)
    windows = [
        w
        for _ in range(QUANTIZATION_BATCHES)
        for w in batches.draw(TUNING_MIX, frames, rng).features
    ]
    files = {
        TRUNK: export.quantized(export.trunk_graph(network, filterbank), windows),
        HEAD: export.head_of(network).to_bytes(),
        WEIGHTS: export.weights_of(network),
    }
    trunk = OnnxTrunk(files[TRUNK])
    earlier = with_refitted_score(parent.calibration) if labelled else parent.calibration
    draft = ModelSpec(
        FORMAT,
        "recorded" if is_recorded else "simulated",
        filterbank,
        network.shape,
        tuple(network.readouts.values()),
        {name: sha256(data) for name, data in files.items()},
        trunk.known_answer(),
        # The earlier network's embeddings varied in other directions.
        replace(earlier, verification=replace(earlier.verification, nuisance=[])),
        provenance={
            "started_from": _origin(plan),
            "steps": plan.steps,
            "seed": plan.seed,
            "training_speakers": len(batches.speakers),
            "training_takes": sum(len(speaker.takes) for speaker in batches.speakers),
        },
        notes=[],
        cohorts=with_cohort(cohorts, "trained", training),
    )
    model = Model(draft, trunk, Head.from_bytes(files[HEAD]))
    spec = calibrate(model, held_out, plan, work, labelled=labelled)
    write_folder(out, spec, files)
    return spec


def learn(
    training: Speakers, plan: TrainingPlan, work: Path, *, labelled: bool
) -> tuple[MultiTaskResNet, Batches]:
    """Return the trained network, and what it was trained on."""
    noise = Noise.load(plan.noise, "train")  # fails now, not in a worker
    torch.manual_seed(plan.seed)
    if isinstance(plan.start, Path):
        network, filterbank = (
            export.load_weights(plan.start),
            Model.load(plan.start).spec.filterbank,
        )
        schedule = Schedule(plan.steps, TUNING_RATE, TUNING_MIX)
    else:
        filterbank = plan.start.filterbank
        network = MultiTaskResNet(plan.start.shape, filterbank)
        schedule = Schedule(plan.steps, NEW_RATE, NEW_MIX, RAMP_SHARE)

    builder, cache = ExampleBuilder(not labelled, plan.seed), DiskCache(work, mmap=True)
    speakers = [each for each in cache.map("making examples", builder, training) if each.takes]
    augmenter = OnlineAugmenter(noise, speakers, filterbank, np.random.default_rng(plan.seed))
    batches = Batches(speakers, augmenter, simulated=not labelled)
    run = fit, builder, training, plan.noise, network.shape, filterbank, _origin(plan), schedule
    fit(network, batches, schedule, plan.seed, cache.path(run, ".checkpoint"))
    return network, batches


def _origin(plan: TrainingPlan) -> str:
    return read_spec(plan.start).sha256[WEIGHTS] if isinstance(plan.start, Path) else "scratch"
