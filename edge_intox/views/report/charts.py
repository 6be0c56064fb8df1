"""From a trip's trace to the places and the words of its charts."""

import base64
import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction
from typing import NamedTuple

import av
import numpy as np

from edge_intox.events import Scored, Skip, Skipped, StateChanged
from edge_intox.features.cues import CUES
from edge_intox.features.units import Unit
from edge_intox.frontend.fbank import mel
from edge_intox.replay.spectrogram import SETTINGS
from edge_intox.replay.trace import Trace
from edge_intox.scoring.llr import CueChange

# 95% of sober trips stay within this many deviations.
SOBER_DEVIATIONS = 1.96
MAX_CUE_POINTS = 200
LABEL_HEIGHT = 14
JPEG_QUANTIZER = 4  # from 2, the finest, to 31
TIME_STEPS_S = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800)
SHADES = np.array([(14, 18, 38), (56, 58, 130), (60, 150, 170), (250, 244, 200)])


class Axis(NamedTuple):
    """Places values from `low` to `high` between `start` and `end`, and others at the edge."""

    low: float
    high: float
    start: float
    end: float

    def __call__(self, value: float) -> float:
        share = min(max((value - self.low) / (self.high - self.low or 1), 0), 1)
        return round(self.start + share * (self.end - self.start), 1)

    def length(self, first: float, last: float) -> float:
        return round(abs(self(last) - self(first)), 1)

    def ticks(self, steps: Iterable[float]) -> list[float]:
        """At the first of `steps` that gives ten at most."""
        step = next(step for step in steps if (self.high - self.low) / step < 10)
        return [n * step for n in range(math.ceil(self.low / step), int(self.high // step) + 1)]


class CueChart(NamedTuple):
    title: str
    change: str  # at the end of the trip
    sober_range: str
    is_outside: bool
    line: str
    band: str


def time_ticks(x: Axis) -> list[float]:
    return x.ticks(itertools.chain(TIME_STEPS_S, itertools.count(3600, 3600)))


def evidence_axis(trace: Trace, bottom: float, top: float) -> Axis:
    values = [value for window in trace.scored for value in (window.score, window.evidence)]
    low, high = min([*values, trace.thresholds.clear - 1]), max([*values, trace.thresholds.alarm])
    return Axis(low - 0.5, high + 0.5, bottom, top)


def evidence_ticks(y: Axis) -> list[float]:
    return y.ticks(step * 10**power for power in itertools.count() for step in (1, 2, 5))


def evidence_lines(trace: Trace, x: Axis, y: Axis) -> dict[str, str]:
    """Evidence is kept for each voice apart."""
    drivers = dict.fromkeys(window.driver for window in trace.scored)
    return {
        driver: _points((x(w.t), y(w.evidence)) for w in trace.scored if w.driver == driver)
        for driver in drivers
    }


def evidence_labels(trace: Trace, x: Axis, y: Axis) -> dict[str, tuple[float, float]]:
    """With several lines, each gets its driver's name above its end, clear of the other names."""
    ends = {window.driver: (x(window.t), y(window.evidence)) for window in trace.scored}
    labels, lowest = {}, math.inf
    for driver, (at, height) in sorted(ends.items(), key=lambda each: -each[1][1]):
        lowest = min(height, lowest) - LABEL_HEIGHT
        labels[driver] = at, round(lowest, 1)
    return labels if len(labels) > 1 else {}


def state_spans(trace: Trace, seconds: float) -> Iterator[tuple[StateChanged, float]]:
    """Each state, and when it ended."""
    return zip(trace.states, [*(state.t for state in trace.states[1:]), seconds], strict=True)


def skipped_runs(trace: Trace) -> Iterator[tuple[Skip, list[float]]]:
    """Windows that were skipped one after another for one reason, by when each was complete."""
    windows: list[Scored | Skipped] = [*trace.skipped, *trace.scored]
    windows.sort(key=lambda each: each.t)
    for reason, run in itertools.groupby(
        windows, lambda each: None if isinstance(each, Scored) else each.reason
    ):
        if reason:
            yield reason, [each.t for each in run]


def frequency_ticks(bottom: float, top: float) -> list[tuple[str, float]]:
    y = Axis(float(mel(SETTINGS.low_hz)), float(mel(SETTINGS.high_hz)), bottom, top)
    return [(f"{khz:g} kHz", y(float(mel(khz * 1000)))) for khz in (0.5, 1, 2, 4)]


def spectrogram(trace: Trace) -> str:
    """As a data URL."""
    levels = np.linspace(0, 255, len(SHADES))
    palette = np.column_stack([np.interp(range(256), levels, each) for each in SHADES.T])
    pixels = np.ascontiguousarray(palette.astype(np.uint8)[trace.spectrogram.T[::-1]])
    # By FFmpeg, which a replay has loaded anyway.
    encoder = av.CodecContext.create("mjpeg", "w")
    encoder.height, encoder.width, _ = pixels.shape
    encoder.pix_fmt, encoder.time_base, encoder.thread_count = "yuvj444p", Fraction(1), 1
    encoder.qmin = encoder.qmax = JPEG_QUANTIZER
    packets = encoder.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")) + encoder.encode(None)
    return f"data:image/jpeg;base64,{base64.b64encode(b''.join(map(bytes, packets))).decode()}"


def cue_charts(trace: Trace, driver: str, x: Axis, height: float) -> Iterator[CueChart]:
    own = [index for index, window in enumerate(trace.scored) if window.driver == driver]
    own = own[:: -math.ceil(len(own) / MAX_CUE_POINTS)][::-1]
    for cue in CUES.values():
        if cue.title and cue.name in trace.cue_names:
            changes = map(
                CueChange._make, trace.changes[own, trace.cue_names.index(cue.name)].tolist()
            )
            course = list(zip((x(trace.scored[index].t) for index in own), changes, strict=True))
            yield _cue_chart(cue.title, cue.unit, course, height)


def _cue_chart(
    title: str, unit: Unit, course: Sequence[tuple[float, CueChange]], height: float
) -> CueChart:
    def written(change: float) -> str:
        return unit.text(unit.value(change), sign="+")

    last = course[-1][1]
    reach = 1.15 * max(max(abs(each.change), _sober(each)) for _, each in course)
    y = Axis(-reach, reach, height, 0)
    return CueChart(
        title,
        written(last.change),
        f"{written(-_sober(last)).split()[0]} to {written(_sober(last))}",
        abs(last.change) > _sober(last),
        _points((at, y(each.change)) for at, each in course),
        _band(course, y),
    )


def _sober(cue: CueChange) -> float:
    return SOBER_DEVIATIONS * cue.sober_deviation


def _band(course: Sequence[tuple[float, CueChange]], y: Axis) -> str:
    above = [(at, y(_sober(cue))) for at, cue in course]
    return _points([*above, *((at, y(-_sober(cue))) for at, cue in reversed(course))])


def _points(points: Iterable[tuple[float, float]]) -> str:
    return " ".join(f"{x:g},{y:g}" for x, y in points)
