"""What a command works with, once its options are laid over the configuration."""

from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from edge_intox.cli.settings import settings
from edge_intox.daemon.client import Client, NoDaemonError
from edge_intox.daemon.remote_store import RemoteStore
from edge_intox.detector import Detector
from edge_intox.errors import ProfileError
from edge_intox.model.folder import BUNDLED, Model
from edge_intox.profile.profile import Profile
from edge_intox.profile.store import ProfileStore


class Setup:
    def __init__(self, config: Path | None, **options: Any) -> None:
        self.config = settings(config, **options)
        self.model_folder = self.config.model or BUNDLED

    @cached_property
    def model(self) -> Model:
        return Model.load(self.model_folder)

    @cached_property
    def store(self) -> ProfileStore:
        """A running daemon's profiles, unless another folder is named."""
        daemon, local = Client(self.config), ProfileStore(self.config.profiles)
        try:
            folder = daemon.status().profiles
        except NoDaemonError as absence:
            try:
                local.names()
            except ProfileError as error:
                raise ProfileError(f"{error} If it is the daemon's, {absence}") from error
            return local
        is_another = self.config.profiles and self.config.profiles.resolve() != Path(folder)
        return local if is_another else RemoteStore(daemon, folder)

    @property
    def daemon(self) -> Client | None:
        """The one that holds these profiles, and so the microphone."""
        return Client(self.config) if isinstance(self.store, RemoteStore) else None

    def profiles(self, driver: str | None) -> list[Profile]:
        model, names = self.model, self.store.names() if driver is None else [driver]
        return [self.store.load(name, model) for name in names]

    def new_detector(self, driver: str | None) -> Callable[[], Detector]:
        return partial(Detector, self.model, *self.profiles(driver), config=self.config)
