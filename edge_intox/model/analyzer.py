"""From samples to observations. It knows nothing of drivers, so the lab and enrollment share it."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from edge_intox.audio import Gap, Samples
from edge_intox.errors import AudioError
from edge_intox.events import Skip
from edge_intox.model.folder import Model
from edge_intox.model.head import Floats
from edge_intox.speech.bandwidth import narrowness
from edge_intox.speech.colour import colour_db
from edge_intox.speech.prosody import clipped_share, measure_prosody, noise_level_db
from edge_intox.speech.windows import WINDOW, Segmenter, Tick, Window

MIN_SNR_DB = 6.0
MAX_CLIPPED_SHARE = 0.02
# A shorter part of a window says too little about whose voice it is.
MIN_PART_SHARE = 0.15


@dataclass(frozen=True)
class Observation:
    """What one window of speech is like."""

    t: float
    snr_db: float
    noise_db: float
    speech: float
    embedding: Floats
    cues: Floats  # `CUES`, less the first and the last, which need a driver
    colour: Floats
    narrowness: float
    voice: Floats
    parts: list[tuple[float, Floats]]  # each utterance's share of the window, and its voice


@dataclass(frozen=True)
class Rejection:
    t: float
    reason: Skip


Heard = Observation | Rejection | Tick


class Analyzer:
    def __init__(self, model: Model, start_s: float = 0.0) -> None:
        self._model = model
        self._segmenter = Segmenter(start_s)

    @property
    def t(self) -> float:
        return self._segmenter.t

    def feed(self, samples: Samples) -> Iterator[Heard]:
        return map(self._hear, self._segmenter.feed(checked(samples)))

    def gap(self, gap: Gap) -> Iterator[Heard]:
        """Break the stream. Speech from before is dropped, so no window is spliced across."""
        yield from self.finish()
        self.skip(gap.seconds)
        yield Tick(self.t, gap.seconds, dead=True)

    def finish(self) -> Iterator[Heard]:
        yield from map(self._hear, self._segmenter.finish())
        self.skip(0)

    def skip(self, seconds: float) -> None:
        self._segmenter = Segmenter(self.t + seconds)

    def observe(self, window: Window) -> Observation | Rejection:
        head, filterbank = self._model.head, self._model.filterbank
        bands = filterbank.power(window.samples)
        embedding, steps = self._model.network(filterbank.features(bands))
        whole = head.read(steps)
        if whole.speech < self._model.calibration.gates.speech:
            return Rejection(window.t, Skip.NOT_SPEECH)
        if clipped_share(window.samples) > MAX_CLIPPED_SHARE:
            return Rejection(window.t, Skip.CLIPPED)
        if window.snr_db < MIN_SNR_DB:
            return Rejection(window.t, Skip.TOO_NOISY)
        if (prosody := measure_prosody(window.samples, bands)) is None:
            return Rejection(window.t, Skip.NO_PITCH)
        pitch, pitch_range, pauses, effort, echo = prosody
        edges = [round(sample / WINDOW * len(steps)) for sample in (0, *window.joins, WINDOW)]
        parts = [
            (share, head.read(steps[start:end]).voice)
            for start, end in itertools.pairwise(edges)
            if MIN_PART_SHARE <= (share := (end - start) / len(steps)) < 1
        ]
        return Observation(
            window.t,
            window.snr_db,
            noise_level_db(window.samples),
            whole.speech,
            embedding,
            np.array([pitch, pitch_range, whole.slowness, pauses, effort, echo]),
            colour_db(bands),
            narrowness(bands),
            whole.voice,
            parts,
        )

    def _hear(self, piece: Window | Tick) -> Heard:
        return self.observe(piece) if isinstance(piece, Window) else piece


def checked(samples: Samples) -> Samples:
    samples = np.asarray(samples, np.float32)
    if samples.ndim != 1:
        raise AudioError(
            f"expected mono samples, got the shape {samples.shape}. Pass them through a Converter."
        )
    if np.count_nonzero(np.isfinite(samples)) < len(samples):  # .all() is slow on small blocks
        raise AudioError("some samples are NaN or infinite. Report lost audio with gap().")
    return samples
