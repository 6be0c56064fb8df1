"""Samples in: microphones and recordings, brought to 16 kHz."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from edge_intox.errors import AudioError

RATE_HZ = 16_000

Samples = NDArray[np.float32]


@dataclass(frozen=True)
class Gap:
    """Audio that was lost between two blocks. `seconds` is 0 when nobody knows how much."""

    seconds: float


@dataclass(frozen=True)
class Channels:
    """A block in which other channels than the main one hold a sound of their own.

    All end at the same moment. A channel's first block is longer: it begins earlier.
    """

    main: Samples
    others: dict[int, Samples]


# What a source yields, and `Detector.feed` takes.
Block = Samples | Channels | Gap


def main_samples(block: Block) -> Samples:
    if isinstance(block, Gap):
        return np.empty(0, np.float32)
    return block.main if isinstance(block, Channels) else block


def duration_s(block: Block) -> float:
    return block.seconds if isinstance(block, Gap) else len(main_samples(block)) / RATE_HZ


def as_floats(block: ArrayLike) -> Samples:
    """Validate what a caller gave, and bring integers to the range from -1 to 1."""
    try:
        array = np.asarray(block)
    except ValueError as error:
        raise AudioError(f"expected an array of samples: {error}") from error
    if array.dtype != np.float32:
        if array.dtype.kind not in "iuf" or isinstance(block, bytearray | memoryview):
            raise AudioError(
                f"expected an array of samples, got {type(block).__name__} of {array.dtype}. "
                'For raw PCM, pass numpy.frombuffer(data, "int16").'
            )
        # Wider integers are seldom full scale, and are more often Python's own.
        is_pcm = array.dtype.kind != "f" and array.itemsize <= 2
        scale = 2.0 ** (1 - 8 * array.itemsize) if is_pcm else 1.0
        with np.errstate(over="ignore"):
            array = np.multiply(array, scale, dtype=np.float32)
    if not np.isfinite(array).all():
        raise AudioError(
            "some samples are NaN or infinite. Export the audio again, or report a gap() for them."
        )
    return array


def as_samples(block: ArrayLike) -> Samples:
    if (samples := as_floats(block)).ndim != 1:
        raise AudioError(
            f"expected mono samples, got the shape {samples.shape}. Pass them through a Converter."
        )
    return samples
