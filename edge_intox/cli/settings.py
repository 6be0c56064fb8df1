"""The configuration, with a command's options laid over it."""

from pathlib import Path

from msgspec.structs import replace

from edge_intox.config import AudioConfig, Config, load_config


def settings(
    config: Path | None,
    profiles: Path | None = None,
    model: Path | None = None,
    device: str | None = None,
) -> Config:
    read = load_config(config)
    audio = AudioConfig(device) if device else read.audio
    return replace(read, profiles=profiles or read.profiles, model=model or read.model, audio=audio)
