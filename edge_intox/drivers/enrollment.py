"""Gathers a driver's sober speech, and says what is wrong with it."""

import itertools
import math
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np
from numpy.typing import NDArray

from edge_intox.audio import Gap, Samples, duration_s
from edge_intox.drivers.coach import PATIENCE_S, Coach
from edge_intox.errors import EnrollmentError
from edge_intox.events import Progress, Skip
from edge_intox.model.analyzer import Analyzer, Observation, Rejection, checked
from edge_intox.model.folder import Model
from edge_intox.model.head import unit
from edge_intox.speech.windows import WINDOW, WINDOW_S, Segmenter, Tick, Window

MIN_SPEECH_S = 30
AIM_SPEECH_S = 90
# More of one day adds little, and the profile keeps all that it uses.
MAX_SPEECH_S = 245
MAX_WINDOWS = round(MAX_SPEECH_S / WINDOW_S)

ADVICE = {
    Skip.NOT_SPEECH: "Much of it is not speech: turn off the radio, and talk.",
    Skip.CLIPPED: "Much of it is clipped: lower the microphone's gain.",
    Skip.TOO_NOISY: "Much of it is too noisy: park, and turn off the fan.",
    Skip.NO_PITCH: "Much of it has no clear pitch: talk in an ordinary voice.",
    Skip.ANOTHER_SPEAKER: "It holds more than one voice: only the driver may talk.",
}


@dataclass(frozen=True)
class SoberSpeech:
    """One enrollment session, as a profile keeps it: whole windows, as (window, sample)."""

    enrolled_at: datetime
    pcm: NDArray[np.int16]
    snr_db: list[float]

    @property
    def seconds(self) -> float:
        return len(self.pcm) * WINDOW_S

    def observations(self, model: Model) -> list[Observation]:
        analyzer = Analyzer(model)
        heard = (
            analyzer.observe(Window(0.0, pcm / np.float32(32768), snr_db))
            for pcm, snr_db in zip(self.pcm, self.snr_db, strict=True)
        )
        return [each for each in heard if isinstance(each, Observation)]


class Enrollment:
    def __init__(self, model: Model) -> None:
        self._model = model
        self._analyzer = Analyzer(model)
        self._segmenter = Segmenter()
        self._kept: list[Observation] = []
        self._pcm = np.empty((MAX_WINDOWS, WINDOW), np.int16)  # takes memory only as it fills
        self._skipped: Counter[Skip] = Counter()
        self._silent = True
        self.is_full = False  # some speech went unused

    @property
    def speech_s(self) -> float:
        """Usable speech so far."""
        return len(self._kept) * WINDOW_S

    def hear(self, source: Iterable[Samples | Gap]) -> None:
        """Consume a recording or a capture. It stops after `MAX_SPEECH_S` of speech."""
        for block in source:
            if isinstance(block, Gap):
                self._take(self._segmenter.finish())
                self._segmenter = Segmenter()
            else:
                self._take(self._segmenter.feed(checked(block)))
            if self.is_full:
                return

    def listen(self, source: Iterable[Samples | Gap], aim_s: float) -> Iterator[Progress]:
        """Hear a live talker until there is enough, or no more comes."""
        coach, speech_s, idle_s = Coach(), 0.0, 0.0
        for block in source:
            kept, skipped = len(self._kept), self._skipped.copy()
            self.hear([block])
            idle_s += duration_s(block)
            for reason in self._skipped - skipped:
                coach.skipped(reason)
            if len(self._kept) > kept:
                own = main_voice(self._kept, self._model)
                speech_s = sum(own) * WINDOW_S
                if own[-1]:
                    coach.used(self._kept[-1].snr_db)
                    idle_s = 0.0
                else:
                    coach.skipped(Skip.ANOTHER_SPEAKER)
            yield coach.progress(block, speech_s)
            if speech_s >= aim_s or idle_s > PATIENCE_S:
                return

    def finish(self, source_name: str = "the recording") -> SoberSpeech:
        self._take(self._segmenter.finish())
        self._drop_other_voices()
        if self._silent:
            raise EnrollmentError(
                f"{source_name} is silent. Check that the microphone is connected and not muted."
            )
        if self.speech_s < MIN_SPEECH_S:
            advice = f"Talk for longer: about {AIM_SPEECH_S} s is best."
            if self._skipped.total() > len(self._kept) / 3:
                advice = ADVICE[self._skipped.most_common(1)[0][0]]
            raise EnrollmentError(
                f"{source_name} has {math.floor(self.speech_s)} s of usable speech, and enrollment "
                f"needs {MIN_SPEECH_S} s. {advice}"
            )
        now, pcm = datetime.now(UTC).replace(microsecond=0), self._pcm[: len(self._kept)]
        return SoberSpeech(now, pcm, [round(heard.snr_db, 1) for heard in self._kept])

    def _take(self, heard: Iterable[Window | Tick]) -> None:
        for each in heard:
            if isinstance(each, Tick):
                self._silent &= each.dead
            elif isinstance(observation := self._analyzer.observe(each), Rejection):
                self._skipped[observation.reason] += 1
            elif len(self._kept) < MAX_WINDOWS:
                self._pcm[len(self._kept)] = each.pcm()
                self._kept.append(observation)
            else:
                self.is_full = True
                return

    def _drop_other_voices(self) -> None:
        if self._kept:
            own = main_voice(self._kept, self._model)
            self._skipped[Skip.ANOTHER_SPEAKER] += own.count(False)
            self._kept = list(itertools.compress(self._kept, own))
            for place, index in enumerate(np.flatnonzero(own)):
                self._pcm[place] = self._pcm[index]


def main_voice(heard: list[Observation], model: Model) -> list[bool]:
    """Say which windows are in the voice that speaks most."""
    gates = model.calibration.gates
    voices = np.array([observation.voice for observation in heard])
    alike = voices @ voices.T >= gates.same_voice
    centre = unit(voices[alike[alike.sum(axis=1).argmax()]].sum(axis=0))
    return list(map(bool, voices @ centre >= gates.same_voice))
