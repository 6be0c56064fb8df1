"""Trains the network on all its tasks at once."""

import logging
import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader

from edge_intox.frontend.segmenter import WINDOW
from edge_intox.lab.parallel import progress
from edge_intox.lab.training.batches import Batches, Mix
from edge_intox.lab.training.losses import WEIGHTS, Losses
from edge_intox.lab.training.optimizer import Optimizer, rate_share
from edge_intox.lab.training.resnet import MultiTaskResNet

# Most steps see 2.4 s of speech, which is cheaper and more varied. The last see whole windows.
CROP_SAMPLES = 38720
WHOLE_SHARE = 0.06
CHECKPOINT_STEPS = 100

Draw = Callable[[int], list[Tensor]]

log = logging.getLogger(__name__)


class Schedule(NamedTuple):
    """Steps over which the learning rate rises to `rate`, and falls again."""

    steps: int
    rate: float
    mix: Mix
    # Over this share of the steps, the scenes grow hard and the speakers' margin grows.
    ramp_share: float = 0.0

    def done(self, step: int) -> float:
        return (step + 1) / self.steps

    def ramp(self, step: int) -> float:
        return self.done(step) / max(self.ramp_share, self.done(step))


def fit(
    network: MultiTaskResNet, batches: Batches, schedule: Schedule, seed: int, checkpoint: Path
) -> None:
    """Train in place, on a CUDA GPU if there is one. If `checkpoint` exists, go on from it."""
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    losses_of = Losses(network, batches.classes, simulated=batches.simulated)
    losses_of.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimizer, done = Optimizer(losses_of.parameters()), 0
    if checkpoint.exists():
        weights, state, done = torch.load(checkpoint, map_location="cpu")
        losses_of.load_state_dict(weights)
        optimizer.load_state_dict(state)
        log.info("resuming after step %d", done)

    def draw(step: int) -> list[Tensor]:
        samples = WINDOW if schedule.done(step) > 1 - WHOLE_SHARE else CROP_SAMPLES
        frames, _ = batches.augmenter.settings.features_shape(samples)
        rng = np.random.default_rng([seed, step])
        return list(
            map(torch.from_numpy, batches.draw(schedule.mix, frames, rng, schedule.ramp(step)))
        )

    network.train()
    recent: dict[str, list[Tensor]] = defaultdict(list)
    steps = range(done, schedule.steps)
    drawn = (_drawn_by_processes if device.type == "cuda" else _drawn_by_a_thread)(draw, steps)
    for batch, step in zip(progress("training", drawn, len(steps)), steps, strict=True):
        losses = losses_of(
            [part.to(device, non_blocking=True) for part in batch], schedule.ramp(step)
        )
        torch.autograd.backward([WEIGHTS[name] * loss for name, loss in losses.items()])
        optimizer.step(schedule.rate * rate_share(schedule.done(step)))
        for name, loss in losses.items():
            recent[name].append(loss.detach())
        if (step + 1) % CHECKPOINT_STEPS == 0 or step + 1 == schedule.steps:
            partial = checkpoint.with_suffix(".part")
            torch.save((losses_of.state_dict(), optimizer.state_dict(), step + 1), partial)
            partial.replace(checkpoint)
            means = (f"{name} {torch.stack(each).mean():.3f}" for name, each in recent.items())
            log.info("step %d, losses: %s", step + 1, ", ".join(means))
            recent.clear()
    network.cpu().eval()


def _drawn_by_a_thread(draw: Draw, steps: Sequence[int]) -> Iterator[list[Tensor]]:
    """One core draws the next batch, and the others train."""
    torch.set_num_threads(_other_cores())
    with ThreadPoolExecutor(1) as drawer:
        coming = [drawer.submit(draw, step) for step in steps[:1]]
        for place in range(1, len(steps) + 1):
            coming += [drawer.submit(draw, step) for step in steps[place : place + 1]]
            yield coming.pop(0).result()


def _drawn_by_processes(draw: Draw, steps: Sequence[int]) -> Iterator[list[Tensor]]:
    """It takes every core to keep a GPU busy. Forked, they share the examples and the noise."""
    yield from DataLoader(
        steps,  # type: ignore[arg-type]
        batch_size=None,
        collate_fn=draw,  # type: ignore[arg-type]
        num_workers=_other_cores(),
        multiprocessing_context="fork",
        pin_memory=True,
    )


def _other_cores() -> int:
    return max((os.cpu_count() or 1) - 1, 1)
