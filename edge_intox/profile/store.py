"""Saves and loads drivers' profiles, and what is learned from their trips."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import lru_cache, partial
from typing import IO, get_args

from edge_intox.errors import ProfileError, require_type
from edge_intox.files.private import replacing
from edge_intox.model.folder import Model, require_model
from edge_intox.profile import Mode
from edge_intox.profile.archive import Archive, Speech, write_archive
from edge_intox.profile.enrollment import SoberSpeech
from edge_intox.profile.folder import ProfileFolder
from edge_intox.profile.history import History, PastTrip, standing
from edge_intox.profile.history_file import (
    allowed,
    read_history,
    write_exclusions,
    write_history,
)
from edge_intox.profile.measured import MeasuredSpeech
from edge_intox.profile.names import SUFFIX
from edge_intox.profile.profile import MAX_SESSIONS, AnyProfile, DeferredProfile, Profile
from edge_intox.profile.session import StoredSession
from edge_intox.profile.writing import too_many_sessions, write_profile
from edge_intox.trip_ids import opaque_ids

# Up to so many are read whole at once, so that a fault in any of them is told at once.
FEW_PROFILES = 20
# A sketch of a voiceprint is made from so many windows, which takes a few milliseconds each.
SKETCH_WINDOWS = 3

log = logging.getLogger(__name__)


class ProfileStore(ProfileFolder):
    def sessions(self, name: str) -> list[StoredSession]:
        with self.archive(name) as archive:
            return archive.sessions

    def load(self, name: str, model: Model) -> Profile:
        """Return a profile for this model, rebuilt from the stored speech if it was for another."""
        require_model(model)
        name = self.name(name)
        with self.archive(name) as archive:
            profile = archive.profile(name, model) or Profile.fit(
                name, [each.features(model) for each in archive.speech()], model
            )
        return replace(profile, history=self._with_trips(name, archive.history))

    def deferred(self, name: str, model: Model, *, sketch: bool = False) -> AnyProfile:
        """Read only the voiceprint. If that was for another model, rebuild all, or `sketch` it."""
        with self.open(name) as file:
            archive = Archive(file, f"{self.folder}/{name}{SUFFIX}", verify=False)
            voice = archive.voiceprint(name, model)
            if sketch and not voice:
                with suppress(ProfileError):  # these few windows may be of no use
                    voice = Profile.fit(
                        name, [archive.excerpt(SKETCH_WINDOWS).features(model)], model
                    )
        if not voice:
            return self.load(name, model)
        return DeferredProfile.of(voice, partial(self._load_or_warn, name, model))

    def history(self, name: str) -> History | None:
        """What has been learned from a driver's trips, or None unless they have agreed to that."""
        return self._with_trips(name, self._consent(name))

    def set_learning(self, name: str, *, agreed: bool) -> None:
        """Withdrawing erases what was learned."""
        with self._changing(), self.archive(name) as archive:
            if not agreed:
                write_history(self.path(name), None)
            if agreed != bool(archive.history):
                consent = History(_after(archive.withdrawn_at)) if agreed else None
                withdrawn_at = archive.withdrawn_at if agreed else _withdrawal(archive)
                with replacing(self.path(name)) as file:
                    _copy(archive, file, self.name(name), consent, withdrawn_at)

    def learn(self, name: str, trip_id: str, trip: PastTrip | None) -> None:
        """Add a trip or replace it; with None, remove it. Without consent, nothing is kept."""
        require_type(trip_id, str, ProfileError, "trip's id", "a str")
        require_type(trip, PastTrip | None, ProfileError, "trip", "a lesson's trip")
        require_type(trip and trip.time, datetime | None, ProfileError, "time", "a datetime")
        with self._changing():
            if old := self.history(name):
                new = old.with_trip(trip_id, trip) if trip else old.without(trip_id)
                if new != old:
                    write_history(self.path(name), new)

    def learn_check(self, name: str, check_id: str, check: PastTrip) -> None:
        with self._changing():
            if old := self.history(name):
                write_history(self.path(name), old.with_check(check_id, check))

    def exclude_trips(self, listed: bytes) -> None:
        """Take the listed trips out of every history, and keep them out until the next list."""
        opaque_ids(listed)  # raises if it is no such list
        with self._changing():
            write_exclusions(self.folder, listed)
            for name in self.names():
                with suppress(ProfileError):  # whoever reads that profile is told
                    if (history := self.history(name)) and allowed(self.folder, history) != history:
                        write_history(self.path(name), history)

    def erase_history(self, name: str) -> None:
        self.sessions(name)  # raises if there is no such driver
        with self._changing():
            write_history(self.path(name), None)

    def require_savable(self, name: str, mode: Mode) -> None:
        """Raise now what `save` would raise, before anybody has talked for minutes."""
        if mode not in get_args(Mode):
            raise ProfileError(
                f'{mode!r} is no way to save a profile. Give "new", "add" or "replace".'
            )
        if self.has(name) and mode == "new":
            raise ProfileError(
                f'driver "{name}" is already enrolled. Use --add for another session, or --replace.'
            )
        if mode == "add" and len(self.sessions(name)) >= MAX_SESSIONS:
            raise too_many_sessions(name)

    def save(self, name: str, speech: SoberSpeech, model: Model, mode: Mode = "new") -> Profile:
        """Store a session. After a crash or a power cut, the old or the new profile is whole."""
        require_model(model)
        require_type(
            speech, SoberSpeech, ProfileError, "session", "the result of Enrollment.finish()"
        )
        return self.save_all(name, [speech], model, mode)

    def save_all(
        self,
        name: str,
        sessions: Iterable[Speech],
        model: Model,
        mode: Mode,
        history: History | None = None,
        withdrawn_at: datetime | None = None,
    ) -> Profile:
        """The statistics are always worked out afresh, from the speech. "add" keeps a history."""
        path, name = self.path(name), self.name(name)
        with self._changing():
            self.require_savable(name, mode)
            enrolled = self._speech(name) if mode == "add" else None
            history = self.history(name) if mode == "add" else history
            with suppress(ProfileError), self.archive(name) as old:
                if not (history := standing(history, old.withdrawn_at)):
                    withdrawn_at = max(filter(None, [withdrawn_at, _withdrawal(old)]), default=None)
            consent = History(history.agreed_at) if history else None
            with replacing(path) as file:
                profile = write_profile(
                    file, name, sessions, model, consent, withdrawn_at, enrolled
                )
            write_history(path, history)
        return replace(profile, history=history)

    def refresh(self, name: str, model: Model) -> None:
        """Store the statistics for this model, so that they need not be rebuilt at each start."""
        with self.archive(name) as archive:
            if archive.profile(name, model):
                return
        with self._changing():
            self._rewrite(name, self._speech(name), model)

    def export(self, name: str, file: IO[bytes]) -> None:
        with self.archive(name) as archive:
            history = self._with_trips(name, archive.history)
            _copy(archive, file, self.name(name), history, archive.withdrawn_at)

    def export_without_audio(self, name: str, file: IO[bytes], model: Model) -> None:
        with self.archive(name) as archive:
            sessions = (
                MeasuredSpeech.of(each, model) if isinstance(each, SoberSpeech) else each
                for each in archive.speech()
            )
            history = self._with_trips(name, archive.history)
            write_profile(file, self.name(name), sessions, model, history, archive.withdrawn_at)

    def delete_session(self, name: str, number: int, model: Model) -> None:
        """`number` counts from 1, in the order of `sessions`."""
        with self._changing():
            count = len(self.sessions(name))
            if not 1 <= number <= count:
                raise ProfileError(
                    f'"{name}" has no session {number}. See: edge-intox drivers show'
                )
            if count == 1:
                raise ProfileError(
                    f'"{name}" has only that session. Leave out --session to delete the driver.'
                )
            kept = (each for place, each in enumerate(self._speech(name), 1) if place != number)
            self._rewrite(name, kept, model)

    def _load_or_warn(self, name: str, model: Model) -> Profile:
        try:
            return self.load(name, model)
        except ProfileError as error:
            _warn_once(str(error))
            raise

    def _rewrite(self, name: str, sessions: Iterable[Speech], model: Model) -> None:
        with self.archive(name) as old, replacing(self.path(name)) as file:
            write_profile(file, self.name(name), sessions, model, old.history, old.withdrawn_at)

    def _consent(self, name: str) -> History | None:
        with self.archive(name) as archive:
            return archive.history

    def _with_trips(self, name: str, consent: History | None) -> History | None:
        with self._explained("read"):
            return read_history(self.path(name), consent) if consent else None

    def _speech(self, name: str) -> Iterator[Speech]:
        with self.archive(name) as archive:
            yield from archive.speech()


def _copy(
    archive: Archive,
    file: IO[bytes],
    name: str,
    history: History | None,
    withdrawn_at: datetime | None,
) -> None:
    write_archive(file, name, archive.packed(), lambda: archive.statistics, history, withdrawn_at)


def _withdrawal(archive: Archive) -> datetime | None:
    """When its consent to learning ended, if that does not outlast this moment."""
    return _after(archive.history.agreed_at) if archive.history else archive.withdrawn_at


def _after(earlier: datetime | None) -> datetime:
    """Now, unless this board's clock is behind that of an earlier decision."""
    now = datetime.now(UTC)
    return max(now, earlier + timedelta(microseconds=1)) if earlier else now


@lru_cache(64)
def _warn_once(fault: str) -> None:
    log.warning("warning: %s", fault)
