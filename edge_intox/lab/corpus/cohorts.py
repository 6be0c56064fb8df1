"""Records whose speech made a model, and recognizes those people in a corpus.

A name alone proves nothing, since many corpora have a speaker "1". A speaker is recognized by

- one of their recordings, byte for byte, under any name;
- their number in LibriSpeech or ALC, in any encoding and on any channel;
- their name, in a corpus that has one of the cohort under the same name with the same recording.
"""

import hashlib
import logging
import re
from collections.abc import Collection, Iterable, Sequence

from edge_intox.errors import CorpusError
from edge_intox.lab.corpus.content import content_digest
from edge_intox.lab.corpus.sessions import Session
from edge_intox.model.spec import Cohort, Role

# Those whose speech set weights, of the network or of its head.
FITTED: tuple[Role, ...] = ("trained", "adapted")
EVERY_ROLE: tuple[Role, ...] = (*FITTED, "calibrated")

# These bound the size of a model's manifest.
MAX_RECORDINGS_PER_SPEAKER, DIGEST_DIGITS = 64, 12
# A speaker's name as its corpus's reader gives it, and a file's name that agrees with it.
PUBLIC_NAME = re.compile(r"ls(\d+)/\1-\d+-\d+|alc(\d{3})/\2\d{7}_[hm]_\d\d")

log = logging.getLogger(__name__)


def with_cohort(
    earlier: Sequence[Cohort], role: Role, speakers: Iterable[Sequence[Session]]
) -> tuple[Cohort, ...]:
    """The cohorts of a model that starts from one with the `earlier` ones."""
    names, identifiers = set(), set()
    for own in speakers:
        names.add(_name(own))
        identifiers |= {
            *public_identifiers(own),
            *sorted(_recordings(own))[:MAX_RECORDINGS_PER_SPEAKER],
        }
    cohort = Cohort(role, " ".join(sorted(names)), " ".join(sorted(identifiers)))
    return *(each for each in earlier if each != cohort), cohort


def recognized(
    sessions: Iterable[Session], cohorts: Iterable[Cohort], roles: Collection[Role], *splits: str
) -> set[str]:
    """The speakers of these splits who had one of these roles. `sessions` is the whole corpus."""
    corpus: dict[str, list[Session]] = {}
    for session in sessions:
        corpus.setdefault(session.occasion.speaker, []).append(session)
    asked = {name: own for name, own in corpus.items() if own[0].occasion.split in splits}
    found: set[str] = set()
    namesakes: set[str] = set()
    for cohort in (each for each in cohorts if each.role in roles):
        names, identifiers = set(cohort.names.split()), set(cohort.identifiers.split())
        found |= {name for name, own in asked.items() if _is_among(own, identifiers)}
        if named := {name for name, own in asked.items() if _name(own) in names} - found:
            witnesses = (own for own in corpus.values() if _name(own) in names)
            is_same_corpus = any(_is_among(own, identifiers) for own in witnesses)
            (found if is_same_corpus else namesakes).update(named)
    if namesakes := namesakes - found:
        log.info(
            "note: %s may have made this model: the names match, but no recording does. They are "
            "taken for other people.",
            listed(namesakes),
        )
    return found


def require_unseen(sessions: Sequence[Session], cohorts: Sequence[Cohort], split: str) -> None:
    """Raise if a split cannot measure a model. The dev split is meant to calibrate it."""
    if not cohorts:
        log.info("note: this model does not record who made it. Keep them out of %s.", split)
    roles, did = (EVERY_ROLE, ", calibrated") if split == "test" else (FITTED, "")
    if seen := recognized(sessions, cohorts, roles, split):
        raise CorpusError(
            f"{listed(seen)} of the {split} split trained{did} or adapted this model, and would "
            "flatter it. Move them to train in a manifest's split column, or leave them out."
        )


def listed(names: Collection[str]) -> str:
    shown = ", ".join(f'"{name}"' for name in sorted(names)[:5]) + ", ..." * (len(names) > 5)
    return f"{len(names)} speaker{'s' * (len(names) > 1)} ({shown})"


def public_identifiers(own: Sequence[Session]) -> set[str]:
    """Of one speaker's sessions: their number in LibriSpeech or ALC, if they have one."""
    name = own[0].occasion.speaker.rpartition("/")[2]  # `train --sober` adds a prefix
    stems = (path.stem.lower() for session in own for path in session.paths)
    is_public = any(PUBLIC_NAME.fullmatch(f"{name}/{stem}") for stem in stems)
    return {_digest(f"public {name}")} if is_public else set()


def _is_among(own: Sequence[Session], identifiers: set[str]) -> bool:
    return bool(identifiers & public_identifiers(own) or identifiers & _recordings(own))


def _name(own: Sequence[Session]) -> str:
    return _digest(own[0].occasion.speaker.casefold())


def _recordings(own: Sequence[Session]) -> set[str]:
    return {content_digest(path)[:DIGEST_DIGITS] for session in own for path in session.paths}


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:DIGEST_DIGITS]
