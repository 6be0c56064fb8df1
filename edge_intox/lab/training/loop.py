"""Trains the network on all its tasks at once."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import (
    binary_cross_entropy_with_logits,
    cross_entropy,
    normalize,
    one_hot,
)

from edge_intox.lab.parallel import progress
from edge_intox.lab.training.batches import QUERIES, REFERENCES, SPEAKERS, Batch, Batches
from edge_intox.lab.training.optimizer import Optimizer, rate_share
from edge_intox.lab.training.resnet import MultiTaskResNet
from edge_intox.network.head import LOG_DURATION, SPEAKER_EMBEDDING, SPEECH_LOGIT

# Most steps see 2 s of each window, which is cheaper and more varied. The last see all of it.
CROP_FRAMES = 200
WHOLE_FRAMES = 1000
WHOLE_SHARE = 0.08
CHECKPOINT_STEPS = 100

# An additive-margin softmax (AM-softmax) over the training speakers.
SPEAKER_SCALE = 30.0
SPEAKER_MARGIN = 0.2
LOSS_WEIGHTS = {
    "alcohol": 2.0,
    "speaker": 1.0,
    "relative_duration": 2.0,
    "duration": 1.0,
    "speech": 2.0,
}

log = logging.getLogger(__name__)


class Phase(NamedTuple):
    """Steps over which the learning rate rises to `rate` and falls again."""

    steps: int
    rate: float
    hard: bool


def fit(
    network: MultiTaskResNet, batches: Batches, phases: Sequence[Phase], seed: int, checkpoint: Path
) -> None:
    """Train in place. If `checkpoint` exists, go on from it."""
    schedule = [
        (phase, (step + 1) / phase.steps) for phase in phases for step in range(phase.steps)
    ]
    steps = len(schedule)
    centroids = nn.Linear(network.readouts[SPEAKER_EMBEDDING].size, batches.speakers, bias=False)
    modules = nn.ModuleList([network, centroids]).to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimizer, done = Optimizer(modules.parameters()), 0
    if checkpoint.exists():
        weights, state, done = torch.load(checkpoint)
        modules.load_state_dict(weights)
        optimizer.load_state_dict(state)
        log.info("resuming after step %d", done)

    network.train()
    recent = []
    for step in progress("training", range(done, steps), steps - done):
        phase, share = schedule[step]
        frames = WHOLE_FRAMES if share > 1 - WHOLE_SHARE else CROP_FRAMES
        rng = np.random.default_rng([seed, step])
        batch = batches.draw(frames, rng, hard=phase.hard)
        losses = _losses(
            network, centroids.weight, batch, SPEAKER_MARGIN * min(4 * (step + 1) / steps, 1)
        )
        torch.autograd.backward([LOSS_WEIGHTS[name] * loss for name, loss in losses.items()])
        optimizer.step(phase.rate * rate_share(share))
        recent.append([loss.item() for loss in losses.values()])
        if (step + 1) % CHECKPOINT_STEPS == 0 or step + 1 == steps:
            partial = checkpoint.with_suffix(".part")
            torch.save((modules.state_dict(), optimizer.state_dict(), step + 1), partial)
            partial.replace(checkpoint)
            means = zip(losses, np.mean(recent, axis=0), strict=True)
            log.info("step %d, losses: %s", step + 1, ", ".join(f"{n} {v:.3f}" for n, v in means))
            recent.clear()
    network.eval()


def _losses(
    network: MultiTaskResNet, centroids: Tensor, batch: Batch, margin: float
) -> dict[str, Tensor]:
    features, speakers, intoxicated, log_durations, augmented = map(torch.from_numpy, batch)
    embedding, readouts = network(features[:, None])
    grouped, spoken = len(log_durations), len(speakers)

    groups = embedding[:grouped].view(REFERENCES + QUERIES, SPEAKERS, -1)
    scores = network.score(groups[:REFERENCES], groups[REFERENCES:])

    # A speaker's own tempo is unknown, and only the vocoder's change to it is. So the loss is the
    # variance of the error within each speaker's group.
    durations, scale = readouts[LOG_DURATION].flatten(), network.readouts[LOG_DURATION].scale
    errors = (durations[:grouped] - log_durations / scale).view(-1, SPEAKERS)
    # An augmented window has no group. The speaker's own tempo is noise in its label.
    misses = durations[spoken - len(augmented) : spoken] - augmented / scale

    cosines = normalize(readouts[SPEAKER_EMBEDDING][:spoken]) @ normalize(centroids).T
    logits = SPEAKER_SCALE * (cosines - margin * one_hot(speakers, len(centroids)))
    per_window = cross_entropy(logits, speakers, reduction="none")

    is_speech = (torch.arange(len(features)) < spoken).float()
    return {
        "alcohol": binary_cross_entropy_with_logits(scores.flatten(), intoxicated),
        "speaker": 0.25 * per_window[:grouped].mean() + 0.75 * per_window[grouped:].mean(),
        "relative_duration": errors.var(dim=0).mean(),
        "duration": misses.square().sum() / max(len(augmented), 1),
        "speech": binary_cross_entropy_with_logits(readouts[SPEECH_LOGIT].flatten(), is_speech),
    }
