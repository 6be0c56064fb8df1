"""A recording in even blocks, and at the pace of a clock."""

import time
from collections.abc import Iterable, Iterator

import numpy as np

from edge_intox.audio import RATE_HZ, Block, Samples, duration_s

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


def paced(source: Iterable[Block], speed: float = 1.0) -> Iterator[Block]:
    """Yield each block when a microphone would have delivered it."""
    due = time.monotonic()
    for whole in source:
        # Blocks of several channels are already short.
        for block in in_blocks([whole], PACED_BLOCK) if isinstance(whole, np.ndarray) else [whole]:
            due += duration_s(block) / speed
            time.sleep(max(due - time.monotonic(), 0))
            yield block
