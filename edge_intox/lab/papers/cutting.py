"""Each paper's way of preparing a recording."""

import numpy as np

from edge_intox.audio import RATE_HZ, Samples
from edge_intox.audio.recording import load_recording
from edge_intox.frontend.vad import Vad
from edge_intox.lab.papers.study import Utterance
from edge_intox.lab.phones import marked_phones

# ALC's shortest utterance. openSMILE and Praat need about a tenth of a second.
MIN_UTTERANCE = RATE_HZ // 2
# Wang et al. drop what is shorter than 2 s, and cut the rest into pieces of 3.5 ± 1.48 s.
MIN_RECORDING_S, PIECE_S, PIECE_DEVIATION_S, MIN_PIECE_S = 2.0, 3.5, 1.48, 1.0


def without_pauses(utterance: Utterance) -> Samples:
    """Bone et al. remove the pauses and noises that ALC marks. Every recording gets a verdict."""
    samples = load_recording(utterance.path)
    marked = [
        samples[round(phone.start_s * RATE_HZ) : round(phone.end_s * RATE_HZ)]
        for phone in marked_phones(utterance.path, utterance.words)
        if phone.kind != "pause"
    ]
    speech = np.concatenate(marked) if marked else _voiced(samples)
    speech = speech if len(speech) else samples
    return np.resize(speech, max(len(speech), MIN_UTTERANCE))


def pieces(utterance: Utterance) -> list[Samples]:
    speech = _voiced(load_recording(utterance.path))
    return random_pieces(speech) if len(speech) >= MIN_RECORDING_S * RATE_HZ else []


def random_pieces(speech: Samples) -> list[Samples]:
    """The same speech is always cut in the same places, so all its features line up."""
    rng, mean_s, found = np.random.default_rng(len(speech)), PIECE_S - MIN_PIECE_S, []
    while len(speech):
        extra_s = rng.gamma((mean_s / PIECE_DEVIATION_S) ** 2, PIECE_DEVIATION_S**2 / mean_s)
        length = round((MIN_PIECE_S + extra_s) * RATE_HZ)
        length = length if len(speech) - length >= MIN_PIECE_S * RATE_HZ else len(speech)
        found.append(speech[:length])
        speech = speech[length:]
    return found


def _voiced(samples: Samples) -> Samples:
    activity = Vad()
    steps = [*activity.feed(samples), *activity.finish()]
    return np.concatenate([samples[:0], *(step.frames[step.is_speech].ravel() for step in steps)])
