"""What a report shows of one trip. It holds no audio."""

import itertools
from array import array
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edge_intox.audio import RATE_HZ, Block, Gap, main_samples
from edge_intox.detector import Detector
from edge_intox.events import Event, Scored, Skipped, StateChanged
from edge_intox.frontend.vad import FRAME, FRAME_S, STEP
from edge_intox.model.calibration import Thresholds
from edge_intox.replay.spectrogram import Spectrogram
from edge_intox.scoring.llr import CueChange

# A column of the spectrogram is shown as speech if the VAD took this much of it for speech.
SPEECH_SHARE = 0.25


class SpeechSpan(NamedTuple):
    start_t: float
    end_t: float
    outcome: str  # "scored", why its window was skipped, or "left over" at the end


@dataclass(frozen=True)
class Trace:
    thresholds: Thresholds
    spectrogram: NDArray[np.uint8]
    speech: list[SpeechSpan]
    states: list[StateChanged]
    skipped: list[Skipped]
    scored: list[Scored]
    cue_names: tuple[str, ...]
    changes: NDArray[np.float32]  # after each of `scored`, each cue's `CueChange`


class TraceRecorder:
    """Feeds a detector one step at a time, and looks at it after each."""

    def __init__(self, detector: Detector) -> None:
        self._detector = detector
        self._spectrogram = Spectrogram()
        self._is_speech = bytearray()
        self._events: list[Event] = []
        self._changes = array("f")  # hours of them would take megabytes as objects

    def feed(self, block: Block) -> list[Event]:
        """The sound and the speech that it shows are the main channel's."""
        if isinstance(block, Gap):
            events = self.finish()
            for _ in range(round(block.seconds / FRAME_S)):
                self._spectrogram.feed(np.zeros(FRAME, np.float32))
            return events + self._noted(self._detector.feed(block))
        self._spectrogram.feed(samples := main_samples(block))
        steps = np.split(samples, range(STEP, len(samples), STEP)) if samples is block else [block]
        return [event for step in steps for event in self._noted(self._detector.feed(step))]

    def finish(self) -> list[Event]:
        return self._noted(self._detector.finish())

    def trace(self) -> Trace:
        names = self._detector.model.calibration.cues
        return Trace(
            self._detector.thresholds,
            self._spectrogram.shades(),
            list(self._speech(self._spectrogram.column_frames)),
            [each for each in self._events if isinstance(each, StateChanged)],
            [each for each in self._events if isinstance(each, Skipped)],
            [each for each in self._events if isinstance(each, Scored)],
            names,
            np.array(self._changes).reshape(-1, len(names), len(CueChange._fields)),
        )

    def _noted(self, events: list[Event]) -> list[Event]:
        detector, tick = self._detector, self._detector.last_tick
        if (frames := round(tick.t / FRAME_S) - len(self._is_speech)) > 0:
            self._is_speech += bytes(tick.is_speech)[-frames:].rjust(frames, b"\0")
        self._events += events
        for event in events:
            if isinstance(event, Scored):
                # There are none if their trip ended within the same step.
                changes = list(detector.cues(event.driver).values())
                changes = changes or [CueChange(0.0, 1.0)] * len(detector.model.cues)
                self._changes.extend(itertools.chain.from_iterable(changes))
        return events

    def _speech(self, frames: int) -> Iterator[SpeechSpan]:
        """By columns of so many frames. Each has the outcome of the next window to end."""
        windows = [each for each in self._events if isinstance(each, Scored | Skipped)]
        outcomes = ["scored" if isinstance(each, Scored) else each.reason for each in windows]
        outcomes, seconds = [*outcomes, "left over"], frames * FRAME / RATE_HZ
        whole = np.frombuffer(self._is_speech, bool, len(self._is_speech) // frames * frames)
        is_speech = whole.reshape(-1, frames).mean(axis=1) > SPEECH_SHARE
        next_window = np.searchsorted([w.t for w in windows], np.arange(len(is_speech)) * seconds)
        start = 0
        for outcome, run in itertools.groupby(
            np.where(is_speech, np.take(outcomes, next_window), "")
        ):
            end = start + len(list(run))
            if outcome:
                yield SpeechSpan(start * seconds, end * seconds, str(outcome))
            start = end
