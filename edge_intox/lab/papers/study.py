"""What a paper's system is given, and what it answers."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edge_intox.lab.cache import DiskCache, digest
from edge_intox.lab.corpus.sessions import Words

Matrix = NDArray[np.floating]
Rows = NDArray[np.intp]  # places in `Study.utterances`
Labels = NDArray[np.bool_]  # True for intoxicated


@dataclass(frozen=True)
class Utterance:
    """One recording. Its features depend on the first two fields alone."""

    path: Path
    words: Words
    speaker: str = field(compare=False)
    split: str = field(compare=False)
    unpaired: bool = field(compare=False)


class Verdicts(NamedTuple):
    """A row comes several times if its recording was cut up, or if a system was run again."""

    rows: Rows
    intoxicated: Labels


class UnsupportedError(Exception):
    """The corpus lacks what a system needs. Its rows say so, and the other systems still run."""


class Study:
    """Test utterances come last and `labels` stops short of them, so no system can read theirs."""

    def __init__(
        self, utterances: Sequence[Utterance], labels: Labels, cache: DiskCache, seed: int
    ) -> None:
        self.utterances, self.labels, self.seed = utterances, labels, seed
        self.speakers = np.array([each.speaker for each in utterances])
        self._cache = cache
        listing = [(each, each.speaker, each.split, each.unpaired) for each in utterances]
        self._key = digest((listing, labels.tolist(), seed))

    def rows(self, *splits: str) -> Rows:
        return np.flatnonzero([each.split in splits for each in self.utterances])

    def require_both_classes(self, rows: Rows, split: str) -> None:
        if len(set(self.labels[rows])) < 2:
            raise UnsupportedError(f"the {split} split lacks sober or intoxicated speech")

    def features[Result](
        self, name: str, extract: Callable[[Utterance], Result]
    ) -> Iterator[Result]:
        """Those of each utterance, in order."""
        return self._cache.map(name, extract, self.utterances)

    def cached[Result](self, name: object, make: Callable[[], Result]) -> Result:
        return self._cache.get((self._key, name), make)

    def checkpoint(self, name: object) -> Path:
        return self._cache.path((self._key, name), ".checkpoint")
