"""Renders held-out speakers in the conditions that calibration needs, and extracts features."""

from collections.abc import Iterator, Sequence
from dataclasses import astuple, dataclass
from pathlib import Path

import numpy as np
from numpy.random import Generator

from edge_intox.audio import RATE_HZ, Samples
from edge_intox.lab.corpus.sessions import Session, stable_seed
from edge_intox.lab.features import (
    ENROLLMENT,
    NATURAL,
    OTHER_CABIN,
    SessionFeatures,
    extract,
    extract_as_stored,
)
from edge_intox.lab.simulator import effects
from edge_intox.lab.simulator.cabin import (
    CAR,
    DRIVING_SNRS_DB,
    PARKED_SNR_DB,
    ROOM,
    drive,
    through_cabin,
)
from edge_intox.lab.simulator.noise import Noise
from edge_intox.lab.simulator.vocoder import Voice
from edge_intox.model.folder import Model
from edge_intox.profile.selection import MIN_SPEECH_S

# Probes are the same words in the same noise, with known effects and with none.
PROBE = "probe"
UNCHANGED = "unchanged"
PROBE_S = 45
QUIET_SNR_DB = 35.0


@dataclass(frozen=True, eq=False)
class Probe(SessionFeatures):
    effects: tuple[float, ...]


@dataclass(frozen=True)
class CalibrationRenderer:
    model: Model
    noise: Path | None
    seed: int

    def __call__(self, sessions: Sequence[Session]) -> list[SessionFeatures]:
        """Render one speaker's sessions."""
        rng = np.random.default_rng([self.seed, stable_seed(sessions[0].occasion.speaker)])
        return [each for item in enumerate(sessions) for each in self._session(*item, rng)]

    def _session(self, order: int, session: Session, rng: Generator) -> Iterator[SessionFeatures]:
        occasion, speech = session.occasion, session.utterances()
        if occasion.mood or sum(map(len, speech)) < MIN_SPEECH_S * RATE_HZ:
            return
        model, noise = self.model, Noise.load(self.noise, "train")
        source = occasion, order, session.time
        if occasion.can_enroll:
            audio = drive(speech, noise.varied(rng), PARKED_SNR_DB, rng)
            stream = extract_as_stored(model, audio)
            yield SessionFeatures(*source, ENROLLMENT, PARKED_SNR_DB, stream)
        snrs_db = (*DRIVING_SNRS_DB, QUIET_SNR_DB)
        acoustics = dict(zip(rng.permutation(snrs_db), (CAR, ROOM, ROOM), strict=False))
        for snr_db in snrs_db:
            road, trip_seed = noise.varied(rng), rng.integers(1 << 32)
            versions = {NATURAL: speech}
            if snr_db in acoustics and not occasion.intoxicated:
                versions[OTHER_CABIN] = through_cabin(speech, rng, acoustics[snr_db])
            for condition, placed in versions.items():
                audio = drive(placed, road, snr_db, np.random.default_rng(trip_seed))
                yield SessionFeatures(*source, condition, snr_db, extract(model, audio))
        if occasion.intoxicated:
            return
        voice, road = Voice(_opening(speech)), noise.varied(rng)
        snr_db, trip_seed = float(rng.choice(DRIVING_SNRS_DB)), rng.integers(1 << 32)
        for condition, changes in (
            (UNCHANGED, effects.Effects()),
            (PROBE, effects.alcohol(rng.uniform(1, 2.5), rng)),
            (PROBE, _sober_changes(rng)),
        ):
            audio = drive(
                voice.render(changes, rng), road, snr_db, np.random.default_rng(trip_seed)
            )
            yield Probe(*source, condition, snr_db, extract(model, audio), astuple(changes))


def _opening(speech: list[Samples]) -> list[Samples]:
    count = np.searchsorted(np.cumsum(list(map(len, speech))), PROBE_S * RATE_HZ) + 1
    return [utterance[: PROBE_S * RATE_HZ] for utterance in speech[:count]]


def _sober_changes(rng: Generator) -> effects.Effects:
    raised = effects.lombard(rng.uniform(0, 10), rng)
    tilt = effects.Effects(tilt_db_per_octave=rng.normal(0, 1))
    return effects.another_day(rng) + effects.speaking_style(rng) + raised + tilt
