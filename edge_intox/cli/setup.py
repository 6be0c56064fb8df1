"""What a command works with, once its options are laid over the configuration."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from edge_intox.audio import Block
from edge_intox.cli.settings import settings
from edge_intox.config import Config, config_file, load_config
from edge_intox.daemon.client import Client, NoDaemonError
from edge_intox.daemon.discovery import find_daemon
from edge_intox.daemon.pause import require_unpaused, until_paused
from edge_intox.daemon.remote_store import RemoteStore
from edge_intox.detector import Detector
from edge_intox.errors import ConfigError, ProfileError
from edge_intox.memory import release_startup_code
from edge_intox.model.folder import BUNDLED, Model
from edge_intox.profile.profile import AnyProfile
from edge_intox.profile.store import FEW_PROFILES, ProfileStore
from edge_intox.progress import reporting
from edge_intox.views.text import note, printable

if TYPE_CHECKING:
    from edge_intox.audio.microphone import Device

# Many profiles of another model are slow to rebuild. The wait is explained this often.
PATIENCE_S = 10


class Setup:
    """The file's error is raised only when a setting is needed: the daemon has its own."""

    def __init__(self, config: Path | None, **options: Any) -> None:
        self._file, self._options = config, options

    @cached_property
    def config(self) -> Config:
        return settings(self._file, **self._options)

    @property
    def model_folder(self) -> Path:
        return self.config.model or BUNDLED

    @cached_property
    def model(self) -> Model:
        model = Model.load(self.model_folder)
        release_startup_code()
        return model

    @cached_property
    def store(self) -> ProfileStore:
        """A running daemon's profiles, unless another folder is named."""
        found = find_daemon(self._file)
        try:
            folder = found.client.status().profiles
        except NoDaemonError as absence:
            local = ProfileStore(self.config.profiles)
            try:
                local.names()
            except ProfileError as error:
                raise ProfileError(f"{error} If it is the daemon's, {absence}") from error
            return local
        if any(named.resolve() != Path(folder) for named in self._named_folders()):
            return ProfileStore(self.config.profiles)
        if found.warning:
            note(f"warning: {printable(found.warning)}")
        return RemoteStore(found.client, folder)

    @property
    def daemon(self) -> Client | None:
        """The one that holds these profiles, and so the microphone."""
        return self.store.daemon if isinstance(self.store, RemoteStore) else None

    @cached_property
    def profiles(self) -> list[AnyProfile]:
        """All that can be read. One that cannot must not stop everybody else."""
        profiles, faults, names = [], [], self.store.names()
        load = self.store.deferred if len(names) > FEW_PROFILES else self.store.load

        def report(done: int) -> None:
            note(f"Rebuilding profiles for this model: {done} of {len(names)}.")

        for name in reporting(names, PATIENCE_S, report):
            try:
                profiles.append(load(name, self.model))
            except ProfileError as error:
                faults.append(error)
        if faults and not profiles:
            raise faults[0]
        for fault in faults:
            note(f"warning: {printable(str(fault))}")
        return profiles

    def enrolled(self, driver: str | None) -> str | None:
        """A driver's name as their profile has it."""
        if driver is None:
            return None
        self.store.sessions(driver)  # raises if their own profile is missing or damaged
        # On a Mac, the file's name may be in another letter case than was typed.
        names, driver = [profile.name for profile in self.profiles], self.store.name(driver)
        alike = (name for name in names if name.casefold() == driver.casefold())
        return driver if driver in names else next(alike, driver)

    def detector(self, driver: str | None) -> Detector:
        """A named driver's colleagues are loaded too, or one of them could pass for the driver."""
        model, driver = self.model, self.enrolled(driver)
        return Detector(model, *self.profiles, driver=driver, config=self.config)

    def microphone(self) -> Device:
        """The configured one, for this process to open, unless the daemon is paused."""
        from edge_intox.audio.microphone import configured_microphone

        require_unpaused(find_daemon(self._file).client)
        return configured_microphone(self.config.audio)

    @contextmanager
    def capture(
        self, device: Device, block_s: float, limit_s: float | None = None
    ) -> Iterator[Iterator[Block]]:
        from edge_intox.audio.microphone import capture

        with closing(capture(device, limit_s, block_s)) as source:
            yield until_paused(find_daemon(self._file).client, source)

    def delete(self, name: str) -> None:
        from edge_intox.daemon.erasure import delete_driver, erase_while_stopped

        def erase(name: str) -> bool:
            # A copy in another folder is not the driver whose alarm the stopped daemon holds.
            return not self._is_still_enrolled(name) and erase_while_stopped(self.config, name)

        if self.daemon:
            self.store.delete(name)
        else:
            delete_driver(self.store, name, erase)

    def _is_still_enrolled(self, name: str) -> bool:
        try:
            return ProfileStore(load_config(self._file).profiles).has(name)
        except ProfileError:
            return False

    def _named_folders(self) -> list[Path]:
        """Those of profiles: the one that is set, or all that a broken file may mean."""
        if option := self._options.get("profiles"):
            return [option]
        try:
            return [self.config.profiles] if self.config.profiles else []
        except ConfigError:
            from edge_intox.files.settings import mentioned_paths

            file = config_file(self._file)
            return mentioned_paths(file, r"prof\w*") if file else []
