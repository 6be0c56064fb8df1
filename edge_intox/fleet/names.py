"""From a name as somebody typed it to the one that the vans send."""

import unicodedata
from collections import defaultdict

import sqlalchemy as sql
from sqlalchemy import Connection

from edge_intox.fleet.tables import breath_tests, trips
from edge_intox.outputs.pseudonyms import pseudonym


def folded(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def _tidied(typed: str) -> str:
    """A spreadsheet may have made a space one that does not break. No profile's name has that."""
    return unicodedata.normalize("NFC", typed.replace("\N{NO-BREAK SPACE}", " ").strip())


class Names:
    def __init__(self, connection: Connection, pseudonym_key: bytes | None) -> None:
        self._key = pseudonym_key
        self._driving = set(connection.scalars(sql.select(trips.c.driver).distinct()))
        tested = connection.scalars(sql.select(breath_tests.c.driver).distinct())
        self._alike: defaultdict[str, set[str]] = defaultdict(set)
        for name in {*self._driving, *tested}:
            self._alike[folded(name)].add(name)

    def as_sent(self, typed: str) -> str:
        """Letter case and spaces do not matter, unless they are all that parts two drivers."""
        name = _tidied(typed)
        alike = self._alike[folded(name)] & self._driving
        if name in alike:
            return name
        if len(alike) == 1:
            return alike.pop()
        if not self._key:
            return name
        hidden = [pseudonym(e, self._key) for e in (name, name.lower(), name.title(), name.upper())]
        return next((each for each in hidden if each in self._driving), hidden[0])

    def spellings(self, typed: str) -> list[str]:
        """All under which something of this person may be held. None is another driver's."""
        sent, name = self.as_sent(typed), _tidied(typed)
        hidden = [pseudonym(each, self._key) for each in (name, sent)] if self._key else []
        misspelt = self._alike[folded(name)] - self._driving
        return sorted({sent, name, *hidden, *misspelt})
