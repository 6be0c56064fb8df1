"""How loud a microphone is. The detector itself takes no notice of that."""

import math

import numpy as np

from edge_intox.audio import Samples

SILENCE_DBFS = -120.0
FULL_SCALE, MAX_CLIPPED_SHARE = 0.99, 0.001


def level_dbfs(samples: Samples) -> float:
    power = float(samples.var()) if len(samples) else 0
    return max(10 * math.log10(power), SILENCE_DBFS) if power else SILENCE_DBFS


def clips(samples: Samples) -> bool:
    return bool(np.count_nonzero(np.abs(samples) > FULL_SCALE) > MAX_CLIPPED_SHARE * len(samples))
