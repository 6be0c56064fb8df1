"""The average spectrum of a voice, which a microphone and a cabin change and alcohol does not."""

import numpy as np
from numpy.typing import NDArray

from edge_intox.speech.filterbank import Features
from edge_intox.speech.prosody import voice_in_groups

GROUPS = 16
GROUPING = np.eye(GROUPS, dtype=np.float32).repeat(3, axis=1)
RANGE = 1e-3  # noise decides what lies further below the whole
# Level and tilt are taken out: the first is the gain, and the second is vocal effort.
_LINE = np.vander(np.arange(GROUPS), 2)
WITHOUT_LINE = np.eye(GROUPS) - _LINE @ np.linalg.pinv(_LINE)


def colour_db(bands: Features) -> NDArray[np.floating]:
    voice = voice_in_groups(bands, GROUPING).sum(axis=1)
    return np.asarray(WITHOUT_LINE @ (10 * np.log10(voice / (voice.sum() or 1) + RANGE)))


def colour_distance(
    colours: NDArray[np.floating], usual: NDArray[np.floating]
) -> NDArray[np.floating]:
    """The log of the rms difference in dB, of one colour or of each row of many."""
    difference = colours - usual
    return np.asarray(np.log1p(np.vecdot(difference, difference) / GROUPS) / 2)
