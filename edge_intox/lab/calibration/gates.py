"""Sets the gates: speech or not, and this driver or not."""

import itertools
from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace
from numpy.typing import ArrayLike

from edge_intox.decision.alarm import MIN_WINDOWS
from edge_intox.drivers.voices import RECENT_WINDOWS, voice_matches, weakest_part
from edge_intox.lab.listening import Pair
from edge_intox.model.manifest import Gates

OPEN = Gates(speech=-1e9, driver=-1e9, window=-1e9, part=-1e9, same_voice=-1e9, doubt=0.0)

# The share of a driver's own windows that each gate may cost.
SPEECH_LOSS = 0.005
WINDOW_LOSS = 0.03
PART_LOSS = 0.06
# The share of trips in which somebody else, talking alone, is assessed as the driver.
IMPOSTOR_TRIPS = 0.05
MAX_SPEECH_LOGIT = 4.0


def fit_gates(pairs: Sequence[Pair]) -> Gates:
    own = [(pair.profile, each) for pair in pairs for each in pair.trip.observations]
    trips = list({id(pair.trip): pair.trip for pair in pairs if pair.trip.observations}.values())
    voices = [np.array([each.voice for each in trip.observations]) for trip in trips]
    profiles = list({id(pair.profile): pair.profile for pair in pairs}.values())
    enrolled = np.array([profile.voice for profile in profiles])

    within = np.concatenate([np.sum(each[1:] * each[:-1], axis=1) for each in voices])
    strangers = [
        (one[0] @ other.T)
        for (a, one), (b, other) in itertools.combinations(zip(trips, voices, strict=True), 2)
        if a.speaker != b.speaker
    ]
    matches = [[each.voice @ p.profile.voice for each in p.trip.observations] for p in pairs]
    parts = [match for profile, each in own if (match := weakest_part(each, profile)) < np.inf]
    gates = Gates(
        speech=min(_quantile([each.speech for _, each in own], SPEECH_LOSS), MAX_SPEECH_LOGIT),
        driver=0.0,
        window=_quantile([match for trip in matches for match in trip], WINDOW_LOSS),
        part=_quantile(parts or [-1.0], PART_LOSS),
        same_voice=(_quantile(within, 0.05) + _quantile(np.concatenate(strangers), 0.95)) / 2,
        doubt=float(np.mean([np.std(trip) for trip in matches if trip])),
    )

    # For each trip and each other person's profile, the level at which it would be assessed.
    reached: list[float] = []
    for trip, heard in zip(trips, voices, strict=True):
        if len(heard) >= MIN_WINDOWS:
            ends = range(1, len(heard) + 1)
            found = [voice_matches(heard[:end][-RECENT_WINDOWS:], enrolled, gates) for end in ends]
            levels = [matches - doubt for matches, doubt in found]
            others = [profile.name != trip.speaker for profile in profiles]
            reached += np.sort(levels, axis=0)[-MIN_WINDOWS][others].tolist()
    return replace(gates, driver=_quantile(reached, 1 - IMPOSTOR_TRIPS))


def _quantile(values: ArrayLike, share: float) -> float:
    return round(float(np.quantile(np.asarray(values, float), share)), 4)
