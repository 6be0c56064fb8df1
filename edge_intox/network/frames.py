"""What the network says of each frame of the main voice, whatever else is heard with it."""

from typing import NamedTuple

import numpy as np

from edge_intox.kernels import Floats

# F0 is classified, as in CREPE (Kim et al. 2018). Bin 0 is `frontend.f0.REFERENCE_HZ`.
F0_BINS, F0_STEP_SEMITONES = 64, 2 / 3
# The best bin and these around it are averaged.
NEIGHBOURS = np.arange(-2, 3)[:, None]
# A shorter silence is a stop's closure, and counts as speech.
MIN_PAUSE_S = 0.12


class Frames(NamedTuple):
    """The first three are probabilities."""

    speech: Floats  # the voice is not in a pause
    voiced: Floats
    onset: Floats  # a phone begins. Their sum is the expected number of phones
    f0_semitones: Floats


def decode_frames(logits: Floats, f0_logits: Floats) -> Frames:
    """From (3, frame) and (bin, frame)."""
    speech, voiced, onset = 0.5 + np.tanh(logits / 2) / 2
    bins = f0_logits[2:-2].argmax(axis=0) + 2 + NEIGHBOURS
    near = f0_logits[bins, np.arange(bins.shape[1])]
    weights = np.exp((near - near[2]).clip(max=30))
    f0 = (weights * bins).sum(axis=0) / weights.sum(axis=0) * F0_STEP_SEMITONES
    return Frames(speech, voiced, onset, f0)
