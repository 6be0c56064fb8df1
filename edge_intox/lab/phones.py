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
# A quarter of LibriSpeech's sentences have a word that the aligner does not know, often a name.
# Such a word is sounded out. With more than this share of them, the language is not English.
MAX_UNKNOWN_WORDS = 0.2
SOUNDS = {
    **{letter: letter.upper() for letter in "bdfgklmnprstvwz"},
    **{pair: pair.upper() for pair in ("ch", "sh", "th", "ng", "er", "ow", "oy", "aw")},
    **{"a": "AE", "e": "EH", "i": "IH", "o": "AA", "u": "AH", "y": "IY"},
    **{"c": "K", "h": "HH", "j": "JH", "q": "K", "x": "K S", "ph": "F", "ck": "K", "qu": "K W"},
    **{"ee": "IY", "ea": "IY", "ie": "IY", "oo": "UW", "ou": "AW", "ai": "EY", "ay": "EY"},
}


class Phone(NamedTuple):
    label: str
    kind: Kind
    start_s: float
    end_s: float


def phones_of(path: Path, said: Words, max_unknown: float = MAX_UNKNOWN_WORDS) -> list[Phone]:
    """There are none without a transcript, or in another language than English."""
    if isinstance(said, Path):
        return marked_phones(path, said)
    words = re.findall(r"[\w']+", said.lower().replace("\u2019", "'"))
    unknown = {word: sounded_out(word) for word in words if not _dictionary().lookup_word(word)}
    if not words or len(unknown) > max_unknown * len(words) or not all(unknown.values()):
        return []
    samples = load_recording(path)
    pcm = (samples * (30_000 / (np.abs(samples).max() or 1))).astype(np.int16).tobytes()
    decoder = _decoder()
    for word, sounds in unknown.items():
        if not decoder.lookup_word(word):
            decoder.add_word(word, sounds)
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


def sounded_out(word: str) -> str:
    """A guess at an English word's phones, by its spelling. It is empty unless all are letters."""
    if not re.fullmatch("[a-z']+", word):
        return ""
    spoken = re.sub(r"([^aeiou])\1", r"\1", word.replace("'", ""))  # a doubled consonant is one
    spoken = re.sub(r"([aeiouy][^aeiouy]+)e([sd]?)$", r"\1\2", spoken)  # and a last e is mute
    letters = re.findall("|".join(sorted(SOUNDS, key=len, reverse=True)), spoken)
    return " ".join(SOUNDS[each] for each in letters)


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
def _dictionary() -> pocketsphinx.Decoder:
    """It never learns a word, so what is unknown does not depend on what was aligned before."""
    return _decoder.__wrapped__()


@cache
def _decoder() -> pocketsphinx.Decoder:
    return pocketsphinx.Decoder(lm=None, bestpath=False, loglevel="FATAL")


def _decode(decoder: pocketsphinx.Decoder, pcm: bytes) -> None:
    decoder.reinit_feat()  # or it would remember the last utterance's noise
    decoder.start_utt()
    decoder.process_raw(pcm, full_utt=True)
    decoder.end_utt()
