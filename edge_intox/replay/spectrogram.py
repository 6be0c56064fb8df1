"""A picture of a whole trip's sound, in constant memory, and too coarse to make words out of."""

import numpy as np
from numpy.typing import NDArray

from edge_intox.audio import Samples
from edge_intox.frontend.fbank import TINY, Filterbank, FilterbankSettings
from edge_intox.frontend.vad import FRAME

SETTINGS = FilterbankSettings(frame_samples=FRAME, hop_samples=FRAME)
LEAST_COLUMN_FRAMES = 8  # about a syllable
MAX_COLUMNS = 1200
RANGE_DB, SILENCE_DB = 55, -100


class Spectrogram:
    """Whenever it is full, its columns become twice as wide."""

    def __init__(self) -> None:
        self.column_frames = LEAST_COLUMN_FRAMES
        self._filterbank = Filterbank(SETTINGS)
        self._power = np.empty((MAX_COLUMNS, SETTINGS.bands), np.float32)
        self._columns = 0
        self._rest = np.empty(0, np.float32)

    def feed(self, samples: Samples) -> None:
        self._rest = np.concatenate([self._rest, samples])
        while len(self._rest) >= (size := self.column_frames * FRAME):
            column, self._rest = self._rest[:size], self._rest[size:]
            self._power[self._columns] = self._filterbank.power(column).mean(axis=0)
            self._columns += 1
            if self._columns == MAX_COLUMNS:
                self._columns, self.column_frames = MAX_COLUMNS // 2, 2 * self.column_frames
                self._power[: self._columns] = (self._power[::2] + self._power[1::2]) / 2

    def shades(self) -> NDArray[np.uint8]:
        """Return (column, band), over `RANGE_DB`."""
        levels_db = 10 * np.log10(self._power[: self._columns] + TINY)
        # Not the loudest moment, or one slammed door would darken all the rest.
        peaks_db = np.sort(levels_db.max(axis=1))
        loud_db = peaks_db[: self._columns * 9 // 10 + 1].max(initial=SILENCE_DB)
        return np.asarray(255 * ((levels_db - loud_db) / RANGE_DB + 1).clip(0, 1), np.uint8)
