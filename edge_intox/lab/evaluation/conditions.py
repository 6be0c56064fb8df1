"""Makes the audio of every condition for one speaker, and plays it to the model."""

import dataclasses
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from edge_intox.audio import RATE_HZ, Samples
from edge_intox.audio.recording import load_recording
from edge_intox.drivers.enrollment import AIM_SPEECH_S, MIN_SPEECH_S
from edge_intox.lab.corpus.sessions import Occasion, Session, stable_seed
from edge_intox.lab.listening import (
    ENROLLMENT,
    NATURAL,
    OTHER_CABIN,
    Hearing,
    can_enroll,
    hear,
    mood_of,
)
from edge_intox.lab.simulator import cabin, effects
from edge_intox.lab.simulator.cabin import DRIVING_SNRS_DB, PARKED_SNR_DB, drive
from edge_intox.lab.simulator.noise import Noise, looped, recordings_in, tune
from edge_intox.lab.simulator.overlap_add import OverlapAddVoice
from edge_intox.lab.simulator.vocoder import Voice
from edge_intox.model.analyzer import Analyzer, Heard
from edge_intox.model.folder import Model
from edge_intox.model.network import Network

QUIET = "quiet"
LOSSLESS, LOSSY = "lossless", "lossy"
HOUR = "hour"
MOOD = "mood"
MIRROR = "mirrored enrollment"
LOMBARD, LOMBARD_IMPAIRED = "Lombard", "Lombard, dose 2"
PASSENGER_IMPAIRED, DRIVER_IMPAIRED = "turns, passenger impaired", "turns, driver impaired"
NO_SPEECH = "no speech"
IN_FLOAT = " in float"

VOCODER_DOSES = (0, 0.5, 1, 2)
PROSODY_DOSES = (1, 2)
QUIET_SNR_DB = 40.0
HOUR_S = 3600
NO_SPEECH_S = 180


def vocoded(dose: float) -> str:
    return f"vocoder, dose {dose}"


def prosody_only(dose: float) -> str:
    return f"overlap-add, dose {dose}"


def parked(dose: float) -> str:
    return f"{prosody_only(dose)}, parked"


@dataclass(frozen=True)
class Cast:
    """A speaker's sessions, and the people who ride with them. With none, they only enroll."""

    sessions: Sequence[Session]
    passengers: Sequence[Session] | None


@dataclass(frozen=True)
class Studio:
    model: Path
    split: str
    noise: Path | None
    responses: Path | None
    lossless: Path | None
    seed: int
    float_graph: Path | None = None

    def __call__(self, cast: Cast) -> Iterator[Hearing]:
        last_sober = None
        for part, session in enumerate(cast.sessions):
            take, occasion = _Take(self, session, part), session.occasion
            if mood_of(occasion):
                yield from (take.trip(MOOD, take.speech, snr) for snr in DRIVING_SNRS_DB)
            elif any(mood_of(other.occasion) for other in cast.sessions):
                # Actors say too little in a neutral voice, so it is repeated in fresh noise.
                speech = take.speech * int(np.ceil(AIM_SPEECH_S / take.seconds))
                yield take.trip(ENROLLMENT, speech, PARKED_SNR_DB)
            elif take.seconds < MIN_SPEECH_S:
                continue
            elif cast.passengers is None:
                yield take.trip(ENROLLMENT, take.speech, PARKED_SNR_DB)
            else:
                yield from take.as_recorded()
                if occasion.intoxicated is None:
                    yield from take.vocoded()
                if not occasion.intoxicated:
                    yield from take.sober_variations()
                    yield from take.overlap_added(cast.passengers)
                    last_sober = take
        if last_sober and last_sober.part:
            yield last_sober.hour()

    def without_speech(self, index: int) -> Iterator[Hearing]:
        """One sound that is not speech, on its own and over the road."""
        noise, model = self.sounds(), Model.load(self.model)
        rng = np.random.default_rng([self.seed, index])
        sounds = [*noise.background, *noise.foreground]
        sound = sounds[index] if index < len(sounds) else tune(rng)
        for snr_db in (10.0, QUIET_SNR_DB):
            audio = drive(
                [looped(sound, NO_SPEECH_S * RATE_HZ, rng)], noise.recorded(rng), snr_db, rng
            )
            occasion, heard = Occasion(f"sound {index}", ""), hear(model, audio)
            yield Hearing(occasion, 0, NO_SPEECH, snr_db, heard, seconds=NO_SPEECH_S)

    def sounds(self) -> Noise:
        """Test noise goes with test speakers, and with nobody else."""
        return Noise.load(self.noise, "test" if self.split == "test" else "train")


