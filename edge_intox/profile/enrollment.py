"""Gathers a driver's sober speech, from recordings or a microphone."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Self

import numpy as np
from numpy.typing import NDArray

from edge_intox.audio import Block, duration_s
from edge_intox.errors import AudioError, EnrollmentError, require_type
from edge_intox.events import Progress, Skip
from edge_intox.frontend.segmenter import WINDOW, WINDOW_S, Joins, Tick, Window
from edge_intox.frontend.streams import StreamSegmenter
from edge_intox.model.extractor import WindowFeatures, stored_features, window_features
from edge_intox.model.folder import Model, require_model
from edge_intox.profile.baseline import SoberSession
from edge_intox.profile.monitor import PATIENCE_S, InputMonitor
from edge_intox.profile.repeats import envelopes, repeated_share
from edge_intox.profile.selection import (
    MAX_OTHER_VOICE_SHARE,
    MAX_REPEATED_SHARE,
    MAX_WINDOWS,
    MIN_SPEECH_S,
    MIN_UNREPEATED_S,
    TASK_FROM_S,
    WindowSelection,
)
from edge_intox.profile.session import Consent, StoredSession


@dataclass(frozen=True)
class SoberSpeech:
    """One enrollment session, as a profile keeps it: whole windows, as (window, sample)."""

    enrolled_at: datetime
    pcm: NDArray[np.int16]
    snr_db: list[float]
    is_live: bool = False  # it was spoken at `enrolled_at`, and is no older recording
    joins: list[Joins] | None = None  # of each window
    task_windows: int = 0
    consent: Consent | None = None

    @property
    def seconds(self) -> float:
        return len(self.pcm) * WINDOW_S

    @property
    def stored(self) -> StoredSession:
        return StoredSession(
            self.enrolled_at, self.snr_db, self.is_live, self.joins, self.task_windows, self.consent
        )

    def guided(self, consent: Consent, *, with_task: bool = True) -> Self:
        """As a session at the microphone, which ends in the spoken check's task."""
        task_windows = max(len(self.pcm) - round(TASK_FROM_S / WINDOW_S), 0) * with_task
        return replace(self, task_windows=task_windows, consent=consent)

    def features(self, model: Model) -> SoberSession:
        return SoberSession.of(self.stored, list(self.window_features(model)))

    def window_features(self, model: Model) -> Iterator[WindowFeatures | None]:
        for each in zip(self.pcm, self.snr_db, self.joins or [None] * len(self.pcm), strict=True):
            features = window_features(model, Window.from_pcm(*each))
            yield features if isinstance(features, WindowFeatures) else None


class _Channel:
    """One channel's candidate windows, with their audio."""

    def __init__(self, model: Model) -> None:
        self.selection = WindowSelection(model.calibration.verification)
        self.pcm = np.empty((MAX_WINDOWS, WINDOW), np.int16)  # takes memory only as it fills
        self.joins: list[Joins] = []


class Enrollment:
    def __init__(self, model: Model) -> None:
        require_model(model)
        self._model = model
        self._segmenter = StreamSegmenter()
        self._channels: dict[int | None, _Channel] = {None: _Channel(model)}
        self._is_live = False

    @property
    def speech_s(self) -> float:
        """Usable speech so far."""
        return len(self._best().selection.main_speaker()) * WINDOW_S

    @property
    def other_voice_s(self) -> float:
        """Speech that is left out for not matching the main voice."""
        return self._best().selection.other_voice_s()

    @property
    def is_full(self) -> bool:
        """Some speech went unused."""
        return any(channel.selection.is_full for channel in self._channels.values())

    def hear(self, source: Iterable[Block]) -> None:
        """Consume a recording or a capture. It stops once it has all that a profile keeps."""
        require_type(source, Iterable, AudioError, "source", "what read_channels(path) yields")
        for block in source:
            self._add(self._segmenter.feed(block))
            if self.is_full:
                return

    def listen(self, source: Iterable[Block], aim_s: float) -> Iterator[Progress]:
        """Hear a live talker until there is enough, or no more comes."""
        self._is_live, monitor, speech_s, idle_s = True, InputMonitor(), 0.0, 0.0
        for block in source:
            selection = self._best().selection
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
        self._add(self._segmenter.finish())
        best = self._best()
        heard = best.pcm[: len(best.selection.candidates)]
        # First, since copies of a few windows can pass for two voices.
        repeats = set() if self._is_live else _repeats(heard, source_name)
        own = best.selection.chosen(source_name)
        chosen = [index for index in own if index not in repeats] or own[:1]
        self._require_one_voice(source_name)
        snrs_db = [round(best.selection.candidates[index].snr_db, 1) for index in chosen]
        # Mostly every window is chosen, and a view then saves a copy of up to 8 MB.
        pcm = best.pcm[: len(chosen)] if chosen[-1] == len(chosen) - 1 else best.pcm[chosen]
        now, joins = datetime.now(UTC).replace(microsecond=0), [best.joins[i] for i in chosen]
        return SoberSpeech(now, pcm, snrs_db, self._is_live, joins)

    def _best(self) -> _Channel:
        return max(self._channels.values(), key=lambda each: len(each.selection.candidates))

    def _require_one_voice(self, source_name: str) -> None:
        """With a voice on each of two channels, nothing says which is the driver's."""
        best = self._best().selection
        for selection in (each.selection for each in self._channels.values()):
            share = len(selection.candidates) / (len(selection.candidates) + len(best.candidates))
            if selection is not best and share > MAX_OTHER_VOICE_SHARE:
                both = WindowSelection(self._model.calibration.verification)
                both.candidates = best.candidates + selection.candidates
                if both.other_voice_s() > len(selection.candidates) * WINDOW_S / 2:
                    raise EnrollmentError(
                        f"{source_name} has different voices on its channels. Give the driver's "
                        "with --channel or audio.channel."
                    )

    def _add(self, segments: Iterable[Window | Tick]) -> None:
        for segment in segments:
            if isinstance(segment, Tick):
                self._channels[None].selection.add(segment)
                continue
            if segment.channel not in self._channels:
                self._channels[segment.channel] = _Channel(self._model)
            channel = self._channels[segment.channel]
            if channel.selection.add(stored_features(self._model, segment)):
                channel.pcm[len(channel.selection.candidates) - 1] = segment.pcm()
                channel.joins.append(segment.joins)
            if self.is_full:
                return


def _repeats(pcm: NDArray[np.int16], source_name: str) -> set[int]:
    """The windows that repeat earlier ones. They would make the baseline seem surer than it is."""
    rows = envelopes(pcm)
    shares = {
        index: repeated_share(rows[index : index + 1], rows[:index]) for index in range(1, len(pcm))
    }
    if sum(shares.values()) <= MAX_REPEATED_SHARE * len(pcm):
        return set()
    repeats = {index for index, share in shares.items() if share}
    if (new_s := (len(pcm) - len(repeats)) * WINDOW_S) < MIN_UNREPEATED_S:
        raise EnrollmentError(
            f"{source_name} holds the same speech more than once, and only {new_s:.0f} s without "
            f"the repeats. Record at least {MIN_SPEECH_S} s."
        )
    return repeats
