"""Gathers a driver's sober speech, from recordings or a microphone."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np
from numpy.typing import NDArray

from edge_intox.audio import Gap, Samples, as_samples, duration_s
from edge_intox.events import Progress, Skip
from edge_intox.frontend.segmenter import WINDOW, WINDOW_S, Segmenter, Tick, Window
from edge_intox.model.extractor import WindowFeatures, stored_features, window_features
from edge_intox.model.folder import Model
from edge_intox.profile.baseline import SoberSession
from edge_intox.profile.monitor import PATIENCE_S, InputMonitor
from edge_intox.profile.selection import MAX_WINDOWS, WindowSelection


@dataclass(frozen=True)
class SoberSpeech:
    """One enrollment session, as a profile keeps it: whole windows, as (window, sample)."""

    enrolled_at: datetime
    pcm: NDArray[np.int16]
    snr_db: list[float]

    @property
    def seconds(self) -> float:
        return len(self.pcm) * WINDOW_S

    def features(self, model: Model) -> SoberSession:
        windows = (Window.from_pcm(0.0, *each) for each in zip(self.pcm, self.snr_db, strict=True))
        extracted = (window_features(model, window) for window in windows)
        return SoberSession(
            self.enrolled_at, [e for e in extracted if isinstance(e, WindowFeatures)]
        )


class Enrollment:
    def __init__(self, model: Model) -> None:
        self._model = model
        self._segmenter = Segmenter()
        self._selection = WindowSelection(model.calibration.verification)
        self._pcm = np.empty((MAX_WINDOWS, WINDOW), np.int16)  # takes memory only as it fills

    @property
    def speech_s(self) -> float:
        """Usable speech so far."""
        return len(self._selection.main_speaker()) * WINDOW_S

    @property
    def is_full(self) -> bool:
        """Some speech went unused."""
        return self._selection.is_full

    def hear(self, source: Iterable[Samples | Gap]) -> None:
        """Consume a recording or a capture. It stops once it has all that a profile keeps."""
        for block in source:
            if isinstance(block, Gap):
                self._flush()
            else:
                self._add(self._segmenter.feed(as_samples(block)))
            if self.is_full:
                return

    def listen(self, source: Iterable[Samples | Gap], aim_s: float) -> Iterator[Progress]:
        """Hear a live talker until there is enough, or no more comes."""
        selection, monitor, speech_s, idle_s = self._selection, InputMonitor(), 0.0, 0.0
        for block in source:
            candidates, skipped = len(selection.candidates), selection.skipped.copy()
            self.hear([block])
            idle_s += duration_s(block)
            for reason in selection.skipped - skipped:
                monitor.skipped(reason)
            if len(selection.candidates) > candidates:
                own = selection.main_speaker()
                speech_s = len(own) * WINDOW_S
                if len(selection.candidates) - 1 in own:
                    monitor.used(selection.candidates[-1].snr_db)
                    idle_s = 0.0
                else:
                    monitor.skipped(Skip.ANOTHER_SPEAKER)
            yield monitor.progress(block, speech_s)
            if speech_s >= aim_s or idle_s > PATIENCE_S:
                return

    def finish(self, source_name: str = "the recording") -> SoberSpeech:
        self._flush()
        chosen = self._selection.chosen(source_name)
        snrs_db = [round(self._selection.candidates[index].snr_db, 1) for index in chosen]
        # Mostly every window is chosen, and a view then saves a copy of up to 8 MB.
        pcm = self._pcm[: len(chosen)] if chosen[-1] == len(chosen) - 1 else self._pcm[chosen]
        return SoberSpeech(datetime.now(UTC).replace(microsecond=0), pcm, snrs_db)

    def _flush(self) -> None:
        self._add(self._segmenter.finish())
        self._segmenter = Segmenter()

    def _add(self, segments: Iterable[Window | Tick]) -> None:
        for segment in segments:
            if isinstance(segment, Tick):
                self._selection.add(segment)
            elif self._selection.add(stored_features(self._model, segment)):
                self._pcm[len(self._selection.candidates) - 1] = segment.pcm()
            if self.is_full:
                return
