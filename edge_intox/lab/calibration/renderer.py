"""Renders held-out speakers in the conditions that calibration needs, and extracts features."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import astuple, dataclass, replace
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
from edge_intox.lab.simulator import effects, second_source
from edge_intox.lab.simulator.cabin import (
    CAR,
    DRIVING_SNRS_DB,
    ENCLOSED,
    PARKED_SNR_DB,
    ROOM,
    drive,
    through_cabin,
)
from edge_intox.lab.simulator.noise import Noise, change_speed
from edge_intox.lab.simulator.overlap_add import OverlapAddVoice
from edge_intox.lab.simulator.singing import sung
from edge_intox.model.folder import Model
from edge_intox.network.head import SECOND_SOURCE
from edge_intox.profile.selection import MIN_SPEECH_S

# Probes are the same words in the same noise, with known effects and with none. Overlap-add makes
# them, which training never uses: the network's score counts only as far as it hears that too.
PROBE = "probe"
UNCHANGED = "unchanged"
RAISED = "raised over the noise"
ACCOMPANIED, BELOW_DB = "over a second source", (7, 14)
SUNG_SAMPLES = 5 * RATE_HZ
# Trials grow with the square of a speaker's sessions. Of more than this, an even spread is used.
MAX_SESSIONS = 8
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
        sober = [order for order, each in enumerate(sessions) if not each.occasion.intoxicated]
        left_out = set(sober) - set(sober[:: math.ceil(len(sober) / MAX_SESSIONS) or 1])
        used = [(order, each) for order, each in enumerate(sessions) if order not in left_out]
        return [each for item in used for each in self._session(*item, rng)]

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
        acoustics = dict(zip(rng.permutation(snrs_db), (CAR, ROOM, ENCLOSED), strict=False))
        sources = dict(zip(rng.permutation(snrs_db), self._sources(speech, rng), strict=False))
        for snr_db in snrs_db:
            road, trip_seed = noise.varied(rng), rng.integers(1 << 32)
            trips = {NATURAL: drive(speech, road, snr_db, np.random.default_rng(trip_seed))}
            if snr_db in acoustics and not occasion.intoxicated:
                placed = through_cabin(speech, rng, acoustics[snr_db])
                trips[OTHER_CABIN] = drive(placed, road, snr_db, np.random.default_rng(trip_seed))
            if snr_db in sources and not occasion.intoxicated:
                below_db = rng.uniform(*BELOW_DB)
                trips[ACCOMPANIED] = second_source.under(
                    trips[NATURAL], sources[snr_db], rng, below_db
                )
            for condition, audio in trips.items():
                yield SessionFeatures(*source, condition, snr_db, extract(model, audio))
        if occasion.intoxicated:
            return
        voice = OverlapAddVoice(speech)
        road, trip_seed = noise.varied(rng), rng.integers(1 << 32)
        snr_db = float(rng.choice(DRIVING_SNRS_DB))
        for condition, changes in (
            (UNCHANGED, effects.Effects()),
            (PROBE, _as_overlap_add(effects.alcohol(rng.uniform(1, 2.5), rng))),
            (PROBE, _sober_changes(rng)),
        ):
            audio = drive(
                voice.render(changes, rng), road, snr_db, np.random.default_rng(trip_seed)
            )
            yield Probe(*source, condition, snr_db, extract(model, audio), astuple(changes))
        for snr_db in DRIVING_SNRS_DB:
            raised = voice.render(effects.lombard(PARKED_SNR_DB - snr_db, rng), rng)
            audio = drive(raised, noise.varied(rng), snr_db, rng)
            yield SessionFeatures(*source, RAISED, snr_db, extract(model, audio))

    def _sources(self, speech: Sequence[Samples], rng: Generator) -> list[Samples]:
        """A sound, a song and a talker, if the network can tell that one is there.

        At another speed, the speaker's own voice is somebody else's.
        """
        if SECOND_SOURCE not in self.model.outputs:
            return []
        talk = np.concatenate(speech)
        voices = (change_speed(each, rng) for each in (sung(talk[:SUNG_SAMPLES], rng), talk))
        return [Noise.load(self.noise, "train").non_speech(rng), *voices]


def _as_overlap_add(changes: effects.Effects) -> effects.Effects:
    """That engine cannot slur, so slurring is taken to move no cue."""
    return replace(changes, **dict.fromkeys(effects.SLURRED, 0.0))


def _sober_changes(rng: Generator) -> effects.Effects:
    raised = effects.lombard(rng.uniform(0, 10), rng)
    tilt = effects.Effects(tilt_db_per_octave=rng.normal(0, 1))
    return effects.another_day(rng) + effects.speaking_style(rng) + raised + tilt
