"""Renders a speaker's sessions in every condition of the protocol, and extracts their features."""

import dataclasses
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from edge_intox.audio import RATE_HZ, Samples
from edge_intox.audio.recording import load_recording
from edge_intox.lab.corpus.read import SOBER_PREFIX
from edge_intox.lab.corpus.sessions import Occasion, Session, stable_seed
from edge_intox.lab.features import (
    ENROLLMENT,
    NATURAL,
    OTHER_CABIN,
    SessionFeatures,
    extract,
    extract_as_stored,
)
from edge_intox.lab.simulator import cabin, effects, second_source, turns
from edge_intox.lab.simulator.cabin import DRIVING_SNRS_DB, PARKED_SNR_DB, drive
from edge_intox.lab.simulator.folders import is_divided, recordings_for, recordings_in
from edge_intox.lab.simulator.noise import Noise, looped, tune
from edge_intox.lab.simulator.overlap_add import OverlapAddVoice
from edge_intox.lab.simulator.vocoder import Voice
from edge_intox.model.extractor import Extracted, FeatureExtractor
from edge_intox.model.folder import Model
from edge_intox.network.trunk import OnnxTrunk
from edge_intox.profile.selection import AIM_SPEECH_S, MIN_SPEECH_S

QUIET = "quiet"
LOSSLESS, LOSSY = "lossless", "lossy"
HOUR = "hour"
MOOD = "mood"
MIRROR = "mirrored enrollment"
LOMBARD, LOMBARD_IMPAIRED = "Lombard", "Lombard, dose 2"
BABY, SIREN, SONG, RADIO = SECOND_SOURCES = "a baby", "a siren", "a song", "the radio"
PASSENGER_IMPAIRED, DRIVER_IMPAIRED = "turns, passenger impaired", "turns, driver impaired"
CHAT_PASSENGER_IMPAIRED, CHAT_DRIVER_IMPAIRED = "chat, passenger impaired", "chat, driver impaired"
NON_SPEECH = "non-speech"
IN_FLOAT = " in float"

VOCODER_DOSES = (0, 0.5, 1, 2)
PROSODY_DOSES = (1, 2)
QUIET_SNR_DB = 40.0
HOUR_S = 3600
# Whoever only fills a fleet has their speech repeated to this length, in fresh noise.
COLLEAGUE_SPEECH_S = 50
NON_SPEECH_S = 180


def vocoded(dose: float) -> str:
    return f"vocoder, dose {dose}"


def prosody_only(dose: float) -> str:
    return f"overlap-add, dose {dose}"


def parked(dose: float) -> str:
    return f"{prosody_only(dose)}, parked"


@dataclass(frozen=True)
class Speaker:
    """A speaker's sessions, and their passengers'. With None for those, they only enroll."""

    sessions: Sequence[Session]
    passengers: Sequence[Session] | None


@dataclass(frozen=True)
class EvaluationRenderer:
    model: Model
    split: str
    noise: Path | None
    responses: Path | None
    lossless: Path | None
    seed: int
    float_graph: bytes | None = None

    def __call__(self, speaker: Speaker) -> list[SessionFeatures]:
        return list(self._conditions(speaker))

    def _conditions(self, speaker: Speaker) -> Iterator[SessionFeatures]:
        last_sober = None
        for order, session in enumerate(speaker.sessions):
            one, occasion = _SessionRenderer(self, session, order), session.occasion
            if occasion.mood:
                yield from (one.trip(MOOD, one.speech, snr) for snr in DRIVING_SNRS_DB)
            elif any(other.occasion.mood for other in speaker.sessions):
                # Actors say too little in a neutral voice, so it is repeated in fresh noise.
                speech = one.speech * int(np.ceil(AIM_SPEECH_S / one.seconds))
                yield one.trip(ENROLLMENT, speech, PARKED_SNR_DB)
            elif speaker.passengers is None:
                speech = one.speech * int(np.ceil(COLLEAGUE_SPEECH_S / one.seconds))
                yield one.trip(ENROLLMENT, speech, PARKED_SNR_DB)
            elif one.seconds < MIN_SPEECH_S:
                continue
            elif occasion.speaker.startswith(SOBER_PREFIX):
                yield from one.as_recorded()
                yield from one.overlap_added()
            else:
                yield from one.as_recorded()
                if occasion.intoxicated is None:
                    yield from one.vocoded()
                if not occasion.intoxicated:
                    yield from one.sober_variations()
                    yield from one.overlap_added()
                    yield from one.controls()
                    yield from one.in_company(speaker.passengers)
                    last_sober = one
        if last_sober and last_sober.order:
            yield last_sober.hour()

    def non_speech(self, index: int) -> list[SessionFeatures]:
        """One sound that is not speech, on its own and over the road."""
        noise, rng = self.sounds(), np.random.default_rng([self.seed, index])
        sounds = [*noise.background, *noise.foreground]
        sound = sounds[index] if index < len(sounds) else tune(rng)
        source, rendered = (Occasion(f"sound {index}", ""), 0, None, NON_SPEECH), []
        for snr_db in (10.0, QUIET_SNR_DB):
            audio = drive(
                [looped(sound, NON_SPEECH_S * RATE_HZ, rng)], noise.recorded(rng), snr_db, rng
            )
            stream = extract(self.model, audio)
            rendered.append(SessionFeatures(*source, snr_db, stream, seconds=NON_SPEECH_S))
        return rendered

    @property
    def side(self) -> str:
        """Test noise is used only with test speakers."""
        return "test" if self.split == "test" else "train"

    def sounds(self) -> Noise:
        return Noise.load(self.noise, self.side)

    def recorded_sound(self, word: str, rng: np.random.Generator) -> Samples | None:
        """One that has this word in its name, or in its folder's."""
        paths = recordings_for(self.side, self.noise) if self.noise else []
        paths = [path for path in paths if word in f"{path.parent.name}/{path.name}".lower()]
        return load_recording(paths[rng.integers(len(paths))]) if paths else None

    def impulse_responses(self) -> list[Path]:
        """No model learns from them, so a folder that is not divided is all for testing."""
        if self.responses and is_divided(self.responses):
            return recordings_for(self.side, self.responses)
        return recordings_in(self.responses) if self.responses and self.side == "test" else []


