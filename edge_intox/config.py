"""Settings, from a YAML file or from none. docs/configuration.md lists them."""

import os
import re
import zlib
from pathlib import Path
from typing import Annotated, Literal

import msgspec
from msgspec import Meta
from msgspec.structs import replace

from edge_intox.errors import ConfigError

# An installed device's places. The others are the defaults of the first.
DEVICE_FILE = Path("/etc/edge-intox/config.yaml")
DEVICE_STATE_FOLDER = Path("/var/lib/edge-intox")
DEVICE_PROFILES = DEVICE_STATE_FOLDER / "profiles"
DEVICE_RUN_FOLDER = Path("/run/edge-intox")

Seconds = Annotated[float, Meta(ge=1, le=7 * 24 * 3600)]
Language = Literal["en", "de"]
Text = Annotated[str, Meta(pattern=r"^[^\x00]+$")]


class _Section(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    pass


class AudioConfig(_Section, frozen=True):
    device: Text | None = None
    channel: Annotated[int, Meta(ge=1)] | None = None


class AlarmConfig(_Section, frozen=True):
    hold_s: Seconds = 60.0
    stale_s: Seconds = 600.0
    # Of sober trips. By default, those that the model was calibrated for.
    referral_share: float | None = None
    alarm_share: float | None = None


class TripConfig(_Section, frozen=True):
    end_silence_s: Seconds = 3600.0
    long_stop_s: Seconds = 7200.0
    keep_on_disk: bool = False


class CheckConfig(_Section, frozen=True):
    """Of the spoken check and enrollment."""

    speaker: Text | None = None
    language: Language = "en"
    prompts: Path | None = None
    button: Text | None = None
    at_shift_start: bool = False


class PrivacyConfig(_Section, frozen=True):
    share_cues: bool = False
    pseudonym_key_file: Path | None = None


class DaemonConfig(_Section, frozen=True):
    run_folder: Path | None = None
    vehicle: Annotated[str, Meta(pattern=r"^[\w.-]{1,64}\Z")] | None = None
    state_folder: Path | None = None
    outbox: Annotated[str, Meta(pattern=r"^\w[\w.-]{0,63}\Z")] | None = None


class FleetConfig(_Section, frozen=True):
    """Of the office."""

    random_share: Annotated[float, Meta(ge=0, le=1)] = 0.02
    limit_permille: Annotated[float, Meta(ge=0, le=5)] = 0.5
    refer_for_s: Seconds = 43200.0
    keep_days: Annotated[int, Meta(ge=1, le=36500)] | None = None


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
    cert_file: Path | None = None
    key_file: Path | None = None
    alpn: Annotated[str, Meta(pattern=r"^[!-~]{1,255}\Z")] | None = None
    client_id: Annotated[str, Meta(pattern=r"^[!-~]{1,128}\Z")] | None = None
    keep_on_disk: bool = True

    def __post_init__(self) -> None:
        if not re.fullmatch(r"([\w-]{1,63}\.)*[\w-]{1,63}|[\da-f]*(:[\da-f]*){2,7}", self.host):
            raise ValueError("`host` must be a name or an address, with no scheme and no port")
        if self.password_file and not self.username:
            raise ValueError("`password_file` needs a `username`")
        if self.key_file and not self.cert_file:
            raise ValueError("`key_file` needs a `cert_file`")
        for key in ("ca_file", "cert_file", "alpn"):
            if getattr(self, key) and not self.tls:
                raise ValueError(f"`{key}` is given, but `tls` is off")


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
    check: CheckConfig = CheckConfig()
    privacy: PrivacyConfig = PrivacyConfig()
    daemon: DaemonConfig = DaemonConfig()
    outputs: OutputsConfig = OutputsConfig()
    fleet: FleetConfig = FleetConfig()

    def __post_init__(self) -> None:
        """A file's types are checked as it is read, but a program's are not."""
        for name, default in zip(self.__struct_fields__, self.__struct_defaults__, strict=True):
            if default is not None and not isinstance(getattr(self, name), kind := type(default)):
                raise ConfigError(f"`{name}` must be an edge_intox.config.{kind.__name__}.")
        for section in (self.alarm, self.trip):  # those that a Detector reads
            try:
                msgspec.convert(msgspec.to_builtins(section, enc_hook=float), type(section))
            except (TypeError, ValueError) as error:
                cause = f"{type(section).__name__}: {error}".replace("$.", "")
                raise ConfigError(f"{cause}. See docs/configuration.md.") from error


def in_language(config: Config, language: Language | None) -> Config:
    """A language that is asked for takes the place of a fleet's own prompts."""
    check = replace(config.check, language=language, prompts=None) if language else config.check
    return replace(config, check=check)


def config_version(config: Config) -> str:
    """The same for vans with the same settings, but for those under `daemon`."""
    settings = msgspec.to_builtins(replace(config, daemon=DaemonConfig()), enc_hook=str)
    return f"{zlib.crc32(ascii(settings).encode()):08x}"


def user_folder(variable: str, default: str) -> Path:
    """Our folder under one of the XDG base directories."""
    return Path(os.environ.get(variable) or Path.home() / default) / "edge-intox"


def state_folder(config: Config) -> Path:
    """For what the daemon keeps over a reboot."""
    return config.daemon.state_folder or user_folder("XDG_DATA_HOME", ".local/share")


def config_file(given: Path | None) -> Path | None:
    """By default the user's own file, else the device's, if there is one."""
    usual = [user_folder("XDG_CONFIG_HOME", ".config") / "config.yaml", DEVICE_FILE]
    return given or next(filter(os.path.exists, usual), None)


def state_name(file: Path | None) -> str:
    """What a daemon stores is named after its configuration's file, so that it follows an edit but
    never serves another file's broker. Links are not followed: each new version may move them."""
    if not file:
        return "default"
    return f"{zlib.crc32(os.fsencode(os.path.normpath(file.absolute()))):08x}"


def load_config(path: Path | None = None) -> Config:
    if not (path := config_file(path)):
        return Config()

    from edge_intox.files.settings import read_settings  # PyYAML adds a twentieth to a start

    config = read_settings(path, Config)
    if config.outputs.mqtt and not config.daemon.outbox:
        config = replace(config, daemon=replace(config.daemon, outbox=state_name(path)))
    if path.absolute() != DEVICE_FILE:
        return config
    daemon = replace(
        config.daemon,
        run_folder=config.daemon.run_folder or DEVICE_RUN_FOLDER,
        state_folder=config.daemon.state_folder or DEVICE_STATE_FOLDER,
    )
    return replace(config, profiles=config.profiles or DEVICE_PROFILES, daemon=daemon)
