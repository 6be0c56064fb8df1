"""The configuration, with a command's options laid over it."""

from pathlib import Path

from msgspec.structs import replace

from edge_intox.config import AudioConfig, Config, load_config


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
