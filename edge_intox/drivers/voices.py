"""Who is speaking."""

import math
from collections.abc import Sequence

import numpy as np

from edge_intox.drivers.profile import Profile
from edge_intox.model.analyzer import Observation
from edge_intox.model.head import Floats
from edge_intox.model.manifest import Gates

RECENT_WINDOWS = 40
# Among more profiles than this a stranger soon sounds like one of them, so the gate rises.
FEW_PROFILES = 5


class Voices:
    """Matches a trip's windows to profiles.

    One window is a poor witness: among a passenger's hundred, a few will sound like the driver.
    So each is judged together with the recent windows that sound like it.
    """

    def __init__(self, profiles: Sequence[Profile], gates: Gates) -> None:
        self._profiles = profiles
        self._gates = gates
        self._enrolled = np.array([profile.voice for profile in profiles])
        self._names = np.array([profile.name for profile in profiles], object)
        crowding = math.log(max(len(profiles) / FEW_PROFILES, 1))
        self._least_match = gates.driver + crowding * gates.doubt / 2
        self._recent = self._enrolled[:0]

    def speaker(self, observation: Observation, expected: str | None = None) -> Profile | None:
        """Return the profile of the one person who speaks in this window, if there is one.

        Between profiles that fit about equally well, the one named `expected` is taken.
        """
        self._recent = np.concatenate([self._recent[1 - RECENT_WINDOWS :], observation.voice[None]])
        matches, doubt = voice_matches(self._recent, self._enrolled, self._gates)
        best = int((matches + doubt * (self._names == expected)).argmax())
        profile = self._profiles[best]
        recognized = (
            matches[best] - doubt >= self._least_match
            and observation.voice @ profile.voice >= self._gates.window
            and weakest_part(observation, profile) >= self._gates.part
        )
        return profile if recognized else None


def voice_matches(recent: Floats, enrolled: Floats, gates: Gates) -> tuple[Floats, float]:
    """How like each enrolled voice the last window's is, and how far off that may be."""
    alike = recent[recent @ recent[-1] >= gates.same_voice]
    return enrolled @ alike.sum(axis=0) / len(alike), gates.doubt / math.sqrt(len(alike))


def weakest_part(observation: Observation, profile: Profile) -> float:
    """A window can join two people's turns. A short part matches less well, whoever speaks."""
    matches = [voice @ profile.voice / math.sqrt(share) for share, voice in observation.parts]
    return float(min(matches, default=math.inf))
