"""Changes a voice with the WORLD vocoder (Morise, Yokomori and Ozawa 2016).

Sober and intoxicated examples take the same way through here, differing only in their `Effects`.
Otherwise a network learns to detect the vocoder.
"""

from dataclasses import dataclass

import numpy as np
import pyworld
from numpy.lib.stride_tricks import sliding_window_view
from numpy.random import Generator

from edge_intox.audio import RATE_HZ, Samples
from edge_intox.lab.simulator import pitch
from edge_intox.lab.simulator.effects import Effects, tilt
from edge_intox.lab.simulator.engine import Engine, Piece
from edge_intox.lab.simulator.timing import FRAME_S, Track, is_silent, time_map

ENVELOPE_DIMENSIONS = 60
FFT_SAMPLES = 512
FREQUENCIES_HZ = np.fft.rfftfreq(FFT_SAMPLES, 1 / RATE_HZ)
# Longer than a stop closure, shorter than a pause.
CLOSURE_FRAMES = 11


@dataclass(frozen=True)
class _Piece(Piece):
    envelope: Track
    aperiodicity: Track
    rms: float


class Voice(Engine[_Piece]):
    def _analyse(self, samples: Samples) -> _Piece:
        audio = pitch.levelled(samples)
        pitch_hz, times = pitch.track_pitch(audio)
        envelope = pyworld.cheaptrick(audio, pitch_hz, times, RATE_HZ, f0_floor=pitch.LOWEST_HZ)
        aperiodicity = pyworld.d4c(audio, pitch_hz, times, RATE_HZ, threshold=0.5)
        return _Piece(
            pitch_hz,
            pyworld.code_spectral_envelope(envelope, RATE_HZ, ENVELOPE_DIMENSIONS),
            pyworld.code_aperiodicity(aperiodicity, RATE_HZ),
            float(samples.std()),
        )

    def _render(self, piece: _Piece, effects: Effects, rng: Generator) -> Samples:
        envelope = pyworld.decode_spectral_envelope(piece.envelope, RATE_HZ, FFT_SAMPLES)
        level_db = 10 * np.log10(envelope[:, FREQUENCIES_HZ > 200].sum(axis=1))
        positions = time_map(is_silent(level_db, piece.pitch_hz > 0), effects, rng)

        envelope = _lower_sibilants(envelope, effects.sibilant_drop)
        envelope *= 10 ** (effects.weak_closures * _closure_depth_db(level_db)[:, None] / 10)
        envelope *= tilt(FREQUENCIES_HZ, effects)

        aperiodicity = pyworld.decode_aperiodicity(piece.aperiodicity, RATE_HZ, FFT_SAMPLES)
        pitch_hz = pitch.changed_pitch(piece.pitch_hz, self._centre_hz, effects, positions)
        audio = pyworld.synthesize(
            self._intoned(pitch_hz, rng),
            np.exp(_at(np.log(envelope), positions)),
            _at(aperiodicity, positions),
            RATE_HZ,
            FRAME_S * 1000,
        )
        return np.asarray(audio * piece.rms / audio.std(), np.float32)

    def _intoned(self, pitch_hz: Track, rng: Generator) -> Track:
        """Speech keeps its own contour."""
        return pitch_hz


def _closure_depth_db(level_db: Track) -> Track:
    """How far each frame lies below the sounds on both sides of it; 0 in pauses and vowels."""

    def around(track: Track) -> Track:
        return sliding_window_view(np.pad(track, CLOSURE_FRAMES // 2, "edge"), CLOSURE_FRAMES)

    return np.asarray(around(around(level_db).max(axis=1)).min(axis=1) - level_db)


def _lower_sibilants(envelope: Track, drop: float) -> Track:
    high_share = envelope[:, FREQUENCIES_HZ > 3500].sum(axis=1) / envelope.sum(axis=1)
    sibilance = np.clip((high_share - 0.3) / 0.4, 0, 1)[:, None]
    bins = np.arange(len(FREQUENCIES_HZ), dtype=np.float64)
    lowered = _at(envelope.T, np.minimum(bins / (1 - drop), bins[-1])).T
    return np.asarray(envelope * (1 - sibilance) + lowered * sibilance)


def _at(rows: Track, positions: Track) -> Track:
    """Interpolate between rows."""
    below = positions.astype(int)
    share = (positions - below)[:, None]
    above = np.minimum(below + 1, len(rows) - 1)
    return np.ascontiguousarray(rows[below] * (1 - share) + rows[above] * share)
