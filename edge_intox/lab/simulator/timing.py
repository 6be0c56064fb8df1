"""Tempo and pauses, as a map from each new 10 ms frame to a position in the original."""

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from edge_intox.frontend.runs import runs
from edge_intox.lab.simulator.effects import Effects, factor

Track = NDArray[np.float64]

FRAME_S = 0.01
# A shorter silence is a stop closure.
MIN_PAUSE_FRAMES = 12
# Tempo wanders from one syllable or two to the next.
TEMPO_KNOT_FRAMES = 30
# Stretching blends neighbouring frames. From this offset unstretched speech is blended just as
# much on average, so the blur does not tell the classes apart.
OFFSET = 0.21


def is_silent(level_db: Track, voiced: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Of each frame: whether it lies in a pause or a stop's closure."""
    quiet_db, loud_db = np.percentile(level_db, [3, 95])
    return np.asarray((level_db < max(loud_db - 30, min(quiet_db + 6, loud_db - 10))) & ~voiced)


def time_map(silent: NDArray[np.bool_], effects: Effects, rng: Generator) -> Track:
    """Return where in the original each frame of the changed speech comes from."""
    count = len(silent)
    edges = runs(silent).tolist()
    pauses = [(start, end) for start, end in edges if end - start >= MIN_PAUSE_FRAMES]
    inner = [(start, end) for start, end in pauses if start > 0 and end < count]

    knots = rng.normal(0, effects.uneven_tempo, count // TEMPO_KNOT_FRAMES + 2)
    wander = np.exp(np.interp(np.arange(count) / TEMPO_KNOT_FRAMES, np.arange(len(knots)), knots))
    lengths = factor(effects.speech_duration) * wander / wander.mean()
    for start, end in pauses:
        lengths[start:end] = factor(effects.pause_length)

    change = int(np.floor(len(inner) * effects.pause_count + rng.random()))
    for index in rng.permutation(len(inner))[: max(-change, 0)]:
        start, end = inner[index]
        lengths[start:end] = MIN_PAUSE_FRAMES / 3 / (end - start)
    # A new pause is a short silence drawn out to the length of one of the speaker's own.
    dips = [(start, end) for start, end in edges if end - start < MIN_PAUSE_FRAMES]
    for index in rng.permutation(len(dips))[: max(change, 0)]:
        start, end = dips[index]
        like_start, like_end = inner[rng.integers(len(inner))]
        lengths[start:end] = factor(effects.pause_length) * (like_end - like_start) / (end - start)

    ends = np.concatenate([[0], np.cumsum(lengths)])
    positions = np.interp(np.arange(round(ends[-1])) + OFFSET, ends, np.arange(count + 1))
    return np.asarray(np.minimum(positions, count - 1))
