"""A driver and a passenger who take turns, equally loud."""

import itertools
import math
from collections.abc import Sequence

import numpy as np
from numpy.random import Generator

from edge_intox.audio import RATE_HZ, Samples

# In a conversation, the lengths of turns are log-normal. Both these and the gaps are assumed.
MEDIAN_TURN_S, TURN_LOG_STD = 2.0, 0.6
GAPS_S = (0.1, 0.8)


def by_utterance(driver: Sequence[Samples], passenger: Sequence[Samples]) -> list[Samples]:
    pairs = zip(driver, itertools.cycle(_as_loud(passenger, driver)))
    return list(itertools.chain.from_iterable(pairs))


def conversation(
    driver: Sequence[Samples], passenger: Sequence[Samples], rng: Generator
) -> Samples:
    """Quick turns, so that most windows hold both voices. It holds all the driver's speech."""
    own = np.concatenate(driver)
    other = np.resize(np.concatenate(_as_loud(passenger, driver)), len(own))
    parts, start = [], 0
    while start < len(own):
        end = start + int(rng.lognormal(math.log(MEDIAN_TURN_S), TURN_LOG_STD) * RATE_HZ)
        for voice in (own, other):
            parts += [voice[start:end], np.zeros(int(rng.uniform(*GAPS_S) * RATE_HZ), np.float32)]
        start = end
    return np.concatenate(parts)


def _as_loud(speech: Sequence[Samples], like: Sequence[Samples]) -> list[Samples]:
    gain = np.concatenate(like).std() / np.concatenate(speech).std()
    return [utterance * gain for utterance in speech]
