"""Carries what a calibration knows of sober speech over to a new head.

A corpus of a few speakers shows too few days, moods and cabins to measure what they do to the new
score. But a head that has learned, say, a lower voice also moves on a day when the voice is lower.
So the new score is regressed on the old cues, and is taken to move with them:

    new score = β · old cues + residual

For each unit of its variance within a session, the residual varies with moods and cabins as much
as the old score did, and more between days.
"""

import numpy as np
from msgspec.structs import replace

from edge_intox.features.cues import NETWORK_SCORE
from edge_intox.kernels import Floats
from edge_intox.lab.calibration.sober import REFITTED_SCORE_FACTOR, measured_between
from edge_intox.model.calibration import Calibration, Matrix


def transferred(old: Calibration, cues: Floats, scores: Floats, variance: float) -> Calibration:
    """`cues` are the old deltas of (window, cue), and `scores` the new head's for those windows.

    `variance` is the new score's within a sober session. Only sober components are meaningful.
    """
    network = old.cues.index(NETWORK_SCORE)
    convert = np.eye(len(old.cues))
    convert[network] = np.linalg.lstsq(cues - cues.mean(axis=0), scores - scores.mean())[0]
    within = np.array(old.sober.within_session)
    scale = np.where(np.equal(old.cues, NETWORK_SCORE), variance / within[network, network], 1)

    def covariance(before: Floats, factor: float = 1.0) -> Matrix:
        after = convert @ before @ convert.T
        after[network, network] += before[network, network] * scale[network] * factor
        return list(after.tolist())

    sober = replace(
        old.sober,
        between_session=covariance(measured_between(old), REFITTED_SCORE_FACTOR),
        within_session=(within * np.outer(scale, scale) ** 0.5).tolist(),
        variance_floor=[0.0] * len(old.cues),
    )
    mixture = [
        replace(
            each,
            mean=(convert @ each.mean).tolist(),
            covariance=covariance(np.array(each.covariance)),
        )
        for each in old.components
    ]
    return replace(old, sober=sober, components=mixture, inflated_cues=())
