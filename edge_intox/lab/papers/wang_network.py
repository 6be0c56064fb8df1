"""Wang, Wu and Li's ResNet18 (Table I), with batch z-normalization, and its training."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from torch import Tensor, nn

from edge_intox.files.private import replacing
from edge_intox.lab.papers.study import Labels, Matrix, Rows
from edge_intox.lab.parallel import progress
from edge_intox.lab.training.optimizer import Optimizer, rate_share
from edge_intox.lab.training.resnet import HIDDEN, resnet
from edge_intox.network.shape import RESNET18

# The paper gives neither.
BATCH, RATE = 32, 2e-3


class WangNetwork(nn.Module):
    def __init__(self, *, normalizes: bool) -> None:
        super().__init__()
        self.normalizes = normalizes
        self.resnet = resnet(RESNET18)
        self.classifier = nn.Sequential(
            nn.Linear(RESNET18.widths[-1], HIDDEN), nn.ReLU(), nn.Linear(HIDDEN, 2)
        )

    def embed(self, features: Matrix) -> Tensor:
        """From (piece, frame, band) to (piece, 128)."""
        maps: Tensor = self.resnet(torch.from_numpy(features).float()[:, None])
        return maps.mean((2, 3))

    def classify(self, embeddings: Tensor) -> Tensor:
        """If it normalizes, these must all be one speaker's."""
        if self.normalizes:
            variance, mean = torch.var_mean(embeddings, dim=0, correction=0)
            embeddings = (embeddings - mean) / (variance + 1e-5).sqrt()
        logits: Tensor = self.classifier(embeddings)
        return logits


def trained(
    pieces: Sequence[Matrix],
    labels: Labels,
    speakers: NDArray[Any] | None,
    epochs: int,
    seed: Sequence[int],
    checkpoint: Path,
) -> WangNetwork:
    """With `speakers` it normalizes, and each batch is one speaker's."""
    torch.manual_seed(int(np.random.default_rng(seed).integers(1 << 32)))
    network = WangNetwork(normalizes=speakers is not None)
    network.to(memory_format=torch.channels_last)
    optimizer, done = Optimizer(network.parameters()), 0
    if checkpoint.exists():
        weights, state, done = torch.load(checkpoint)
        network.load_state_dict(weights)
        optimizer.load_state_dict(state)

    groups = np.zeros(len(pieces)) if speakers is None else speakers
    rng = np.random.default_rng(seed)
    schedule = [batch for _ in range(epochs) for batch in _batches(groups, rng)]
    class_weights = torch.tensor([labels.mean(), 1 - labels.mean()]).float()
    for step in progress("training ResNet18", range(done, len(schedule)), len(schedule) - done):
        batch, rng = schedule[step], np.random.default_rng([*seed, step])
        logits = network.classify(network.embed(_one_length([pieces[row] for row in batch], rng)))
        targets = torch.from_numpy(labels[batch]).long()
        torch.autograd.backward(nn.functional.cross_entropy(logits, targets, class_weights))
        optimizer.step(RATE * rate_share((step + 1) / len(schedule)))
        if (step + 1) % (len(schedule) // epochs) == 0:
            with replacing(checkpoint) as file:
                torch.save((network.state_dict(), optimizer.state_dict(), step + 1), file)
    return network.eval()


@torch.no_grad()
def classify(
    network: WangNetwork, pieces: Sequence[Matrix], groupings: Sequence[NDArray[Any]]
) -> list[Labels]:
    """Pieces are taken whole. Each grouping says whose they are, and gets its own verdicts."""
    embeddings = torch.cat([network.embed(piece[None]) for piece in pieces])
    verdicts = [np.zeros(len(pieces), bool) for _ in groupings]
    for found, speakers in zip(verdicts, groupings, strict=True):
        for speaker in np.unique(speakers):
            own = speakers == speaker
            found[own] = network.classify(embeddings[own]).argmax(dim=1).numpy()
    return verdicts


def _batches(groups: NDArray[Any], rng: Generator) -> list[Rows]:
    batches = []
    for group in np.unique(groups):
        rows = rng.permutation(np.flatnonzero(groups == group))
        batches += np.array_split(rows, -(-len(rows) // BATCH))
    return [batches[index] for index in rng.permutation(len(batches))]


def _one_length(pieces: Sequence[Matrix], rng: Generator) -> Matrix:
    """The longer ones are cut, and the shorter ones repeated."""
    frames = int(np.median([len(piece) for piece in pieces]))
    starts = [rng.integers(max(len(piece) - frames, 0) + 1) for piece in pieces]
    return np.array(
        [
            piece.take(range(start, start + frames), axis=0, mode="wrap")
            for piece, start in zip(pieces, starts, strict=True)
        ]
    )
