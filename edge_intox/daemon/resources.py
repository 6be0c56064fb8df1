"""All that the daemon reads from disk, as one value, so that a reload takes all of it or none."""

import dataclasses
import logging
import os
import time
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

from edge_intox.config import Config
from edge_intox.errors import ProfileError
from edge_intox.events import Problem
from edge_intox.model.folder import BUNDLED, HEAD, TRUNK, Model, read_spec, read_verified
from edge_intox.outputs.board import vehicle_name
from edge_intox.outputs.envelope import Versions
from edge_intox.profile.profile import AnyProfile, DeferredProfile, Profile
from edge_intox.profile.store import FEW_PROFILES, ProfileStore

# Differs after any change to a file, to its permissions too.
Stamp = tuple[int, int, int]

MAX_REPORTED_PROFILES = 20

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Resources:
    config: Config
    model: Model
    store: ProfileStore
    vehicle: str
    stamps: dict[str, Stamp] = field(default_factory=dict)  # of every profile, readable or not
    profiles: dict[str, AnyProfile] = field(default_factory=dict)
    problems: dict[str, str] = field(default_factory=dict)  # by driver; "" for the whole folder
    unchecked: tuple[str, ...] = ()  # of many profiles, those that `with_some_checked` has left

    @classmethod
    def load(cls, config: Config, old: Self | None = None) -> Self:
        model, store = _model(config, old.model if old else None), ProfileStore(config.profiles)
        model.calibration.thresholds.configured(config.alarm)  # raises now, and not in mid-reload
        new = cls(config, model, store, vehicle_name(config))
        if old and (old.model.spec, old.store.folder) == (model.spec, store.folder):
            new = dataclasses.replace(old, config=config, vehicle=new.vehicle)
        return new.with_current_profiles()

    @cached_property
    def versions(self) -> Versions:
        return Versions.of(self.model, self.config)

    @cached_property
    def reported_problems(self) -> list[Problem]:
        """`problems` give a file's path, and with it a name that the outputs may not be told."""
        detail = "it cannot be used. `edge-intox status` in the vehicle says why."
        return [Problem("profile_unreadable", detail, name or None) for name in self.problems][
            :MAX_REPORTED_PROFILES
        ]

    def with_current_profiles(self) -> Self:
        """Return itself if none has changed. One that cannot be read stays as it was loaded."""
        try:
            stamps = self._stamps()
        except (ProfileError, OSError) as error:
            return self if "" in self.problems else self._noting(problems={"": str(error)})
        if stamps == self.stamps and "" not in self.problems:
            return self
        profiles = {name: each for name, each in self.profiles.items() if name in stamps}
        problems, is_crowd = {}, len(stamps) > FEW_PROFILES
        changed = [
            name
            for name, stamp in stamps.items()
            if stamp != self.stamps.get(name) or name in self.problems or "" in self.problems
        ]
        for name in changed:
            try:
                profiles[name] = (
                    self._deferred(name)
                    if is_crowd and name not in self.problems
                    else self._whole(name)
                )
            except ProfileError as error:
                problems[name] = str(error)
        unchecked = {*self.unchecked, *changed * is_crowd} & profiles.keys() - problems.keys()
        new = self._noting(problems)
        return dataclasses.replace(
            new, stamps=stamps, profiles=profiles, unchecked=tuple(sorted(unchecked))
        )

    def with_some_checked(self, seconds: float) -> Self:
        """Look for damage in as many as the time allows, and rebuild those of another model."""
        profiles, stamps, problems = dict(self.profiles), dict(self.stamps), dict(self.problems)
        left, deadline = list(self.unchecked), time.monotonic() + seconds
        while left and time.monotonic() < deadline:
            name = left.pop()
            try:
                self.store.sessions(name)  # raises if it is damaged
                self._refresh(name)
                stamps[name], profiles[name] = _stamp(self.store.path(name)), self._deferred(name)
            except (ProfileError, OSError) as error:
                problems[name] = str(error)
        return dataclasses.replace(
            self._noting(problems), stamps=stamps, profiles=profiles, unchecked=tuple(left)
        )

    def with_history(self, name: str) -> Self:
        """The enrollment has not changed, so the trip keeps its evidence."""
        if not (loaded := _loaded(self.profiles.get(name))):
            return self
        try:
            profile = dataclasses.replace(loaded, history=self.store.history(name))
            stamps = self.stamps | {name: _stamp(self.store.path(name))}
        except ProfileError, OSError:  # which `with_current_profiles` reports
            return self
        return dataclasses.replace(self, stamps=stamps, profiles=self.profiles | {name: profile})

    def profiles_for(self, trip_id: str) -> list[AnyProfile]:
        """A trip is stored while it lasts, and must not be compared with itself."""

        def without_it(profile: Profile) -> Profile:
            history = profile.history and profile.history.without(trip_id)
            return dataclasses.replace(profile, history=history)

        return [each.changed(without_it) for each in self.profiles.values()]

    def _whole(self, name: str) -> Profile:
        self._refresh(name)
        return self.store.load(name, self.model)

    def _deferred(self, name: str) -> AnyProfile:
        return self.store.deferred(name, self.model, sketch=True)

    def _refresh(self, name: str) -> None:
        with suppress(ProfileError):  # on a full disk, it is rebuilt in memory
            self.store.refresh(name, self.model)

    def _noting(self, problems: dict[str, str]) -> Self:
        for problem in set(problems.values()) - set(self.problems.values()):
            log.warning("%s", problem)
        return dataclasses.replace(self, problems=problems)

    def _stamps(self) -> dict[str, Stamp]:
        stamps = {}
        for name, file in self.store.files().items():
            with suppress(FileNotFoundError):  # it has gone since the folder was listed
                stamps[name] = _stamp(file)
        return stamps


def _stamp(file: str | os.PathLike[str]) -> Stamp:
    try:
        status = os.stat(file)  # noqa: PTH116 (a `Path` for each would double its cost)
    except OSError:
        status = os.lstat(file)  # a broken link is one driver's problem, and not the folder's
    return status.st_ino, status.st_ctime_ns, status.st_size


def _loaded(profile: AnyProfile | None) -> Profile | None:
    return next(iter(profile.loaded), None) if isinstance(profile, DeferredProfile) else profile


def _model(config: Config, loaded: Model | None) -> Model:
    """Loading the same one again would take megabytes, which the process never gives back."""
    folder = config.model or BUNDLED
    if not loaded or read_spec(folder) != loaded.spec:
        return Model.load(folder)
    for name in (TRUNK, HEAD):
        read_verified(folder, name, loaded.spec)  # a damaged one would fail the next start
    return loaded
