"""Refuses a corpus that would pass for more speakers, days or speech than it has."""

from collections.abc import Sequence
from pathlib import Path

from edge_intox.errors import CorpusError
from edge_intox.lab.corpus.cohorts import public_identifiers
from edge_intox.lab.corpus.content import identical
from edge_intox.lab.corpus.sessions import Session


def require_no_repeats(sessions: Sequence[Session]) -> None:
    places: dict[Path, str] = {}
    for session in sessions:
        who = session.occasion
        for path in session.paths:
            place = f'"{path}" (speaker "{who.speaker}", session "{who.name}")'
            if path in places:
                raise _repeated(places[path], place)
            places[path] = place
    for first, second, *_ in identical(places):
        raise _repeated(places[first], places[second])

    names: dict[str, str] = {}
    for session in sessions:
        name = session.occasion.speaker
        for identifier in public_identifiers([session]):
            if names.setdefault(identifier, name) != name:
                raise CorpusError(
                    f'speakers "{names[identifier]}" and "{name}" are one person of a public '
                    "corpus. Give each person under one name, in CORPUS or in --sober."
                )


def _repeated(first: str, second: str) -> CorpusError:
    return CorpusError(
        f"{first} and {second} are the same recording, which would count twice. "
        "Give each recording once."
    )