class _Take:
    """One session, in each condition."""

    def __init__(self, studio: Studio, session: Session, part: int) -> None:
        self._studio, self._session, self.part = studio, session, part
        self._model = Model.load(studio.model)
        seed = stable_seed(session.occasion.speaker)
        self._rng = np.random.default_rng([studio.seed, seed, part])
        # For conditions that are too dear to repeat in every noise, sessions take them in turn.
        self._snr_db = DRIVING_SNRS_DB[(seed + part) % len(DRIVING_SNRS_DB)]
        self.speech = session.utterances()
        self.seconds = sum(map(len, self.speech)) / RATE_HZ

    def trip(self, condition: str, speech: Sequence[Samples], snr_db: float) -> Hearing:
        return self._hearing(condition, speech, self._drive(speech, snr_db), snr_db, self._model)

    def as_recorded(self) -> Iterator[Hearing]:
        if can_enroll(self._session.occasion):
            yield from self._in_both_precisions(ENROLLMENT, self.speech, PARKED_SNR_DB)
        for snr_db in DRIVING_SNRS_DB:
            yield from self._in_both_precisions(NATURAL, self.speech, snr_db)

    def sober_variations(self) -> Iterator[Hearing]:
        yield self.trip(QUIET, self.speech, QUIET_SNR_DB)
        for snr_db in (self._snr_db, PARKED_SNR_DB - self._snr_db):
            yield self.trip(OTHER_CABIN, self._in_another_cabin(), snr_db)
        folder = self._studio.lossless
        originals = {path.stem: path for path in recordings_in(folder)} if folder else {}
        if shared := [path for path in self._session.paths if path.stem in originals]:
            for snr_db in DRIVING_SNRS_DB:
                yield self.trip(LOSSY, list(map(load_recording, shared)), snr_db)
                yield self.trip(
                    LOSSLESS, [load_recording(originals[p.stem]) for p in shared], snr_db
                )

    def vocoded(self) -> Iterator[Hearing]:
        voice, rng = Voice(self.speech), self._rng
        for dose in VOCODER_DOSES:
            speech = voice.render(effects.alcohol(dose, rng), rng)
            yield self.trip(vocoded(dose), speech, self._snr_db)

    def overlap_added(self, passengers: Sequence[Session]) -> Iterator[Hearing]:
        voice, rng = OverlapAddVoice(self.speech), self._rng

        def impaired(dose: float) -> list[Samples]:
            return voice.render(effects.alcohol(dose, rng), rng)

        for snr_db in DRIVING_SNRS_DB:
            raised = effects.lombard(PARKED_SNR_DB - snr_db, rng)
            yield self.trip(LOMBARD, voice.render(raised, rng), snr_db)
            yield self.trip(prosody_only(1), impaired(1), snr_db)
            yield from self._in_both_precisions(prosody_only(2), impaired(2), snr_db)
            if snr_db == self._snr_db:
                both = voice.render(raised + effects.alcohol(2, rng), rng)
                yield self.trip(LOMBARD_IMPAIRED, both, snr_db)
        if can_enroll(self._session.occasion):
            yield self.trip(MIRROR, voice.render(effects.typical_alcohol(-2), rng), PARKED_SNR_DB)
        if passengers:
            other = passengers[self.part % len(passengers)].utterances()
            other_impaired = OverlapAddVoice(other).render(effects.alcohol(2, rng), rng)
            yield self.trip(PASSENGER_IMPAIRED, _turns(self.speech, other_impaired), self._snr_db)
            yield self.trip(DRIVER_IMPAIRED, _turns(impaired(2), other), self._snr_db)
        for dose in PROSODY_DOSES:
            yield self.trip(parked(dose), impaired(dose), PARKED_SNR_DB)

    def hour(self) -> Hearing:
        """The session again and again, each time on another road."""
        analyzer = Analyzer(self._model)
        heard: list[Heard] = []
        for snr_db in itertools.cycle(DRIVING_SNRS_DB):
            heard += analyzer.feed(self._drive(self.speech, snr_db))
            if analyzer.t >= HOUR_S:
                break
        return Hearing(self._session.occasion, self.part, HOUR, np.nan, heard)

    def _in_both_precisions(
        self, condition: str, speech: Sequence[Samples], snr_db: float
    ) -> Iterator[Hearing]:
        audio = self._drive(speech, snr_db)
        yield self._hearing(condition, speech, audio, snr_db, self._model)
        if self._studio.float_graph and snr_db in (self._snr_db, PARKED_SNR_DB):
            network = Network(self._studio.float_graph.read_bytes())
            model = dataclasses.replace(self._model, network=network)
            yield self._hearing(condition + IN_FLOAT, speech, audio, snr_db, model)

    def _in_another_cabin(self) -> list[Samples]:
        """One response from each subfolder: a microphone and a room, say."""
        if self._studio.responses is None:
            return cabin.through_cabin(self.speech, self._rng, cabin.ROOM)
        speech = self.speech
        for _, group in itertools.groupby(
            recordings_in(self._studio.responses), lambda p: p.parent
        ):
            paths = list(group)
            speech = cabin.through(speech, load_recording(paths[self._rng.integers(len(paths))]))
        return speech

    def _drive(self, speech: Sequence[Samples], snr_db: float) -> Samples:
        return drive(speech, self._studio.sounds().recorded(self._rng), snr_db, self._rng)

    def _hearing(
        self, condition: str, speech: Sequence[Samples], audio: Samples, snr_db: float, model: Model
    ) -> Hearing:
        occasion, heard = self._session.occasion, hear(model, audio)
        seconds = sum(map(len, speech)) / RATE_HZ
        return Hearing(occasion, self.part, condition, snr_db, heard, seconds=seconds)


def _turns(driver: Sequence[Samples], passenger: Sequence[Samples]) -> list[Samples]:
    """Alternate their utterances, equally loud."""
    gain = np.concatenate(driver).std() / np.concatenate(passenger).std()
    pairs = zip(driver, itertools.cycle(passenger))
    return [turn for own, other in pairs for turn in (own, other * gain)]
