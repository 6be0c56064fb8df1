"""LibriSpeech as distributed: subset/speaker/chapter/speaker-chapter-utterance.flac."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from edge_intox.lab.corpus.sessions import SPLITS, Occasion, Recording

NAME = re.compile(r"(\d+)-(\d+)-\d+\.(flac|opus|wav)")


def read_librispeech(files: Sequence[Path]) -> Iterator[Recording]:
    """A chapter is taken for a session. Subsets give the splits if all three kinds are here."""
    matches = [(match, file) for file in files if (match := NAME.fullmatch(file.name))]
    subsets = [file.parent.parent.parent.name.partition("-")[0] for _, file in matches]
    complete = set(subsets) == set(SPLITS)
    listing = next((file for file in files if file.name == "SPEAKERS.TXT"), None)
    text = listing.read_text("latin-1") if listing else ""
    sexes = dict(re.findall(r"^(\d+) *\| *([fm])", text.lower(), re.MULTILINE))
    texts = (file.read_text("latin-1") for file in files if file.name.endswith(".trans.txt"))
    transcripts = dict(pair for text in texts for pair in re.findall(r"(\S+) (.*)", text))
    for (match, file), subset in zip(matches, subsets, strict=True):
        split = subset if complete else ""
        occasion = Occasion(f"ls{match[1]}", match[2], split, sex=sexes.get(match[1], ""))
        yield Recording(occasion, file, transcripts.get(file.stem, ""))
