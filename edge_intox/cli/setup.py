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
from edge_intox.views.text import note, printable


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

    @cached_property
    def profiles(self) -> list[Profile]:
        """All that can be read. One that cannot must not stop everybody else."""
        profiles, faults = [], []
        for name in self.store.names():
            try:
                profiles.append(self.store.load(name, self.model))
            except ProfileError as error:
                faults.append(error)
        if faults and not profiles:
            raise faults[0]
        for fault in faults:
            note(f"warning: {printable(str(fault))}")
        return profiles

    def new_detector(self, driver: str | None) -> Callable[[], Detector]:
        """A named driver's colleagues are loaded too, or one of them could pass for the driver."""
        model = self.model
        if driver is not None:
            self.store.sessions(driver)  # raises if their own profile is missing or damaged
            # On a Mac, the file's name may be in another letter case than was typed.
            names = [profile.name for profile in self.profiles]
            driver = self.store.name(driver)
            alike = (name for name in names if name.casefold() == driver.casefold())
            driver = driver if driver in names else next(alike, driver)
        return partial(Detector, model, *self.profiles, driver=driver, config=self.config)
