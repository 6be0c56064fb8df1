"""Feature extraction. It knows nothing of drivers, so trips, enrollment and the lab share it."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from edge_intox.audio import Block
from edge_intox.audio.fidelity import clipped_share
from edge_intox.events import Skip, Skipped
from edge_intox.features import quality
from edge_intox.features.analysis import WindowAnalysis
from edge_intox.features.prosody import mean_f0
from edge_intox.frontend.segmenter import WINDOW, Tick, Window
from edge_intox.frontend.streams import StreamSegmenter
from edge_intox.kernels import Floats
from edge_intox.model.folder import Model
from edge_intox.network.head import SPEAKER_EMBEDDING, SPEECH_LOGIT, length_normalized

MIN_SNR_DB = 6.0
MAX_CLIPPED_SHARE = 0.02
# A shorter part of a window gives too poor a speaker embedding.
MIN_UTTERANCE_SHARE = 0.15
# Thirds with less of their frames voiced are mostly pause, and would pass for a voice of their own.
MIN_VOICED_SHARE = 0.2


class Utterance(NamedTuple):
    share: float  # of its window
    speaker_embedding: Floats


@dataclass(frozen=True)
class WindowFeatures:
    t: float
    channel: int | None
    snr_db: float
    noise_db: float
    masking: float
    narrowness: float
    speech_logit: float
    f0_semitones: float
    speaker_embedding: Floats
    thirds: list[Floats]  # the speaker embedding of each that holds enough speech
    utterances: list[Utterance]  # empty unless the window joins several
    measurements: dict[str, float | Floats]  # by cue
    weights: Floats  # over the model's cues


Extracted = WindowFeatures | Skipped | Tick


class FeatureExtractor:
    """Follows one stream: blocks in; each window's features, or why it has none, and ticks out."""

    def __init__(self, model: Model, start_s: float = 0.0) -> None:
        self._model = model
        self._segmenter = StreamSegmenter(start_s)

    @property
    def t(self) -> float:
        return self._segmenter.t

    def feed(self, block: Block) -> Iterator[Extracted]:
        return map(self._extract, self._segmenter.feed(block))

    def finish(self) -> Iterator[Extracted]:
        return map(self._extract, self._segmenter.finish())

    def skip(self, seconds: float) -> None:
        self._segmenter.skip(seconds)

    def _extract(self, segment: Window | Tick) -> Extracted:
        return window_features(self._model, segment) if isinstance(segment, Window) else segment


def window_features(model: Model, window: Window) -> WindowFeatures | Skipped:
    fbank, power = model.spec.filterbank, model.filterbank.power(window.samples)
    embedding, steps, frames = model.trunk(model.filterbank.features(power))
    readouts = model.head.read(steps, model.spec.readouts)
    analysis = WindowAnalysis(
        window.samples, fbank, power[:, : fbank.bands], embedding, readouts, frames, window.joins
    )
    if (speech_logit := readouts[SPEECH_LOGIT].item()) < model.calibration.min_speech_logit:
        return Skipped(window.t, Skip.NOT_SPEECH)
    if clipped_share(window.samples) > MAX_CLIPPED_SHARE:
        return Skipped(window.t, Skip.CLIPPED)
    if window.snr_db < MIN_SNR_DB:
        return Skipped(window.t, Skip.TOO_NOISY)
    if not quality.is_voiced(analysis):
        return Skipped(window.t, Skip.NO_PITCH)
    return WindowFeatures(
        window.t,
        window.channel,
        window.snr_db,
        quality.noise_level_db(window.samples),
        quality.masking(analysis),
        quality.narrowness(analysis),
        speech_logit,
        mean_f0(analysis),
        length_normalized(readouts[SPEAKER_EMBEDDING]),
        list(_thirds(model, analysis, steps)),
        list(_utterances(model, window, steps)),
        {cue.name: cue.measure(analysis) for cue in model.cues},
        np.array([cue.weight(analysis) if cue.weight else 1.0 for cue in model.cues]),
    )


def stored_features(model: Model, window: Window) -> WindowFeatures | Skipped:
    """The features of a window as a profile keeps it, in 16 bits."""
    stored = Window.from_pcm(window.pcm(), window.snr_db, window.joins).samples
    return window_features(model, replace(window, samples=stored))


def _thirds(model: Model, analysis: WindowAnalysis, steps: Floats) -> Iterator[Floats]:
    if analysis.frames:
        frames = len(analysis.mel_power)
        voiced = np.bincount(3 * analysis.voiced // frames, minlength=3).tolist()
        for count, third in zip(voiced, np.array_split(steps, 3), strict=True):
            if count >= MIN_VOICED_SHARE * frames / 3:
                yield _speaker_of(model, third)


def _utterances(model: Model, window: Window, steps: Floats) -> Iterator[Utterance]:
    joins = (join.sample for join in window.joins or ())
    edges = [round(sample / WINDOW * len(steps)) for sample in (0, *joins, WINDOW)]
    for start, end in itertools.pairwise(edges):
        if MIN_UTTERANCE_SHARE <= (share := (end - start) / len(steps)) < 1:
            yield Utterance(share, _speaker_of(model, steps[start:end]))


def _speaker_of(model: Model, steps: Floats) -> Floats:
    return length_normalized(model.head.read(steps, model.spec.readouts)[SPEAKER_EMBEDDING])
