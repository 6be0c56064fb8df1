"""Reads the statistics of a profile of format 1, which saves rebuilding them from its speech."""

from datetime import datetime

import msgspec
import numpy as np

from edge_intox.features.cues import F0, LTAS_DISTANCE, NETWORK_SCORE
from edge_intox.model.folder import HEAD, TRUNK, Model, sha256
from edge_intox.model.migration import FORMAT_1_CUES
from edge_intox.network.normalization import VARIANCE_FLOOR, VARIANCE_PRIOR_WINDOWS
from edge_intox.profile.baseline import Baseline, SessionStatistics
from edge_intox.profile.profile import Profile


class _Statistics(msgspec.Struct, frozen=True):
    windows: int
    noise_db: float
    narrowness: float
    voice: list[float]
    colour: list[float]
    embedding_mean: list[float]
    embedding_deviation: list[float]
    cue_mean: list[float]
    cue_deviation: list[float]


def format_1_fingerprint(model: Model) -> str | None:
    """What release 0.2.0 called this model. One that has been calibrated since lists other cues."""
    filterbank = msgspec.structs.asdict(model.spec.filterbank)
    del filterbank["harmonic_bins"]
    parts = 2, model.spec.sha256[TRUNK], model.spec.sha256[HEAD], filterbank
    return sha256(msgspec.json.encode(parts)) if model.calibration.cues == FORMAT_1_CUES else None


def from_format_1(statistics: msgspec.Raw, name: str, time: datetime, model: Model) -> Profile:
    """Only for a profile of one session, since format 1 pooled them."""
    old = msgspec.json.decode(statistics, type=_Statistics)
    # Undo the shrinkage towards the population's variance.
    prior = VARIANCE_PRIOR_WINDOWS * np.diag(model.calibration.sober.within_session)
    variance = np.square(old.cue_deviation) - VARIANCE_FLOOR
    scatter = variance * (old.windows - 1 + VARIANCE_PRIOR_WINDOWS) - prior
    mean, voice = np.array(old.cue_mean, np.float32), np.array(old.voice, np.float32)
    baseline = Baseline(
        (SessionStatistics(time, old.windows, old.noise_db, mean, scatter, np.ones_like(mean)),),
        {
            NETWORK_SCORE: np.array([old.embedding_mean, old.embedding_deviation], np.float32),
            LTAS_DISTANCE: np.array(old.colour, np.float32),
        },
    )
    f0_semitones = old.cue_mean[FORMAT_1_CUES.index(F0)]
    return Profile(name, model.fingerprint, voice, f0_semitones, old.narrowness, baseline)