class _SessionRenderer:
    """One session, in each condition."""

    def __init__(self, renderer: EvaluationRenderer, session: Session, order: int) -> None:
        self._renderer, self._session, self.order = renderer, session, order
        self._model = renderer.model
        self._source = session.occasion, order, session.time
        seed = stable_seed(session.occasion.speaker)
        self._rng = np.random.default_rng([renderer.seed, seed, order])
        # Some conditions are too slow to render at every SNR. For those, each session takes one.
        self._snr_db = DRIVING_SNRS_DB[(seed + order) % len(DRIVING_SNRS_DB)]
        self.speech = session.utterances()
        self.seconds = sum(map(len, self.speech)) / RATE_HZ

    def trip(self, condition: str, speech: Sequence[Samples], snr_db: float) -> SessionFeatures:
        return self._features(condition, speech, self._drive(speech, snr_db), snr_db, self._model)

    def as_recorded(self) -> Iterator[SessionFeatures]:
        if self._session.occasion.can_enroll:
            yield from self._in_both_precisions(ENROLLMENT, self.speech, PARKED_SNR_DB)
        for snr_db in DRIVING_SNRS_DB:
            yield from self._in_both_precisions(NATURAL, self.speech, snr_db)

    def sober_variations(self) -> Iterator[SessionFeatures]:
        yield self.trip(QUIET, self.speech, QUIET_SNR_DB)
        for snr_db in (self._snr_db, PARKED_SNR_DB - self._snr_db):
            yield self.trip(OTHER_CABIN, self._in_another_cabin(), snr_db)
        folder = self._renderer.lossless
        originals = {path.stem: path for path in recordings_in(folder)} if folder else {}
        if shared := [path for path in self._session.paths if path.stem in originals]:
            for snr_db in DRIVING_SNRS_DB:
                yield self.trip(LOSSY, list(map(load_recording, shared)), snr_db)
                yield self.trip(
                    LOSSLESS, [load_recording(originals[p.stem]) for p in shared], snr_db
                )

    def vocoded(self) -> Iterator[SessionFeatures]:
        voice, rng = Voice(self.speech), self._rng
        for dose in VOCODER_DOSES:
            speech = voice.render(effects.alcohol(dose, rng), rng)
            yield self.trip(vocoded(dose), speech, self._snr_db)

    def overlap_added(self) -> Iterator[SessionFeatures]:
        for snr_db in DRIVING_SNRS_DB:
            raised = effects.lombard(PARKED_SNR_DB - snr_db, self._rng)
            yield self.trip(LOMBARD, self._changed(raised), snr_db)
            yield self.trip(prosody_only(1), self._impaired(1), snr_db)
            yield from self._in_both_precisions(prosody_only(2), self._impaired(2), snr_db)
            if snr_db == self._snr_db:
                both = self._changed(raised + effects.alcohol(2, self._rng))
                yield self.trip(LOMBARD_IMPAIRED, both, snr_db)

    def controls(self) -> Iterator[SessionFeatures]:
        if self._session.occasion.can_enroll:
            yield self.trip(MIRROR, self._changed(effects.typical_alcohol(-2)), PARKED_SNR_DB)
        yield self.trip(prosody_only(0), self._impaired(0), self._snr_db)
        for dose in PROSODY_DOSES:
            yield self.trip(parked(dose), self._impaired(dose), PARKED_SNR_DB)

    def in_company(self, passengers: Sequence[Session]) -> Iterator[SessionFeatures]:
        rng, snr_db, sounds = self._rng, self._snr_db, {SIREN: second_source.siren(self._rng)}
        if (baby := self._renderer.recorded_sound("baby", rng)) is not None:
            sounds[BABY] = baby
        if passengers:
            other = passengers[self.order % len(passengers)].utterances()
            other_impaired = OverlapAddVoice(other).render(effects.alcohol(2, rng), rng)
            yield self.trip(
                PASSENGER_IMPAIRED, turns.by_utterance(self.speech, other_impaired), snr_db
            )
            yield self.trip(DRIVER_IMPAIRED, turns.by_utterance(self._impaired(2), other), snr_db)
            yield from self._chats(other, other_impaired)
            music = self._renderer.recorded_sound("music", rng)
            sounds[SONG] = second_source.song(other[:4], tune(rng) if music is None else music, rng)
            sounds[RADIO] = np.concatenate(other)
        for name, sound in sounds.items():
            audio = second_source.under(self._drive(self.speech, snr_db), sound, rng)
            yield self._features(name, self.speech, audio, snr_db, self._model)

    def hour(self) -> SessionFeatures:
        """The session again and again, each time on another road."""
        extractor = FeatureExtractor(self._model)
        stream: list[Extracted] = []
        for snr_db in itertools.cycle(DRIVING_SNRS_DB):
            stream += extractor.feed(self._drive(self.speech, snr_db))
            if extractor.t >= HOUR_S:
                break
        return SessionFeatures(*self._source, HOUR, np.nan, stream)

    def _chats(self, sober: list[Samples], impaired: list[Samples]) -> Iterator[SessionFeatures]:
        """With a passenger, in quick turns."""
        (rng,) = self._rng.spawn(1)
        own_impaired = self._voice.render(effects.alcohol(2, rng), rng)
        for name, voices in (
            (CHAT_PASSENGER_IMPAIRED, (self.speech, impaired)),
            (CHAT_DRIVER_IMPAIRED, (own_impaired, sober)),
        ):
            speech = [turns.conversation(*voices, rng)]
            audio = drive(speech, self._renderer.sounds().recorded(rng), self._snr_db, rng)
            yield self._features(name, speech, audio, self._snr_db, self._model)

    @cached_property
    def _voice(self) -> OverlapAddVoice:
        return OverlapAddVoice(self.speech)

    def _changed(self, changes: effects.Effects) -> list[Samples]:
        return self._voice.render(changes, self._rng)

    def _impaired(self, dose: float) -> list[Samples]:
        return self._changed(effects.alcohol(dose, self._rng))

    def _in_both_precisions(
        self, condition: str, speech: Sequence[Samples], snr_db: float
    ) -> Iterator[SessionFeatures]:
        audio = self._drive(speech, snr_db)
        yield self._features(condition, speech, audio, snr_db, self._model)
        if self._renderer.float_graph and snr_db in (self._snr_db, PARKED_SNR_DB):
            model = dataclasses.replace(self._model, trunk=OnnxTrunk(self._renderer.float_graph))
            yield self._features(condition + IN_FLOAT, speech, audio, snr_db, model)

    def _in_another_cabin(self) -> list[Samples]:
        """One response from each subfolder: a microphone and a room, say."""
        if not (responses := self._renderer.impulse_responses()):
            return cabin.through_cabin(
                self.speech, self._rng, cabin.ENCLOSED if self.order % 2 else cabin.ROOM
            )
        speech = self.speech
        for _, group in itertools.groupby(responses, lambda path: path.parent):
            paths = list(group)
            speech = cabin.through(speech, load_recording(paths[self._rng.integers(len(paths))]))
        return speech

    def _drive(self, speech: Sequence[Samples], snr_db: float) -> Samples:
        return drive(speech, self._renderer.sounds().recorded(self._rng), snr_db, self._rng)

    def _features(
        self, condition: str, speech: Sequence[Samples], audio: Samples, snr_db: float, model: Model
    ) -> SessionFeatures:
        enrolls = condition.removesuffix(IN_FLOAT) in (ENROLLMENT, MIRROR)
        stream = (extract_as_stored if enrolls else extract)(model, audio)
        seconds = sum(map(len, speech)) / RATE_HZ
        return SessionFeatures(*self._source, condition, snr_db, stream, seconds=seconds)
