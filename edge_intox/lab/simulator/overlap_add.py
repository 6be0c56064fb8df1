"""A second engine, for evaluation only: pitch-synchronous overlap-add (TD-PSOLA).

It rearranges the original waveform's own periods, and so changes pitch, tempo and pauses but no
articulation. Training never uses it: what a model finds here is not a trace of the vocoder.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from edge_intox.audio import RATE_HZ, Samples
from edge_intox.lab.simulator import pitch
from edge_intox.lab.simulator.effects import Effects, tilt
from edge_intox.lab.simulator.engine import Engine, Piece
from edge_intox.lab.simulator.pitch import HOP
from edge_intox.lab.simulator.timing import Track, is_silent, time_map

UNVOICED_PERIOD = 120
PAD = 4 * HOP  # more than the longest period


@dataclass(frozen=True)
class _Piece(Piece):
    audio: Track  # padded at both ends
    level_db: Track
    marks: NDArray[np.int64]  # one sample in each period
    gain: float


class OverlapAddVoice(Engine[_Piece]):
    def _analyse(self, samples: Samples) -> _Piece:
        audio = pitch.levelled(samples)
        pitch_hz, _ = pitch.track_pitch(audio)
        gain = float(samples.std() / (audio.std() or 1))
        level_db = pitch.frame_levels_db(np.diff(audio), len(pitch_hz))
        end = len(audio)
        audio = np.pad(audio, (PAD, 2 * PAD))
        # Each mark sits on the peak of the smoothed waveform, about one period after the last.
        smooth = np.convolve(audio, np.hanning(25), "same")[PAD:]
        smooth *= np.sign((smooth**3).sum())
        marks, pitches_hz = [0], pitch_hz.tolist()
        while marks[-1] < end:
            hz = pitches_hz[min(round(marks[-1] / HOP), len(pitch_hz) - 1)]
            if hz:
                low, high = (marks[-1] + round(RATE_HZ / hz * share) for share in (0.85, 1.15))
                marks.append(low + int(smooth[low:high].argmax()))
            else:
                marks.append(marks[-1] + UNVOICED_PERIOD)
        return _Piece(pitch_hz, audio, level_db, np.array(marks), gain)

    def _render(self, piece: _Piece, effects: Effects, rng: Generator) -> Samples:
        positions = time_map(is_silent(piece.level_db, piece.pitch_hz > 0), effects, rng)
        pitch_hz = pitch.changed_pitch(piece.pitch_hz, self._centre_hz, effects, positions)
        length = (len(positions) - 1) * HOP
        nearest = np.searchsorted(
            (piece.marks[1:] + piece.marks[:-1]) / 2, np.arange(0, len(piece.audio), 8)
        )
        # The loop runs once for each period, and lists are quicker to index than arrays.
        marks, places, pitches_hz = piece.marks.tolist(), positions.tolist(), pitch_hz.tolist()
        mark_at = np.minimum(nearest, len(marks) - 2).tolist()
        output, now = np.zeros(length + 2 * PAD), 0.0
        while now < length:
            frame, share = divmod(now / HOP, 1)
            before, after = places[int(frame) : int(frame) + 2]
            index = mark_at[int((before + (after - before) * share) * HOP / 8)]
            source, target = PAD + marks[index], PAD + int(now)
            period = marks[index + 1] - marks[index]
            under = output[target - period : target + period]
            under += piece.audio[source - period : source + period] * _taper(period)
            hz = pitches_hz[round(now / HOP)]
            now += RATE_HZ / hz if hz else period
        audio = np.asarray(output[PAD:-PAD] * piece.gain, np.float32)
        if effects.tilt_db_per_octave:
            gain = tilt(np.fft.rfftfreq(128, 1 / RATE_HZ), effects) ** 0.5
            audio = np.convolve(
                audio, np.fft.fftshift(np.fft.irfft(gain)).astype(np.float32), "same"
            )
        return audio


@cache
def _taper(period: int) -> Track:
    return np.hanning(2 * period + 1)[:-1]
