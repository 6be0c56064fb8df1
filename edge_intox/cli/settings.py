"""The configuration, with a command's options laid over it."""

from pathlib import Path

from msgspec.structs import replace

from edge_intox.config import AudioConfig, Config, load_config
from edge_intox.daemon.client import Client
from edge_intox.daemon.discovery import find_daemon
from edge_intox.views.text import note, printable


def settings(
    config: Path | None,
    profiles: Path | None = None,
    model: Path | None = None,
    device: str | None = None,
    channel: int | None = None,
) -> Config:
    read = load_config(config)
    audio = AudioConfig(device or read.audio.device, channel or read.audio.channel)
    return replace(read, profiles=profiles or read.profiles, model=model or read.model, audio=audio)


def daemon_of(config: Path | None) -> Client:
    """For a command that only talks to the daemon, a fault in the file is just a warning."""
    found = find_daemon(config)
    if found.warning:
        note(f"warning: {printable(found.warning)}")
    return found.client
