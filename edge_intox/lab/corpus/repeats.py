"""Refuses a corpus that would pass for more speakers, days or speech than it has."""

from collections.abc import Sequence
from pathlib import Path

from edge_intox.errors import CorpusError
from edge_intox.lab.corpus.cohorts import public_identifiers
from edge_intox.lab.corpus.content import identical
from edge_intox.lab.corpus.sessions import Occasion, Session


def require_no_repeats(sessions: Sequence[Session]) -> None:
    occasions: dict[Path, Occasion] = {}
    for session in sessions:
        for path in session.paths:
            if path in occasions:
                raise _repeated((path, occasions[path]), (path, session.occasion))
            occasions[path] = session.occasion
    for first, second, *_ in identical(occasions):
        raise _repeated((first, occasions[first]), (second, occasions[second]))

    names: dict[str, str] = {}
    for session in sessions:
        name = session.occasion.speaker
        for identifier in public_identifiers([session]):
            if names.setdefault(identifier, name) != name:
                raise CorpusError(
                    f'speakers "{names[identifier]}" and "{name}" are one person of a public '
                    "corpus. Give each person under one name, in CORPUS or in --sober."
                )


def _repeated(*places: tuple[Path, Occasion]) -> CorpusError:
    first, second = (
        f'"{path}" (speaker "{who.speaker}", session "{who.name}")' for path, who in places
    )
    return CorpusError(
        f"{first} and {second} are the same recording, which would count twice. "
        "Give each recording once."
    )
