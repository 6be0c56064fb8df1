"""A voice's pitch, as both engines find it and change it."""

from collections.abc import Iterable

import numpy as np
import pyworld

from edge_intox.audio import RATE_HZ, Samples
from edge_intox.frontend.f0 import REFERENCE_HZ, track_f0
from edge_intox.lab.simulator.effects import Effects, factor
from edge_intox.lab.simulator.timing import FRAME_S, Track

HOP = round(FRAME_S * RATE_HZ)
LOWEST_HZ = 65.0  # just above mains hum
VOICED_RANGE_DB = 26


def levelled(samples: Samples) -> Track:
    """WORLD has absolute thresholds, and needs a few frames to work on."""
    audio = (samples - samples.mean()).astype(np.float64) * 0.05 / (float(samples.std()) or 1)
    return np.pad(audio, (0, max(10 * HOP - len(audio), 0)))


def track_pitch(audio: Track) -> tuple[Track, Track]:
    """Return each 10 ms frame's pitch, 0 where it is unvoiced, and the frames' times."""
    # Given the range of all voices, DIO locks on to hum and rumble. So it gets this voice's.
    semitones = track_f0(audio.astype(np.float32))
    middle_hz = REFERENCE_HZ * 2 ** (np.median(semitones) / 12) if len(semitones) else LOWEST_HZ * 2
    limits_hz = max(middle_hz * 0.6, LOWEST_HZ), middle_hz * 2.5
    # At 10 ms steps DIO loses lively pitch, and such speech would come out whispered.
    track = pyworld.dio(audio, RATE_HZ, *limits_hz, frame_period=FRAME_S * 500, speed=4)
    pitch_hz, times = (values[::2].copy() for values in track)
    # DIO ignores level, and would find a pitch in the background of every pause.
    level_db = frame_levels_db(audio, len(pitch_hz))
    pitch_hz[level_db < np.percentile(level_db, 95) - VOICED_RANGE_DB] = 0
    return pyworld.stonemask(audio, pitch_hz, times, RATE_HZ), times


def frame_levels_db(audio: Track, count: int) -> Track:
    frames = np.pad(audio, (HOP // 2, 2 * HOP))[: count * HOP].reshape(count, HOP)
    return np.asarray(10 * np.log10((frames**2).mean(axis=1) + 1e-12))


def centre_hz(tracks: Iterable[Track]) -> float:
    pitch_hz = np.concatenate(list(tracks))
    return float(np.median(pitch_hz[pitch_hz > 0])) if pitch_hz.any() else 1.0


def changed_pitch(pitch_hz: Track, centre: float, effects: Effects, positions: Track) -> Track:
    """Return the pitch of the new frames, shifted, and spread about the voice's centre."""
    voiced = pitch_hz > 0
    if not voiced.any():
        return np.zeros(len(positions))
    octaves = np.log2(pitch_hz[voiced] / centre) * factor(effects.pitch_range)
    octaves += effects.pitch_semitones / 12
    changed = centre * 2 ** np.interp(positions, np.flatnonzero(voiced), octaves)
    return np.asarray(changed * voiced[np.rint(positions).astype(int)])
