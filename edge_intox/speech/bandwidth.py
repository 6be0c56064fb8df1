"""Whether speech has been through a telephone, a Bluetooth headset or an 8 kHz recorder.

The spectrum tells, and the sample rate does not: such audio is often converted to a higher rate.
"""

import math

import numpy as np

from edge_intox.speech.filterbank import TINY, Features

# Averages of the 64 mel bands: from 2.3 to 3.4 kHz, which a telephone passes, and from 4.4 kHz up.
BANDS = np.arange(64)
PASSED_AND_TREBLE = np.array([(BANDS >= 38) * (BANDS < 46) / 8, (BANDS >= 53) / 11], np.float32)
# The treble beside what is passed. Wideband speech seldom falls below the first, and 8 kHz audio
# seldom reaches the second, even with the noise of quiet 16-bit samples.
WIDE_DB, NARROW_DB = -20.0, -45.0
MAX_DIFFERENCE = 0.5


def narrowness(bands: Features) -> float:
    """From 0 for the whole band, to 1 for nothing above 4 kHz."""
    levels = np.sort(PASSED_AND_TREBLE @ bands[::3].T)
    # Loud frames, but not the loudest: a join between utterances clicks in every band.
    passed, treble = (levels[:, levels.shape[1] * 9 // 10] + TINY).tolist()
    return min(max((10 * math.log10(treble / passed) - WIDE_DB) / (NARROW_DB - WIDE_DB), 0), 1)


def same_bandwidth(one: float, other: float) -> bool:
    return abs(one - other) < MAX_DIFFERENCE
