"""What a clean recording holds in each 10 ms frame: the truth that the network learns to recover.

F0 is WORLD's, and the phones are a forced alignment's. So all of it is model-labelled.
"""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from edge_intox.audio import RATE_HZ, Samples
from edge_intox.frontend.f0 import REFERENCE_HZ
from edge_intox.lab.corpus.sessions import Words
from edge_intox.lab.phones import phones_of
from edge_intox.lab.simulator import pitch
from edge_intox.lab.simulator.timing import FRAME_S, is_silent

# `f0` is in semitones, and NaN where unvoiced. `onset` is 1 where a phone begins, and NaN
# throughout a recording that could not be aligned.
FRAME = np.dtype([("f0", "f4"), ("silent", "?"), ("onset", "f4"), ("phone", "i1")])
References = NDArray[np.void]

ARPABET = (
    "AA AE AH AO AW AY B CH D DH EH ER EY F G HH IH IY JH K L M N NG OW OY P R S SH T TH UH UW V W "
    "Y Z ZH"
)
PHONES = ["SIL", *ARPABET.split()]
UNKNOWN_PHONE = -1
# The aligner's time and memory grow with the square of a recording's length.
MAX_ALIGNED_S = 60
# Without an alignment, a sound that lies further than this from any voicing is a breath.
MAX_UNVOICED_FRAMES = 16


def references(samples: Samples, path: Path, said: Words) -> References:
    """`samples` are those of `path`. Frame i is centred on sample i * `pitch.HOP`."""
    audio, frames = pitch.levelled(samples), np.zeros(len(samples) // pitch.HOP, FRAME)
    hz = pitch.track_pitch(audio)[0][: len(frames)]
    voiced = hz > 0
    frames["f0"] = 12 * np.log2(np.where(voiced, hz, np.nan) / REFERENCE_HZ)
    frames["silent"] = is_silent(pitch.frame_levels_db(np.diff(audio), len(frames)), voiced)
    frames["phone"] = UNKNOWN_PHONE
    phones = phones_of(path, said) if len(samples) <= MAX_ALIGNED_S * RATE_HZ else []
    if not phones:
        near = np.convolve(voiced, np.ones(2 * MAX_UNVOICED_FRAMES + 1))
        frames["silent"] |= near[MAX_UNVOICED_FRAMES:-MAX_UNVOICED_FRAMES] == 0
        frames["onset"] = np.nan
    for phone in phones:
        own = frames[round(phone.start_s / FRAME_S) : round(phone.end_s / FRAME_S)]
        own["phone"] = PHONES.index(phone.label) if phone.label in PHONES else UNKNOWN_PHONE
        if phone.kind == "pause":
            own["silent"] = True
        else:
            own["onset"][:1] = 1
    return frames
