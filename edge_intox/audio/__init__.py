"""Samples in: microphones and recordings, brought to 16 kHz mono."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

RATE_HZ = 16_000

Samples = NDArray[np.float32]


@dataclass(frozen=True)
class Gap:
    """Audio that was lost between two blocks. `seconds` is 0 when nobody knows how much."""

    seconds: float


def duration_s(block: Samples | Gap) -> float:
    return block.seconds if isinstance(block, Gap) else len(block) / RATE_HZ
