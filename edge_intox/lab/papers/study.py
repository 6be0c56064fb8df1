"""What a paper's system is given, and what it answers."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from edge_intox.lab.corpus.sessions import Words
from edge_intox.lab.shelf import Shelf, digest

Result = TypeVar("Result")

Matrix = NDArray[np.floating]
Rows = NDArray[np.intp]  # places in `Study.utterances`
Labels = NDArray[np.bool_]  # True for intoxicated

# Raise this with any change to a feature or a system, so that what is kept is made again.
RECIPE = 1


@dataclass(frozen=True)
class Utterance:
    """One recording. Its `repr` holds only what its features depend on."""

    path: Path
    words: Words
    stamp: object
    speaker: str = field(repr=False)
    split: str = field(repr=False)
    unpaired: bool = field(repr=False)


class Verdicts(NamedTuple):
    """A row comes several times if its recording was cut up, or if a system was run again."""

    rows: Rows
    intoxicated: Labels


class UnsupportedError(Exception):
    """The corpus lacks what a system needs. Its rows say so, and the other systems still run."""


class Study:
    """Test utterances come last and `labels` stops short of them, so no system can read theirs."""

    def __init__(
        self, utterances: Sequence[Utterance], labels: Labels, shelf: Shelf, seed: int
    ) -> None:
        self.utterances, self.labels, self.seed = utterances, labels, seed
        self.speakers = np.array([each.speaker for each in utterances])
        self._shelf = shelf
        casting = [(each, each.speaker, each.split, each.unpaired) for each in utterances]
        self._key = digest((RECIPE, casting, labels.tolist(), seed))

    def rows(self, *splits: str) -> Rows:
        return np.flatnonzero([each.split in splits for each in self.utterances])

    def require_both_classes(self, rows: Rows, split: str) -> None:
        if len(set(self.labels[rows])) < 2:
            raise UnsupportedError(f"the {split} split lacks sober or intoxicated speech")

    def features(self, name: str, extract: Callable[[Utterance], Result]) -> Iterator[Result]:
        """Those of each utterance, in order."""
        return self._shelf.keep_each(name, extract, self.utterances, (RECIPE, name))

    def keep(self, name: object, make: Callable[[], Result]) -> Result:
        return self._shelf.keep((self._key, name), make)

    def checkpoint(self, name: object) -> Path:
        return self._shelf.path((self._key, name), ".checkpoint")
