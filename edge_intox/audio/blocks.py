"""A recording in even blocks, and at the pace of a clock."""

import time
from collections.abc import Iterable, Iterator

import numpy as np

from edge_intox.audio import RATE_HZ, Samples

PACED_BLOCK = RATE_HZ // 4


def in_blocks(source: Iterable[Samples], size: int) -> Iterator[Samples]:
    """Only the last is shorter."""
    rest = np.empty(0, np.float32)
    for block in source:
        samples = np.concatenate([rest, block])
        *whole, rest = np.split(samples, range(size, len(samples) + 1, size))
        yield from whole
    if len(rest):
        yield rest


def paced(source: Iterable[Samples], speed: float = 1.0) -> Iterator[Samples]:
    """Yield each block when a microphone would have delivered it."""
    due = time.monotonic()
    for block in in_blocks(source, PACED_BLOCK):
        due += len(block) / RATE_HZ / speed
        time.sleep(max(due - time.monotonic(), 0))
        yield block
