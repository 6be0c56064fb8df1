"""Settings, from a YAML file or from none. docs/configuration.md lists them."""

import os
import re
from collections.abc import Hashable
from pathlib import Path
from typing import Annotated, Any

import msgspec
import yaml
from msgspec import Meta
from msgspec.structs import replace

from edge_intox.errors import ConfigError

# An installed device's places. The last two are the defaults of the first.
DEVICE_FILE = Path("/etc/edge-intox/config.yaml")
DEVICE_PROFILES = Path("/var/lib/edge-intox/profiles")
DEVICE_RUN_FOLDER = Path("/run/edge-intox")

MAX_BYTES = 16 * 1024

Seconds = Annotated[float, Meta(ge=1, le=7 * 24 * 3600)]
Text = Annotated[str, Meta(pattern=r"^[^\x00]+$")]


class _Section(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    pass


class AudioConfig(_Section, frozen=True):
    device: Text | None = None


class AlarmConfig(_Section, frozen=True):
    hold_s: Seconds = 60.0
    stale_s: Seconds = 600.0


class TripConfig(_Section, frozen=True):
    end_silence_s: Seconds = 3600.0


class DaemonConfig(_Section, frozen=True):
    run_folder: Path | None = None
    vehicle: Annotated[str, Meta(pattern=r"^[\w.-]{1,64}\Z")] | None = None


class ChimeConfig(_Section, frozen=True):
    device: Text = "default"


class CommandConfig(_Section, frozen=True):
    arguments: Annotated[tuple[Text, ...], Meta(min_length=1)]
    timeout_s: Seconds = 10.0
    heartbeat_s: Seconds = 60.0


class MqttConfig(_Section, frozen=True):
    host: Text
    port: Annotated[int, Meta(ge=1, le=65535)] | None = None
    tls: bool = True
    ca_file: Path | None = None
    username: Text | None = None
    password_file: Path | None = None
    topic: Annotated[str, Meta(pattern=r"^[\w.-]+(/[\w.-]+)*\Z")] = "edge-intox"

    def __post_init__(self) -> None:
        if not re.fullmatch(r"([\w-]{1,63}\.)*[\w-]{1,63}|[\da-f]*(:[\da-f]*){2,7}", self.host):
            raise ValueError("`host` must be a name or an address, with no scheme and no port")
        if self.password_file and not self.username:
            raise ValueError("`password_file` needs a `username`")
        if self.ca_file and not self.tls:
            raise ValueError("`ca_file` is given, but `tls` is off")


class GpioConfig(_Section, frozen=True):
    line: Text
    heartbeat_line: Text | None = None
    active_low: bool = False

    def __post_init__(self) -> None:
        if self.line == self.heartbeat_line:
            raise ValueError("`heartbeat_line` must be another line than `line`")


class OutputsConfig(_Section, frozen=True):
    chime: ChimeConfig | None = None
    command: CommandConfig | None = None
    mqtt: MqttConfig | None = None
    gpio: GpioConfig | None = None


class Config(_Section, frozen=True):
    profiles: Path | None = None
    model: Path | None = None
    audio: AudioConfig = AudioConfig()
    alarm: AlarmConfig = AlarmConfig()
    trip: TripConfig = TripConfig()
    daemon: DaemonConfig = DaemonConfig()
    outputs: OutputsConfig = OutputsConfig()


def user_folder(variable: str, default: str) -> Path:
    """Our folder under one of the XDG base directories."""
    return Path(os.environ.get(variable) or Path.home() / default) / "edge-intox"


def load_config(path: Path | None = None) -> Config:
    """Read `path`; by default the user's own file, else the device's, if there is one."""
    usual = [user_folder("XDG_CONFIG_HOME", ".config") / "config.yaml", DEVICE_FILE]
    if not (path := path or next(filter(os.path.exists, usual), None)):
        return Config()

    def beside(_: type, value: object, folder: Path = path.parent) -> Path:
        if not (isinstance(value, str) and value and "\0" not in value):
            raise ValueError("Expected a path")
        return (folder / os.path.expanduser(value)).absolute()  # noqa: PTH111 (never raises)

    try:
        with path.open("rb") as file:
            text = file.read(MAX_BYTES + 1)
        if len(text) > MAX_BYTES:
            raise ConfigError(f'configuration "{path}" is over {MAX_BYTES} bytes. Is it the one?')
        settings = yaml.load(text, _Loader)
        settings = {} if settings is None else settings
        config = msgspec.convert(settings, Config, strict=False, dec_hook=beside)
    except OSError as error:
        raise ConfigError(
            f'cannot read configuration "{path}": {error.strerror}. Check the path.'
        ) from error
    except RecursionError as error:
        raise ConfigError(f'configuration "{path}" is nested too deeply. Is it the one?') from error
    except (yaml.YAMLError, ValueError) as error:
        cause = " ".join(
            str(error).replace('in "<byte string>", ', "at ").replace("$.", "").split()
        )
        raise ConfigError(f'configuration "{path}": {cause}. See docs/configuration.md.') from error
    if path.absolute() != DEVICE_FILE:
        return config
    daemon = replace(config.daemon, run_folder=config.daemon.run_folder or DEVICE_RUN_FOLDER)
    return replace(config, profiles=config.profiles or DEVICE_PROFILES, daemon=daemon)


class _Loader(yaml.SafeLoader):
    def fetch_alias(self) -> None:
        """A few lines of aliases can stand for gigabytes, and no setting needs one."""
        raise ValueError(f"line {self.line + 1} has an alias. Write the value out")

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        """Refuse a repeated key, which YAML would let win silently. Allow empty sections."""
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise ValueError(
                        f"`{key.value}` is given again on line {key.start_mark.line + 1}"
                    )
                seen.add(key.value)
        mapping = super().construct_mapping(node, deep)
        sections = {"audio", "alarm", "trip", "daemon", "outputs"}
        return {k: {} if v is None and k in sections else v for k, v in mapping.items()}
