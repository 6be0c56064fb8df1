"""Trains the network on all its tasks at once."""

import logging
import os
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from edge_intox.frontend.segmenter import WINDOW
from edge_intox.lab.parallel import progress
from edge_intox.lab.training.batches import Batch, Batches, Mix
from edge_intox.lab.training.losses import WEIGHTS, Losses
from edge_intox.lab.training.optimizer import Optimizer, rate_share
from edge_intox.lab.training.resnet import MultiTaskResNet

# Most steps see 2.4 s of speech, which is cheaper and more varied. The last see whole windows.
CROP_SAMPLES = 38720
WHOLE_SHARE = 0.06
CHECKPOINT_STEPS = 100

log = logging.getLogger(__name__)


class Phase(NamedTuple):
    """Steps over which the learning rate rises to `rate`, and falls again."""

    steps: int
    rate: float
    mix: Mix
    # Over this share of the steps, the scenes grow hard and the speakers' margin grows.
    ramp_share: float = 0.0
    # One that another follows stops this far along the learning rate's curve.
    until: float = 1.0


def fit(
    network: MultiTaskResNet, batches: Batches, phases: Sequence[Phase], seed: int, checkpoint: Path
) -> None:
    """Train in place. If `checkpoint` exists, go on from it."""
    schedule = [(each, (step + 1) / each.steps) for each in phases for step in range(each.steps)]
    steps = len(schedule)
    losses_of = Losses(network, batches.classes).to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimizer, done = Optimizer(losses_of.parameters()), 0
    if checkpoint.exists():
        weights, state, done = torch.load(checkpoint)
        losses_of.load_state_dict(weights)
        optimizer.load_state_dict(state)
        log.info("resuming after step %d", done)

    def ramp(step: int) -> float:
        phase, share = schedule[step]
        return share / max(phase.ramp_share, share)

    def draw(step: int) -> Batch:
        phase, share = schedule[step := min(step, steps - 1)]
        samples = WINDOW if share * phase.until > 1 - WHOLE_SHARE else CROP_SAMPLES
        frames, _ = batches.augmenter.settings.features_shape(samples)
        return batches.draw(phase.mix, frames, np.random.default_rng([seed, step]), ramp(step))

    network.train()
    recent: dict[str, list[float]] = defaultdict(list)
    torch.set_num_threads(max((os.cpu_count() or 1) - 1, 1))  # one core draws the next batch
    with ThreadPoolExecutor(1) as drawer:
        coming = drawer.submit(draw, done)
        for step in progress("training", range(done, steps), steps - done):
            batch, coming = coming.result(), drawer.submit(draw, step + 1)
            phase, share = schedule[step]
            losses = losses_of(batch, ramp(step), phase.mix.learns_effects)
            torch.autograd.backward([WEIGHTS[name] * loss for name, loss in losses.items()])
            optimizer.step(phase.rate * rate_share(share * phase.until))
            for name, loss in losses.items():
                recent[name].append(loss.item())
            if (step + 1) % CHECKPOINT_STEPS == 0 or step + 1 == steps:
                partial = checkpoint.with_suffix(".part")
                torch.save((losses_of.state_dict(), optimizer.state_dict(), step + 1), partial)
                partial.replace(checkpoint)
                means = (f"{name} {np.mean(values):.3f}" for name, values in recent.items())
                log.info("step %d, losses: %s", step + 1, ", ".join(means))
                recent.clear()
    network.eval()
