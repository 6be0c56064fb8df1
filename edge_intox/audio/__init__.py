"""Samples in: microphones and recordings, brought to 16 kHz mono."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from edge_intox import kernels
from edge_intox.errors import AudioError

RATE_HZ = 16_000

Samples = NDArray[np.float32]


@dataclass(frozen=True)
class Gap:
    """Audio that was lost between two blocks. `seconds` is 0 when nobody knows how much."""

    seconds: float


def duration_s(block: Samples | Gap) -> float:
    return block.seconds if isinstance(block, Gap) else len(block) / RATE_HZ


def as_samples(samples: Samples) -> Samples:
    """Validate a block that a caller gave."""
    samples = np.asarray(samples, np.float32)
    if samples.ndim != 1:
        raise AudioError(
            f"expected mono samples, got the shape {samples.shape}. Pass them through a Converter."
        )
    if not kernels.all_finite(samples):
        raise AudioError("some samples are NaN or infinite. Report lost audio with gap().")
    return samples
