"""Where each phone of an utterance lies: from ALC's own alignments, or else from pocketsphinx."""

import re
from functools import cache
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
import pocketsphinx
import soundfile

from edge_intox.audio.recording import load_recording
from edge_intox.lab.corpus.alc import aligned_phones
from edge_intox.lab.corpus.sessions import Words

Kind = Literal["vowel", "consonant", "pause"]

# The first letters of a pause or a noise, and of a vowel.
SAMPA, ARPABET = (("<",), tuple("aeiouyAEIOUY269@")), (("SIL", "+"), tuple("AEIOU"))
SPHINX_FRAME_S = 0.01


class Phone(NamedTuple):
    label: str
    kind: Kind
    start_s: float
    end_s: float


def phones_of(path: Path, said: Words) -> list[Phone]:
    """There are none without a transcript, or if it has a word that the aligner does not know."""
    if isinstance(said, Path):
        return marked_phones(path, said)
    words = re.findall(r"[\w']+", said.lower().replace("\u2019", "'"))
    if not words or not all(map(_decoder().lookup_word, words)):
        return []
    samples = load_recording(path)
    pcm = (samples * (30_000 / (np.abs(samples).max() or 1))).astype(np.int16).tobytes()
    decoder = _decoder()
    try:
        decoder.set_align_text(" ".join(words))
        _decode(decoder, pcm)  # finds the words,
        decoder.set_alignment()
        _decode(decoder, pcm)  # and then their phones
    except RuntimeError:  # the words do not fit the audio
        _decoder.cache_clear()
        return []
    return [
        _phone(each.name, each.start, each.start + each.duration, SPHINX_FRAME_S, ARPABET)
        for each in decoder.get_alignment().phones()
    ]


def marked_phones(path: Path, said: Words) -> list[Phone]:
    """Only those that came with the corpus."""
    if not isinstance(said, Path):
        return []
    sample_s = 1 / soundfile.info(path).samplerate
    return [_phone(*each, sample_s, SAMPA) for each in aligned_phones(said)]


def _phone(
    label: str, start: int, end: int, unit_s: float, alphabet: tuple[tuple[str, ...], ...]
) -> Phone:
    is_pause, is_vowel = map(label.startswith, alphabet)
    kind: Kind = "pause" if is_pause else "vowel" if is_vowel else "consonant"
    return Phone(label, kind, start * unit_s, end * unit_s)


@cache
def _decoder() -> pocketsphinx.Decoder:
    return pocketsphinx.Decoder(lm=None, bestpath=False, loglevel="FATAL")


def _decode(decoder: pocketsphinx.Decoder, pcm: bytes) -> None:
    decoder.reinit_feat()  # or it would remember the last utterance's noise
    decoder.start_utt()
    decoder.process_raw(pcm, full_utt=True)
    decoder.end_utt()
