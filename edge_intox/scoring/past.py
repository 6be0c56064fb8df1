"""Between a trip's mean delta and its stored forms: in a driver's history, and in a summary."""

import zlib
from collections.abc import Sequence

import numpy as np

from edge_intox.events import Part, Statistics
from edge_intox.features.cues import NETWORK_SCORE
from edge_intox.kernels import Floats
from edge_intox.model.folder import HEAD, TRUNK, Model
from edge_intox.profile.baseline import Baseline
from edge_intox.profile.history import PastTrip
from edge_intox.profile.profile import Profile
from edge_intox.scoring.average import MeanDelta
from edge_intox.scoring.llr import Enrolled, LlrScorer


def driver_scorer(profile: Profile, model: Model) -> LlrScorer:
    """With all that has been learned from their trips."""
    trips = profile.history.trips if profile.history else ()
    keys = _keys(profile.baseline, model) if trips else []
    past = [(trip.day, _as_delta(trip, profile.baseline, keys)) for trip in trips]
    return LlrScorer(model.calibration, profile.baseline, past)


def as_past_trip(mean: MeanDelta, baseline: Baseline, model: Model) -> PastTrip:
    values = np.column_stack(np.broadcast_arrays(mean.cues + baseline.mean, mean.weights)).round(4)
    cues = {
        key: (v, w) for key, (v, w) in zip(_keys(baseline, model), values.tolist(), strict=True)
    }
    name = baseline.ltas_cue
    ltas = {name: np.round(mean.ltas + baseline.ltas, 2).tolist()} if name else {}
    noise_db, masking = mean.noise_db + baseline.noise_db, mean.masking + baseline.masking
    return PastTrip(mean.windows, round(noise_db, 2), cues, ltas, round(masking, 3))


def as_statistics(parts: Sequence[MeanDelta], baseline: Enrolled, model: Model) -> Statistics:
    def listed(values: Floats | float) -> list[float]:
        return [float(f"{each:.4g}") for each in np.broadcast_to(values, len(model.cues)).tolist()]

    return Statistics(
        model.features,
        baseline.windows,
        round(baseline.effective_days, 2),
        listed(baseline.weights),
        listed(baseline.scatter),
        [
            Part(
                e.windows,
                listed(e.cues),
                listed(e.weights),
                round(e.noise_db, 2),
                round(e.masking, 3),
            )
            for e in parts
        ],
    )


def _as_delta(trip: PastTrip, baseline: Baseline, keys: list[str]) -> MeanDelta:
    """A cue that has changed since has no weight."""
    values, weights = np.transpose([trip.cues.get(key, (0.0, 0.0)) for key in keys])
    return MeanDelta(
        trip.windows,
        (values - baseline.mean) * (weights > 0),
        trip.noise_db - baseline.noise_db,
        weights,
        baseline.stored_ltas(trip.ltas, default=baseline.ltas) - baseline.ltas,
        trip.masking - baseline.masking,
    )


def _keys(baseline: Baseline, model: Model) -> list[str]:
    """Each cue's name, stamped with the network and the reference that its values depend on."""
    keys = []
    for cue in model.cues:
        files = [TRUNK, *[HEAD] * (cue.name == NETWORK_SCORE)] if cue.learned else []
        stamp = "".join(model.spec.sha256[name] for name in files).encode()
        if cue.comparison:
            # Its reference is fitted from the enrollment's sessions.
            stamp += "".join(f"{each.time} {each.windows}" for each in baseline.sessions).encode()
        keys.append(f"{cue.name}@{zlib.crc32(stamp):08x}")
    return keys
