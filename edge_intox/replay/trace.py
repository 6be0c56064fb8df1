"""What a report shows of one trip. It holds no audio, and too little to make words out of."""

import itertools
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edge_intox.audio import RATE_HZ, Samples
from edge_intox.decision.evidence import Cue
from edge_intox.detector import Detector
from edge_intox.events import Event, Scored, Skipped, StateChanged
from edge_intox.model.manifest import Thresholds
from edge_intox.speech.activity import FRAME, STEP
from edge_intox.speech.filterbank import TINY, Filterbank, FilterbankSettings

# A column of the spectrogram is an average over a syllable, or over more in a long trip.
COLUMN_FRAMES = 8
COLUMN = COLUMN_FRAMES * FRAME
MAX_COLUMNS = 1200
RANGE_DB, SILENCE_DB = 55, -100
SPECTROGRAM = FilterbankSettings(frame_samples=FRAME, hop_samples=FRAME)


class Speech(NamedTuple):
    start_t: float
    end_t: float
    fate: str  # "scored", why its window was skipped, or "left over" at the end


@dataclass(frozen=True)
class Trace:
    thresholds: Thresholds
    spectrogram: NDArray[np.uint8]  # (column, band), over `RANGE_DB`
    speech: list[Speech]
    states: list[StateChanged]
    skipped: list[Skipped]
    scored: list[tuple[Scored, dict[str, Cue]]]


class Tracer:
    """Feeds a detector one step at a time, and looks at it after each."""

    def __init__(self, detector: Detector) -> None:
        self._detector = detector
        self._filterbank = Filterbank(SPECTROGRAM)
        self._rest = np.empty(0, np.float32)
        self._columns = [np.empty((0, SPECTROGRAM.bands), np.float32)]
        self._voiced = bytearray()
        self._events: list[Event] = []
        self._scored: list[tuple[Scored, dict[str, Cue]]] = []

    def feed(self, samples: Samples) -> list[Event]:
        steps = np.split(samples, range(STEP, len(samples), STEP))
        events = [event for step in steps for event in self._noted(self._detector.feed(step))]
        audio = np.concatenate([self._rest, samples])
        whole, self._rest = np.split(audio, [len(audio) // COLUMN * COLUMN])
        if len(whole):
            power = self._filterbank.power(whole)
            self._columns.append(power.reshape(-1, COLUMN_FRAMES, SPECTROGRAM.bands).mean(axis=1))
        return events

    def finish(self) -> list[Event]:
        return self._noted(self._detector.finish())

    def trace(self) -> Trace:
        power = np.concatenate(self._columns)
        merged = max(-(-len(power) // MAX_COLUMNS), 1)
        levels_db = 10 * np.log10(_averages(power, merged) + TINY)
        # Not the loudest moment, or one slammed door would darken all the rest.
        loud_db = np.percentile(levels_db.max(axis=1), 90) if len(levels_db) else 0
        shades = (levels_db - max(loud_db, SILENCE_DB)) / RANGE_DB + 1
        return Trace(
            self._detector.thresholds,
            (255 * shades.clip(0, 1)).astype(np.uint8),
            self._speech(merged * COLUMN_FRAMES),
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

    def _speech(self, frames: int) -> list[Speech]:
        """Each stretch shares the fate of the next window to be completed."""
        windows = [each for each in self._events if isinstance(each, Scored | Skipped)]
        fates = ["scored" if isinstance(each, Scored) else each.reason for each in windows]
        fates, seconds = [*fates, "left over"], frames * FRAME / RATE_HZ
        voiced = _averages(np.array(self._voiced, float)[:, None], frames)[:, 0] > 0.25
        next_window = np.searchsorted([w.t for w in windows], np.arange(len(voiced)) * seconds)
        found = []
        for fate, run in itertools.groupby(
            range(len(voiced)), lambda index: voiced[index] and fates[next_window[index]]
        ):
            columns = list(run)
            found += (
                [Speech(columns[0] * seconds, (columns[-1] + 1) * seconds, fate)] if fate else []
            )
        return found


def _averages(rows: NDArray[np.floating], count: int) -> NDArray[np.floating]:
    """Of each `count` rows."""
    return np.asarray(rows[: len(rows) // count * count].reshape(-1, count, rows.shape[1]).mean(1))
