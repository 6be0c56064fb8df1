"""Finds the daemon of a configuration file, even when that file no longer says where it is.

A daemon leaves a link to its run folder in the default one, named after its file. What can still be
read of the file gives other places to look. A daemon found so must confirm that it reads that file.
"""

import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from edge_intox import config as places
from edge_intox.config import Config, DaemonConfig, config_file, load_config
from edge_intox.daemon.client import Client
from edge_intox.daemon.protocol import run_folder, socket_path
from edge_intox.errors import ConfigError, DaemonError


@dataclass(frozen=True)
class Found:
    client: Client
    warning: str | None = None  # if it was found in spite of the file


def config_name(file: Path) -> str:
    """The same however the path was typed. A link is another file: its paths are relative to it."""
    path = Path(os.path.realpath(file.parent)) / file.name
    return os.fsencode(path).decode(errors="backslashreplace")


@contextmanager
def advertised(file: Path | None, folder: Path) -> Iterator[None]:
    """If the link cannot be made, the daemon is still found by what its file says."""
    link = file and _link(file)
    with suppress(OSError):
        if link:
            link.parent.mkdir(0o750, parents=True, exist_ok=True)
            link.unlink(missing_ok=True)
            link.symlink_to(folder.absolute())
    try:
        yield
    finally:
        with suppress(OSError):
            if link and link.readlink() == folder.absolute():
                link.unlink()


def find_daemon(given: Path | None) -> Found:
    """Raise the file's error if it has one, and no daemon of that file answers."""
    file = config_file(given)
    try:
        config = load_config(file)
    except ConfigError as error:
        if file and (client := _in_spite_of(file)):
            return Found(client, f"the daemon goes on with its old settings: {error}")
        raise
    is_absent = not os.path.exists(socket_path(config))  # noqa: PTH110 (never raises)
    if file and is_absent and (client := _confirmed(file, _linked(file))):
        return Found(client, "daemon.run_folder has changed, which takes a restart.")
    return Found(Client(config))


def _in_spite_of(file: Path) -> Client | None:
    from edge_intox.files.settings import mentioned_paths, stated_path

    folders = [*_linked(file), *mentioned_paths(file, r"run[\w -]*"), _default_folder(file)]
    if client := _confirmed(file, folders):
        return client
    # The file may be only a command's, and name a daemon that reads another.
    if folder := stated_path(file, "daemon", "run_folder"):
        with suppress(DaemonError):
            (client := _client(folder)).status()
            return client
    return None


def _confirmed(file: Path, folders: list[Path]) -> Client | None:
    for client in map(_client, dict.fromkeys(folders)):
        with suppress(DaemonError):
            if client.status().config == config_name(file):
                return client
    return None


def _client(folder: Path) -> Client:
    return Client(Config(daemon=DaemonConfig(run_folder=folder)))


def _default_folder(file: Path) -> Path:
    is_the_devices = file.absolute() == places.DEVICE_FILE
    return places.DEVICE_RUN_FOLDER if is_the_devices else run_folder(Config())


def _link(file: Path) -> Path:
    return _default_folder(file) / f"config-{zlib.crc32(config_name(file).encode()):08x}"


def _linked(file: Path) -> list[Path]:
    try:
        return [_link(file).readlink()]
    except OSError:
        return []
