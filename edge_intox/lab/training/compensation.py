"""Nuisance compensation of a trained network. It folds into the last layers, at no cost."""

import itertools
from collections.abc import Sequence

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn.functional import normalize

from edge_intox.lab.training.examples import SPEEDS, Examples, Excerpt
from edge_intox.lab.training.resnet import MultiTaskResNet
from edge_intox.network.head import LOG_DURATION, SPEAKER_EMBEDDING

SPEAKERS, EXCERPTS, WINDOWS = 40, 10, 3
VOCODER_PAIRS = 1500
RIDGE = 0.5  # beside features of unit variance
# Added to every direction's variance, as a share of the mean: the estimate is a rough one.
FLOOR = 0.5


@torch.no_grad()
def apply_wccn(network: MultiTaskResNet, speakers: Sequence[Examples], rng: Generator) -> None:
    """Within-class covariance normalization (WCCN; Hatch, Kajarekar and Stolcke 2006).

    It shrinks the directions in which one speaker's embeddings vary between recordings.
    """
    most_sessions = sorted(
        speakers, key=lambda each: -len({excerpt.session for excerpt in each.excerpts})
    )
    scatter = []
    for speaker in most_sessions[:SPEAKERS]:
        for speed in SPEEDS:
            excerpts, embeddings = (
                [excerpt for excerpt in speaker.excerpts if excerpt.speed == speed],
                [],
            )
            for excerpt in (excerpts[index] for index in rng.permutation(len(excerpts))[:EXCERPTS]):
                _, readouts = network(_windows(speaker, excerpt))
                embeddings.append(normalize(normalize(readouts[SPEAKER_EMBEDDING]).mean(0), dim=0))
            scatter += [each - torch.stack(embeddings).mean(0) for each in embeddings]
    variances, directions = torch.linalg.eigh(torch.stack(scatter).T.cov())
    whitening = directions / (variances / variances.mean() + FLOOR).sqrt() @ directions.T
    rows = network.columns[SPEAKER_EMBEDDING]
    for parameter in (network.readout.weight, network.readout.bias):
        parameter[rows] = whitening @ parameter[rows]


@torch.no_grad()
def project_out_vocoder(
    network: MultiTaskResNet, speakers: Sequence[Examples], rng: Generator
) -> None:
    """Nuisance attribute projection. The vocoder's blur would pass for slow or slurred speech.

    Make the smallest change to those two outputs after which rendering alone does not move them.
    """
    pairs = [
        (speaker, natural, rendered)
        for speaker in speakers
        for natural, rendered in itertools.product(speaker.excerpts, repeat=2)
        if not natural.rendered and rendered.rendered and rendered.enrolls
        if (natural.source, natural.speed) == (rendered.source, rendered.speed)
    ]
    chosen = [pairs[index] for index in rng.permutation(len(pairs))[:VOCODER_PAIRS]]
    outputs = [
        [network.trunk(_windows(speaker, excerpt)) for excerpt in excerpts]
        for speaker, *excerpts in chosen
    ]

    shift, estimator = _vocoder_shift(
        [[network.pooled(steps) for _, steps in pair] for pair in outputs]
    )
    stretch = (
        np.mean([rendered.log_duration for *_, rendered in chosen])
        / network.readouts[LOG_DURATION].scale
    )
    weights = network.readout.weight[network.columns[LOG_DURATION]]
    weights -= estimator * (weights @ shift - stretch)

    deviation = (network.population_variance + 1e-6).sqrt()
    shift, estimator = _vocoder_shift(
        [[embedding / deviation for embedding, _ in pair] for pair in outputs]
    )
    network.hidden.weight -= torch.outer(network.hidden.weight @ shift, estimator)


def _vocoder_shift(pairs: list[list[Tensor]]) -> tuple[Tensor, Tensor]:
    """Return the mean shift from rendering, and the ridge (LDA) estimator of its amount."""
    shift = torch.stack([after.mean(0) - before.mean(0) for before, after in pairs]).mean(0)
    covariance = torch.cat([each for pair in pairs for each in pair]).T.cov()
    direction = torch.linalg.solve(covariance + RIDGE * torch.eye(len(shift)), shift)
    return shift, direction / (direction @ shift)


def _windows(speaker: Examples, excerpt: Excerpt) -> Tensor:
    windows = speaker.features[excerpt.start : excerpt.start + min(excerpt.count, WINDOWS)]
    return torch.from_numpy(windows.astype(np.float32))[:, None]
