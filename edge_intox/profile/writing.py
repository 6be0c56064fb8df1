"""Writes a profile from its sessions, and refuses one that does not belong with the others."""

import itertools
from collections.abc import Iterable, Iterator
from datetime import datetime
from functools import cache
from typing import IO

from edge_intox.errors import EnrollmentError, ProfileError
from edge_intox.kernels import Floats
from edge_intox.model.folder import Model
from edge_intox.profile import repeats
from edge_intox.profile.archive import Speech, write_archive
from edge_intox.profile.baseline import SoberSession
from edge_intox.profile.enrollment import SoberSpeech
from edge_intox.profile.history import History
from edge_intox.profile.profile import MAX_SESSIONS, Profile, require_addable
from edge_intox.profile.selection import MAX_REPEATED_SHARE


def write_profile(
    file: IO[bytes],
    name: str,
    sessions: Iterable[Speech],
    model: Model,
    history: History | None,
    withdrawn_at: datetime | None = None,
    enrolled: Iterable[Speech] | None = None,
) -> Profile:
    """With `enrolled`, the sessions are added to those, and must belong with them."""
    fitted: list[SoberSession] = []
    envelopes: dict[int, Floats] = {}  # of those with audio, by their numbers

    def accepted() -> Iterator[Speech]:
        for speech in enrolled or ():
            fitted.append(speech.features(model))
            if isinstance(speech, SoberSpeech):
                envelopes[len(fitted)] = repeats.envelopes(speech.pcm)
            yield speech
        for speech in sessions:
            if len(fitted) == MAX_SESSIONS:
                raise too_many_sessions(name)
            session = speech.features(model)
            if enrolled:
                require_addable(name, fitted, session, model)
                _require_new_windows(name, session, fitted)
            fitted.append(session)
            if enrolled and isinstance(speech, SoberSpeech):
                _require_new(name, new := repeats.envelopes(speech.pcm), envelopes)
                envelopes[len(fitted)] = new
            yield speech

    profile = cache(lambda: Profile.fit(name, fitted, model))
    write_archive(file, name, accepted(), profile, history, withdrawn_at)
    return profile()


def _require_new(name: str, new: Floats, enrolled: dict[int, Floats]) -> None:
    """A repeat would count as another day, and make the baseline seem surer than it is."""
    for number, old in enrolled.items():
        repeated = repeats.repeated_share(new, old) * len(new)
        if repeated > MAX_REPEATED_SHARE * min(len(new), len(old)):
            raise _repeated(name, number)


def _require_new_windows(name: str, new: SoberSession, enrolled: list[SoberSession]) -> None:
    """The same where either has no audio."""
    for number, old in enumerate(enrolled, 1):
        pairs = itertools.product(new.windows, old.windows)
        repeated = sum(
            a.speaker_embedding @ b.speaker_embedding > repeats.REPEAT_COSINE for a, b in pairs
        )
        if repeated > MAX_REPEATED_SHARE * min(len(new.windows), len(old.windows)):
            raise _repeated(name, number)


def _repeated(name: str, number: int) -> EnrollmentError:
    return EnrollmentError(
        f'this recording is already in session {number} of "{name}". Add one from another day.'
    )


def too_many_sessions(name: str) -> ProfileError:
    return ProfileError(
        f'driver "{name}" can have {MAX_SESSIONS} sessions at most. Start again with --replace.'
    )
