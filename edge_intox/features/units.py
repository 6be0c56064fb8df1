"""The units in which people read a change in a cue."""

import math
from collections.abc import Callable
from typing import NamedTuple


class Unit(NamedTuple):
    name: str
    suffix: str
    decimals: int = 1
    convert: Callable[[float], float] = float  # from a change in what the cue measures

    def value(self, change: float) -> float:
        return round(self.convert(change), self.decimals)

    def text(self, value: float, sign: str = "") -> str:
        return f"{value:{sign}.{self.decimals}f}{self.suffix}"


def _log_ratio_to_percent(change: float) -> float:
    return 100 * math.expm1(min(change, 5))


def _share_to_points(change: float) -> float:
    return 100 * change


PLAIN = Unit("none", "")
SEMITONES = Unit("semitones", " semitones")
DECIBELS = Unit("dB", " dB")
PERCENT = Unit("percent", "%", 0, _log_ratio_to_percent)
RELATIVE = Unit("percent", "%", 0, _share_to_points)
POINTS = Unit("percentage points", " points", 1, _share_to_points)
