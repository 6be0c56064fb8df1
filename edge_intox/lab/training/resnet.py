"""The ResNet of Wang, Wu and Li (2019), with the heads that share it."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from edge_intox.model.spec import NetworkShape
from edge_intox.network.head import (
    LOG_DURATION,
    POOLING_EPSILON,
    SPEAKER_EMBEDDING,
    SPEECH_LOGIT,
    Readout,
    readout_columns,
)
from edge_intox.network.normalization import sober_statistics

HIDDEN = 64
STEP_FEATURES = 256
SPEAKER_FEATURES = 128
# The readouts of a new network.
READOUTS = (
    Readout(SPEECH_LOGIT),
    Readout(LOG_DURATION, scale=0.1),
    Readout(SPEAKER_EMBEDDING, SPEAKER_FEATURES),
)


def _convolution(inputs: int, outputs: int, size: int = 3, stride: int = 1) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False), nn.BatchNorm2d(outputs)
    )


class Block(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        self.residual = nn.Sequential(
            _convolution(inputs, outputs, stride=stride), nn.ReLU(), _convolution(outputs, outputs)
        )
        same = inputs == outputs and stride == 1
        self.shortcut = nn.Identity() if same else _convolution(inputs, outputs, 1, stride)

    def forward(self, maps: Tensor) -> Tensor:
        return torch.relu(self.residual(maps) + self.shortcut(maps))


def resnet(shape: NetworkShape) -> nn.Sequential:
    """The paper's Table I, up to its pooling layer."""
    layers = [_convolution(1, shape.widths[0], stride=shape.stem_stride), nn.ReLU()]
    inputs = shape.widths[0]
    for stage, width in enumerate(shape.widths):
        for block in range(shape.blocks):
            layers.append(Block(inputs, width, stride=2 if stage and not block else 1))
            inputs = width
    return nn.Sequential(*layers)


class Trunk(nn.Module):
    """What is exported: (batch, 1, frames, bands) to an embedding, and features along time.

    The embedding is the paper's global average. That averages over frequency too, which loses
    what tells speakers apart, so the readouts use `steps`, which keeps frequencies separate.
    """

    def __init__(self, shape: NetworkShape, bands: int) -> None:
        super().__init__()
        self.resnet = resnet(shape)
        rows = -(-bands // (shape.stem_stride * 2 ** (len(shape.widths) - 1)))
        self.steps = nn.Sequential(
            nn.Conv2d(shape.widths[-1], STEP_FEATURES, (1, rows), bias=False),
            nn.BatchNorm2d(STEP_FEATURES),
            nn.ReLU(),
        )

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        maps = self.resnet(features)
        return maps.mean((2, 3)), self.steps(maps)


class MultiTaskResNet(nn.Module):
    population_mean: Tensor
    population_variance: Tensor

    def __init__(
        self, shape: NetworkShape, bands: int, readouts: Sequence[Readout] = READOUTS
    ) -> None:
        super().__init__()
        self.readouts = {each.name: each for each in readouts}
        self.columns = readout_columns(readouts)
        width = shape.widths[-1]
        self.trunk = Trunk(shape, bands)
        self.hidden = nn.Linear(width, HIDDEN)
        self.output = nn.Linear(HIDDEN, 1)  # the difference of the paper's two outputs
        self.pooled_norm = nn.BatchNorm1d(2 * STEP_FEATURES, affine=False)
        self.readout = nn.Linear(2 * STEP_FEATURES, sum(each.size for each in readouts))
        self.register_buffer("population_mean", torch.zeros(width))
        self.register_buffer("population_variance", torch.ones(width) / 100)

    def forward(self, features: Tensor) -> tuple[Tensor, dict[str, Tensor]]:
        """Return the embedding, and each readout as (batch, size), in units of its scale."""
        embedding, steps = self.trunk(features)
        values = self.readout(self.pooled(steps))
        return embedding, {name: values[:, columns] for name, columns in self.columns.items()}

    def pooled(self, steps: Tensor) -> Tensor:
        variance, mean = torch.var_mean(steps[..., 0], dim=2, correction=0)
        statistics = torch.cat([mean, (variance + POOLING_EPSILON).sqrt()], dim=1)
        pooled: Tensor = self.pooled_norm(statistics)
        return pooled

    def score(self, references: Tensor, queries: Tensor) -> Tensor:
        """Score each speaker's queries against that speaker's sober reference windows.

        Both are (window, speaker, feature).
        """
        if self.training:
            self.population_mean.lerp_(references.detach().mean((0, 1)), 0.05)
            self.population_variance.lerp_(references.detach().var(0).mean(0), 0.05)
        mean, deviation = sober_statistics(
            references, self.population_mean, self.population_variance
        )
        logits: Tensor = self.output(torch.relu(self.hidden((queries - mean) / deviation)))
        return logits[..., 0]
