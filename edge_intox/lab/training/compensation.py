"""Nuisance compensation of a trained network. It folds into the last layers, at no cost."""

import itertools

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn.functional import normalize

from edge_intox.frontend.segmenter import WINDOW
from edge_intox.lab.simulator.effects import Effects
from edge_intox.lab.training.augmentation import SPEEDS, OnlineAugmenter
from edge_intox.lab.training.batches import Batches
from edge_intox.lab.training.examples import Examples, Take
from edge_intox.lab.training.resnet import MultiTaskResNet
from edge_intox.network.head import SPEAKER_EMBEDDING

SPEAKERS, TAKES, WINDOWS = 40, 10, 3
VOCODER_PAIRS = 1000
RIDGE = 0.5  # beside features of unit variance
# Added to every direction's variance, as a share of the mean: the estimate is a rough one.
FLOOR = 0.5


@torch.no_grad()
def apply_wccn(network: MultiTaskResNet, batches: Batches, rng: Generator) -> None:
    """Within-class covariance normalization (WCCN; Hatch, Kajarekar and Stolcke 2006).

    It shrinks the directions in which one speaker's embeddings vary between recordings.
    """
    most_sessions = sorted(
        batches.speakers, key=lambda each: -len({take.session for take in each.takes})
    )
    scatter = []
    for speaker, speed in itertools.product(most_sessions[:SPEAKERS], SPEEDS):
        embeddings = []
        for index in rng.permutation(len(speaker.takes))[:TAKES]:
            windows = _windows(batches.augmenter, speaker, speaker.takes[index], speed, rng)
            readouts = network(windows)[1]
            embeddings.append(normalize(normalize(readouts[SPEAKER_EMBEDDING]).mean(0), dim=0))
        scatter += [each - torch.stack(embeddings).mean(0) for each in embeddings]
    variances, directions = torch.linalg.eigh(torch.stack(scatter).T.cov())
    whitening = directions / (variances / variances.mean() + FLOOR).sqrt() @ directions.T
    rows = network.columns[SPEAKER_EMBEDDING]
    for parameter in (network.readout.weight, network.readout.bias):
        parameter[rows] = whitening @ parameter[rows]


@torch.no_grad()
def project_out_vocoder(network: MultiTaskResNet, batches: Batches, rng: Generator) -> None:
    """Nuisance attribute projection. The vocoder's blur would pass for slurred speech.

    Make the smallest change to the classifier after which rendering alone does not move it.
    """
    pairs = [
        (speaker, natural, rendered)
        for speaker in batches.speakers
        for natural, rendered in itertools.product(speaker.takes, repeat=2)
        if not natural.rendered and rendered.rendered and rendered.enrolls
        if natural.source == rendered.source
    ]
    deviation, embeddings = (network.population_variance + 1e-6).sqrt(), []
    for index in rng.permutation(len(pairs))[:VOCODER_PAIRS]:
        (speaker, *takes), seed = pairs[index], rng.integers(1 << 32)
        # One seed gives both the same words in the same scene.
        twins = [
            _windows(batches.augmenter, speaker, take, 1.0, np.random.default_rng(seed))
            for take in takes
        ]
        embeddings.append([network(windows)[0] / deviation for windows in twins])
    shift = torch.stack([after.mean(0) - before.mean(0) for before, after in embeddings]).mean(0)
    # The ridge (LDA) estimator of how much of that shift an embedding has.
    covariance = torch.cat([each for pair in embeddings for each in pair]).T.cov()
    direction = torch.linalg.solve(covariance + RIDGE * torch.eye(len(shift)), shift)
    estimator = direction / (direction @ shift)
    network.hidden.weight -= torch.outer(network.hidden.weight @ shift, estimator)


def _windows(
    augmenter: OnlineAugmenter, speaker: Examples, take: Take, speed: float, rng: Generator
) -> Tensor:
    scene, (frames, _) = augmenter.scene(rng), augmenter.settings.features_shape(WINDOW)
    windows = [
        augmenter.speech(speaker, take, speed, Effects(), scene, frames, rng)[0]
        for _ in range(WINDOWS)
    ]
    return torch.from_numpy(np.stack(windows))[:, None]
