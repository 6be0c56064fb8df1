"""Two corrections to a trained network. Both fold into its last layers, at no cost."""

import itertools
from collections.abc import Sequence

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn.functional import normalize

from edge_intox.lab.training.examples import SPEEDS, Examples, Take
from edge_intox.lab.training.resnet import Network
from edge_intox.model.head import SLOWNESS_UNIT

SPEAKERS, TAKES, WINDOWS = 40, 10, 3
VOCODER_PAIRS = 1500
RIDGE = 0.5  # beside features of unit variance
# Added to every direction's variance, as a share of the mean: the estimate is a rough one.
FLOOR = 0.5


@torch.no_grad()
def whiten_voices(network: Network, speakers: Sequence[Examples], rng: Generator) -> None:
    """Heed less what changes between one person's recordings.

    This is within-class covariance normalization (Hatch, Kajarekar and Stolcke 2006).
    """
    most_sessions = sorted(speakers, key=lambda each: -len({take.session for take in each.takes}))
    scatter = []
    for speaker in most_sessions[:SPEAKERS]:
        for speed in SPEEDS:
            takes, voices = [take for take in speaker.takes if take.speed == speed], []
            for take in (takes[index] for index in rng.permutation(len(takes))[:TAKES]):
                _, readout = network(_windows(speaker, take))
                voices.append(normalize(normalize(readout[:, 2:]).mean(0), dim=0))
            scatter += [voice - torch.stack(voices).mean(0) for voice in voices]
    variances, directions = torch.linalg.eigh(torch.stack(scatter).T.cov())
    whitening = directions / (variances / variances.mean() + FLOOR).sqrt() @ directions.T
    for parameter in (network.readout.weight, network.readout.bias):
        parameter[2:] = whitening @ parameter[2:]


@torch.no_grad()
def deafen_to_vocoder(network: Network, speakers: Sequence[Examples], rng: Generator) -> None:
    """The vocoder blurs speech a little, which would be taken for slowness and for slurring.

    Make the smallest change to those two outputs after which rendering alone does not move them.
    """
    pairs = [
        (speaker, natural, rendered)
        for speaker in speakers
        for natural, rendered in itertools.product(speaker.takes, repeat=2)
        if not natural.rendered and rendered.rendered and rendered.enrolls
        if (natural.source, natural.speed) == (rendered.source, rendered.speed)
    ]
    chosen = [pairs[index] for index in rng.permutation(len(pairs))[:VOCODER_PAIRS]]
    heard = [
        [network.trunk(_windows(speaker, take)) for take in takes] for speaker, *takes in chosen
    ]

    trace, reader = _trace([[network.pooled(steps) for _, steps in pair] for pair in heard])
    stretch = np.mean([rendered.log_duration for *_, rendered in chosen]) / SLOWNESS_UNIT
    slowness = network.readout.weight[1]
    slowness -= reader * (slowness @ trace - stretch)

    deviation = (network.population_variance + 1e-6).sqrt()
    trace, reader = _trace([[embedding / deviation for embedding, _ in pair] for pair in heard])
    network.hidden.weight -= torch.outer(network.hidden.weight @ trace, reader)


def _trace(pairs: list[list[Tensor]]) -> tuple[Tensor, Tensor]:
    """Return what rendering adds to features, and the weights that best measure how much of it."""
    trace = torch.stack([after.mean(0) - before.mean(0) for before, after in pairs]).mean(0)
    covariance = torch.cat([each for pair in pairs for each in pair]).T.cov()
    direction = torch.linalg.solve(covariance + RIDGE * torch.eye(len(trace)), trace)
    return trace, direction / (direction @ trace)


def _windows(speaker: Examples, take: Take) -> Tensor:
    windows = speaker.features[take.start : take.start + min(take.count, WINDOWS)]
    return torch.from_numpy(windows.astype(np.float32))[:, None]
