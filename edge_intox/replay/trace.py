"""What a report shows of one trip. It holds no audio."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edge_intox.audio import RATE_HZ, Samples
from edge_intox.decision.evidence import Cue
from edge_intox.detector import Detector
from edge_intox.events import Event, Scored, Skipped, StateChanged
from edge_intox.model.manifest import Thresholds
from edge_intox.replay.spectrogram import Spectrogram
from edge_intox.speech.activity import FRAME, STEP

# A column of the spectrogram is shown as speech if this much of it is voiced.
VOICED_SHARE = 0.25


class Speech(NamedTuple):
    start_t: float
    end_t: float
    fate: str  # "scored", why its window was skipped, or "left over" at the end


@dataclass(frozen=True)
class Trace:
    thresholds: Thresholds
    spectrogram: NDArray[np.uint8]
    speech: list[Speech]
    states: list[StateChanged]
    skipped: list[Skipped]
    scored: list[tuple[Scored, dict[str, Cue]]]


class Tracer:
    """Feeds a detector one step at a time, and looks at it after each."""

    def __init__(self, detector: Detector) -> None:
        self._detector = detector
        self._spectrogram = Spectrogram()
        self._voiced = bytearray()
        self._events: list[Event] = []
        self._scored: list[tuple[Scored, dict[str, Cue]]] = []

    def feed(self, samples: Samples) -> list[Event]:
        self._spectrogram.feed(samples)
        steps = np.split(samples, range(STEP, len(samples), STEP))
        return [event for step in steps for event in self._noted(self._detector.feed(step))]

    def finish(self) -> list[Event]:
        return self._noted(self._detector.finish())

    def trace(self) -> Trace:
        return Trace(
            self._detector.thresholds,
            self._spectrogram.shades(),
            list(self._speech(self._spectrogram.column_frames)),
            [each for each in self._events if isinstance(each, StateChanged)],
            [each for each in self._events if isinstance(each, Skipped)],
            self._scored,
        )

    def _noted(self, events: list[Event]) -> list[Event]:
        detector, tick = self._detector, self._detector.last_tick
        if round(tick.t * RATE_HZ / FRAME) > len(self._voiced):
            self._voiced += bytes(tick.voiced)
        self._events += events
        self._scored += [(e, detector.cues(e.driver)) for e in events if isinstance(e, Scored)]
        return events

    def _speech(self, frames: int) -> Iterator[Speech]:
        """By columns of so many frames. Each shares the fate of the next window to be completed."""
        windows = [each for each in self._events if isinstance(each, Scored | Skipped)]
        fates = ["scored" if isinstance(each, Scored) else each.reason for each in windows]
        fates, seconds = [*fates, "left over"], frames * FRAME / RATE_HZ
        whole = np.frombuffer(self._voiced, bool, len(self._voiced) // frames * frames)
        voiced = whole.reshape(-1, frames).mean(axis=1) > VOICED_SHARE
        next_window = np.searchsorted([w.t for w in windows], np.arange(len(voiced)) * seconds)
        start = 0
        for fate, run in itertools.groupby(np.where(voiced, np.take(fates, next_window), "")):
            end = start + len(list(run))
            if fate:
                yield Speech(start * seconds, end * seconds, str(fate))
            start = end
