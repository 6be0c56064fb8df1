"""What openSMILE and Praat measure, and MFCCs. Contours have a value every 10 ms."""

from functools import cache

import numpy as np
import opensmile
import parselmouth
from scipy.fft import dct

from edge_intox.audio import RATE_HZ, Samples
from edge_intox.frontend.fbank import Filterbank, FilterbankSettings
from edge_intox.lab.papers.study import Matrix

COMPARE, CHALLENGE_2011 = opensmile.FeatureSet.ComParE_2016, opensmile.FeatureSet.IS11
STEP_S, WINDOW_S = 0.01, 0.025
LOWEST_HZ, HIGHEST_HZ = 75, 500
CEPSTRA = 13

log_mel = Filterbank(FilterbankSettings())


def smile_functionals(samples: Samples, feature_set: opensmile.FeatureSet) -> Matrix:
    return _smile(samples, feature_set, opensmile.FeatureLevel.Functionals)[:, 0]


def smile_contours(samples: Samples) -> Matrix:
    """The 2011 set's descriptors and their deltas, as (descriptor, frame)."""
    contours = _smile(samples, CHALLENGE_2011, opensmile.FeatureLevel.LowLevelDescriptors)
    return np.vstack([contours, deltas(contours)])


def praat_contours(samples: Samples) -> Matrix:
    """Pitch and energy, plain and normalized; then three formants, each with its bandwidth."""
    sound = parselmouth.Sound(samples.astype(float), RATE_HZ)
    formants = sound.to_formant_burg(STEP_S, window_length=WINDOW_S)
    times = formants.xs()

    def on_times(at: Matrix, values: Matrix) -> Matrix:
        """Praat leaves gaps, such as where there is no pitch. They are bridged."""
        if not (known := values > 0).any():
            return np.full(len(times), np.nan)
        return np.asarray(np.interp(times, at[known], values[known]))

    track = sound.to_pitch_ac(STEP_S, LOWEST_HZ, pitch_ceiling=HIGHEST_HZ)
    pitch = on_times(track.xs(), track.selected_array["frequency"])
    # Praat's window for intensity is 3.2 periods of the pitch that it is given.
    intensity = sound.to_intensity(3.2 / WINDOW_S, STEP_S)
    energy = on_times(intensity.xs(), 10 ** (intensity.values[0] / 10))
    resonances = [
        on_times(times, np.array([measure(number, t) for t in times]))
        for number in (1, 2, 3)
        for measure in (formants.get_value_at_time, formants.get_bandwidth_at_time)
    ]
    normalized = np.log2(pitch / pitch.mean()), energy / energy.mean()
    return np.array([pitch, normalized[0], energy, normalized[1], *resonances])


def mfccs(log_mels: Matrix) -> Matrix:
    """From (frame, band) to (frame, 39): cepstra less their mean, and two orders of deltas."""
    cepstra = dct(log_mels.astype(np.float32), norm="ortho")[:, :CEPSTRA].T
    return np.vstack([cepstra, deltas(cepstra), deltas(deltas(cepstra))]).T


def deltas(contours: Matrix) -> Matrix:
    """The slope over five frames."""
    padded = np.pad(contours, [(0, 0), (2, 2)], "edge")
    return (2 * (padded[:, 4:] - padded[:, :-4]) + padded[:, 3:-1] - padded[:, 1:-3]) / 10


def _smile(
    samples: Samples, feature_set: opensmile.FeatureSet, level: opensmile.FeatureLevel
) -> Matrix:
    # It casts to 16 bits without a check, so anything louder would wrap around.
    return np.asarray(_extractor(feature_set, level)(samples.clip(-1, 1 - 2**-15), RATE_HZ)[0])


_extractor = cache(opensmile.Smile)
