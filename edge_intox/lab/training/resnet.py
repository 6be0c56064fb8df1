"""The ResNet of Wang, Wu and Li (2019), with the heads that share it."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d

from edge_intox.frontend.fbank import FilterbankSettings
from edge_intox.network.frames import F0_BINS
from edge_intox.network.head import (
    POOLING_EPSILON,
    SECOND_SOURCE,
    SPEAKER_EMBEDDING,
    SPEECH_LOGIT,
    Readout,
    readout_columns,
)
from edge_intox.network.normalization import sober_statistics
from edge_intox.network.shape import NetworkShape

HIDDEN = 64
STEP_FEATURES = 256
SPEAKER_FEATURES = 128
# The readouts of a new network.
READOUTS = (
    Readout(SPEECH_LOGIT),
    Readout(SECOND_SOURCE, scale=0.2),
    Readout(SPEAKER_EMBEDDING, SPEAKER_FEATURES),
)
DILATIONS = (1, 2, 4, 8)
# The least that a frame counts in the embedding, so that a window without speech has one too.
MIN_FRAME_WEIGHT = 0.01
# Where the processor has it, it trains in two thirds of the time. Elsewhere it is emulated.
HAS_BFLOAT16 = bool(torch.cpu._is_avx512_bf16_supported())


def _convolution(
    inputs: int, outputs: int, size: int = 3, stride: int | tuple[int, int] = 1
) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False), nn.BatchNorm2d(outputs)
    )


def _over_time(inputs: int, outputs: int, frames: int = 1, dilation: int = 1) -> nn.Sequential:
    """On (batch, feature, 1, frame). ONNX Runtime and oneDNN are fastest with two dimensions."""
    padding = 0, frames // 2 * dilation
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, (1, frames), 1, padding, (1, dilation), bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(),
    )


def _by_frame(maps: Tensor) -> Tensor:
    """From (batch, channel, frame, row) to (batch, row and channel, 1, frame)."""
    return maps.permute(0, 2, 3, 1).reshape(len(maps), 1, maps.shape[2], -1).permute(0, 3, 1, 2)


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
    stride = 1 if shape.frame_width else shape.stem_stride, shape.stem_stride
    layers = [_convolution(1, shape.widths[0], stride=stride), nn.ReLU()]
    inputs = shape.widths[0]
    for stage, width in enumerate(shape.widths):
        for block in range(shape.blocks):
            layers.append(Block(inputs, width, stride=2 if stage and not block else 1))
            inputs = width
    return nn.Sequential(*layers)


class FrameOutput(NamedTuple):
    """Each is (batch, feature, 1, frame). `network.frames` decodes the first two."""

    logits: Tensor
    f0_logits: Tensor
    hidden: Tensor


class FrameBranch(nn.Module):
    """Labels each frame, by dilated convolutions over time on the ResNet's first stage.

    The window's pooled features tell it which voice is the main one. F0 is read from the harmonic
    bins, in the light of all that.
    """

    def __init__(self, shape: NetworkShape, fbank: FilterbankSettings) -> None:
        super().__init__()
        width, rows = shape.frame_width, -(-fbank.bands // shape.stem_stride)
        self.from_maps = _over_time(shape.widths[0] * rows, width)
        self.from_harmonics = _over_time(fbank.harmonic_bins, width, frames=3)
        self.from_window = nn.Conv2d(STEP_FEATURES, width, 1)
        self.layers = nn.ModuleList(_over_time(width, width, 3, dilation=d) for d in DILATIONS)
        self.labels = nn.Conv2d(width, 3, 1)
        self.context = _over_time(width, width)
        self.f0 = nn.Sequential(_over_time(width, width, frames=3), nn.Conv2d(width, F0_BINS, 1))

    def forward(self, maps: Tensor, harmonics: Tensor, steps: Tensor) -> FrameOutput:
        harmonics = self.from_harmonics(_by_frame(harmonics))
        window = self.from_window(steps.mean((2, 3), keepdim=True))
        hidden = self.from_maps(_by_frame(maps)) + harmonics + window
        for layer in self.layers:
            hidden = hidden + layer(hidden)
        return FrameOutput(self.labels(hidden), self.f0(harmonics + self.context(hidden)), hidden)


class Trunk(nn.Module):
    """What is exported: (batch, 1, frames, bands) to an embedding, and features along time.

    The embedding is the paper's global average, over the main voice's frames if they are labelled.
    That averages over frequency too, which loses what tells speakers apart, so the readouts use
    `steps`, which keeps frequencies separate.
    """

    def __init__(self, shape: NetworkShape, fbank: FilterbankSettings) -> None:
        super().__init__()
        self._bands, self._first_stage = fbank.bands, 2 + shape.blocks
        self.resnet, self._stride = resnet(shape), 2 ** (len(shape.widths) - 1)
        rows = -(-fbank.bands // (shape.stem_stride * self._stride))
        self.steps = nn.Sequential(
            nn.Conv2d(shape.widths[-1], STEP_FEATURES, (1, rows), bias=False),
            nn.BatchNorm2d(STEP_FEATURES),
            nn.ReLU(),
        )
        self.frames = FrameBranch(shape, fbank) if shape.frame_width else None

    def forward(self, features: Tensor) -> tuple[Tensor, ...]:
        embedding, steps, frames = self.outputs(features)
        return embedding, steps, *(frames[:2] if frames else ())

    def outputs(self, features: Tensor) -> tuple[Tensor, Tensor, FrameOutput | None]:
        maps = early = features[..., : self._bands]
        if self.training:  # with one channel, only its strides can ask for the faster layout
            maps = maps[:, 0, :, :, None].contiguous().permute(0, 3, 1, 2)
        for depth, layer in enumerate(self.resnet, start=1):
            maps = layer(maps)
            early = maps if depth == self._first_stage else early
        steps = self.steps(maps)
        if not self.frames:
            return maps.float().mean((2, 3)), steps.float(), None
        frames = self.frames(early, features[..., self._bands :], steps)
        weights = self._speech_shares(frames.logits)
        embedding = (maps.float().mean(3) * weights).sum(2) / weights.sum(2)
        return embedding, steps.float(), frames

    def _speech_shares(self, logits: Tensor) -> Tensor:
        """Of the frames around each step, as (batch, 1, step)."""
        speech, reach = logits[:, :1].detach().float().sigmoid(), self._stride // 2
        shares = avg_pool2d(speech, (1, 2 * reach + 1), (1, self._stride), (0, reach))
        return shares[:, :, 0].clamp(min=MIN_FRAME_WEIGHT)


class MultiTaskResNet(nn.Module):
    population_mean: Tensor
    population_variance: Tensor

    def __init__(
        self, shape: NetworkShape, fbank: FilterbankSettings, readouts: Sequence[Readout] = READOUTS
    ) -> None:
        super().__init__()
        self.shape = shape
        self.readouts = {each.name: each for each in readouts}
        self.columns = readout_columns(readouts)
        width = shape.widths[-1]
        self.trunk = Trunk(shape, fbank)
        self.hidden = nn.Linear(width, HIDDEN)
        self.output = nn.Linear(HIDDEN, 1)  # the difference of the paper's two outputs
        self.pooled_norm = nn.BatchNorm1d(2 * STEP_FEATURES, affine=False)
        self.readout = nn.Linear(2 * STEP_FEATURES, sum(each.size for each in readouts))
        self.register_buffer("population_mean", torch.zeros(width))
        self.register_buffer("population_variance", torch.ones(width) / 100)

    def forward(self, features: Tensor) -> tuple[Tensor, dict[str, Tensor], FrameOutput | None]:
        """Each readout is (batch, size), in units of its scale."""
        halved = self.training and (features.is_cuda or HAS_BFLOAT16)
        with torch.autocast(features.device.type, torch.bfloat16, enabled=halved):
            embedding, steps, frames = self.trunk.outputs(features)
        values = self.readout(self.pooled(steps))
        readouts = {name: values[:, columns] for name, columns in self.columns.items()}
        return embedding, readouts, frames

    def pooled(self, steps: Tensor) -> Tensor:
        variance, mean = torch.var_mean(steps[..., 0], dim=2, correction=0)
        statistics = torch.cat([mean, (variance + POOLING_EPSILON).sqrt()], dim=1)
        pooled: Tensor = self.pooled_norm(statistics)
        return pooled

    def compared(self, references: Tensor, queries: Tensor) -> Tensor:
        """The classifier's hidden layer, for each speaker's queries against their sober references.

        Both are (window, speaker, feature).
        """
        if self.training:
            self.population_mean.lerp_(references.detach().mean((0, 1)), 0.05)
            self.population_variance.lerp_(references.detach().var(0).mean(0), 0.05)
        mean, deviation = sober_statistics(
            references, self.population_mean, self.population_variance
        )
        return torch.relu(self.hidden((queries - mean) / deviation))
