"""Sets the thresholds from a stated rate of false alarms."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from edge_intox.decision.alarm import MIN_ALARM_WINDOWS
from edge_intox.decision.evidence import Scale
from edge_intox.lab.calibration.explanations import RAISED_VOICES
from edge_intox.lab.calibration.sober import Drive
from edge_intox.model.head import Floats
from edge_intox.model.manifest import Calibration, SoberVariation, Thresholds

# The shares of sober trips that reach `suspect` and `clear`, as multiples of those that alarm.
SUSPECT_TIMES, CLEAR_TIMES = 10, 30
# A raised voice in noise is allowed this many times the false alarms.
RAISED_VOICE_TIMES = 2
DRAWS = 16
TRIP_WINDOWS = 50  # about three minutes of speech
LEAST_GAP = 0.1


def fit_thresholds(
    sober: Sequence[Drive],
    calibration: Calibration,
    measured: SoberVariation,
    false_alarm_rate: float,
) -> Thresholds:
    """Take the strictest of three: the real trips; the same on drawn days; and in raised voices.

    A few dozen speakers hold too few odd days to show a tail of 1%, hence the drawn ones.
    """
    rng = np.random.default_rng(0)
    raised_voices = [e for e in calibration.explanations if e.name in RAISED_VOICES]
    real: list[float] = []
    drawn: list[float] = []
    raised: list[float] = []
    for trip in sober:
        scale = Scale(calibration, trip.pair.profile)
        changes = np.resize(trip.changes, (TRIP_WINDOWS, trip.changes.shape[1]))
        mean = changes.mean(axis=0)
        offset = Scale(replace(calibration, sober=measured), trip.pair.profile).offset
        days = rng.multivariate_normal(-scale.unexplained(mean), offset, DRAWS)
        loudest = [each for each in raised_voices if each.needs_noise_db <= mean[-1]][-1:]
        efforts = [rng.multivariate_normal(each.shift, each.spread, DRAWS) for each in loudest]
        shifts = np.concatenate([np.zeros((1, days.shape[1])), days, *efforts])
        peaks = peak_evidence(scale, changes + np.pad(shifts, [(0, 0), (0, 1)])[:, None])
        real.append(peaks[0])
        drawn += peaks[1 : 1 + DRAWS].tolist()
        raised += peaks[1 + DRAWS :].tolist()

    def level(rate: float) -> float:
        rate = min(rate, 0.5)
        return float(max(np.quantile(real, 1 - rate), np.quantile(drawn, 1 - rate)))

    in_noise = np.quantile(raised or real, 1 - false_alarm_rate * RAISED_VOICE_TIMES)
    # Below 0, the speech is more like the sober explanations. That is never an alarm.
    alarm = max(level(false_alarm_rate), float(in_noise), 3 * LEAST_GAP)
    suspect = min(max(level(false_alarm_rate * SUSPECT_TIMES), 2 * LEAST_GAP), alarm - LEAST_GAP)
    clear = min(max(level(false_alarm_rate * CLEAR_TIMES), 0.0), suspect - LEAST_GAP)
    return Thresholds(round(clear, 3), round(suspect, 3), round(alarm, 3), false_alarm_rate)


def peak_evidence(scale: Scale, changes: Floats) -> Floats:
    """The highest evidence that could raise an alarm in each trip of (trip, window, change)."""
    mean, peak = np.zeros_like(changes[:, 0]), np.full(len(changes), -np.inf)
    for windows in range(1, changes.shape[1] + 1):
        mean = scale.moved(mean, changes[:, windows - 1], windows)
        if windows >= MIN_ALARM_WINDOWS:
            peak = np.maximum(peak, scale.weigh(mean, windows))
    return peak
