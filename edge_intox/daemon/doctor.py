"""`edge-intox doctor`: checks a set-up, and gives the cure for each fault."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np

from edge_intox.audio import Samples, main_samples
from edge_intox.audio.level import clips, level_dbfs
from edge_intox.audio.microphone import capture, configured_microphone
from edge_intox.config import CheckConfig, Config, state_folder
from edge_intox.daemon import trip_on_disk
from edge_intox.daemon.protocol import Finding
from edge_intox.errors import ConfigError, EdgeIntoxError, MicrophoneError, ProfileError
from edge_intox.files.writable import nearest_existing, why_unwritable
from edge_intox.frontend.vad import DEAD_POWER
from edge_intox.model.folder import Model
from edge_intox.outputs.board import vehicle_name
from edge_intox.outputs.outbox import outbox_folder
from edge_intox.outputs.publisher import configured_outputs
from edge_intox.profile.names import in_brief
from edge_intox.profile.store import ProfileStore
from edge_intox.spoken.dialogue import Dialogue

# Returns the microphone's name, and a few seconds of it.
Listen = Callable[[Config], tuple[str, Samples]]

LISTEN_S = 2.0
# Below this, even a parked car is lost in the converter's own noise.
QUIET_DBFS = -85
MIN_FREE_BYTES = 20_000_000


def diagnose(
    read_config: Callable[[], Config], listen: Listen, *, beside_a_daemon: bool = False
) -> Iterator[Finding]:
    try:
        config = read_config()
        outputs = configured_outputs(config, vehicle_name(config))
    except EdgeIntoxError as error:
        yield Finding("configuration", False, str(error))
        return
    store = ProfileStore(config.profiles)
    yield Finding("configuration", True, f"outputs: {', '.join(outputs) or 'none'}")
    yield _finding("microphone", lambda: _level(*listen(config)))
    yield (model := _finding("model", lambda: _known_answer(config)))
    if model.ok:
        yield _finding("profiles", lambda: _profiles(store, Model.load(config.model)))
    yield _finding("permissions", lambda: _permissions(config, store))
    if trip_on_disk.is_wanted(config):
        yield _finding("state folder", lambda: _state_folder(config))
    if beside_a_daemon and config.outputs.mqtt and config.outputs.mqtt.client_id:
        del outputs["mqtt"]
        yield Finding("mqtt", True, "not tried: the same client_id would push the daemon off")
    for name, output in outputs.items():
        yield _finding(name, output.probe)
    if config.check != CheckConfig():
        yield _finding("spoken check", lambda: Dialogue.configured(config).speaker.probe())


def listen_briefly(config: Config) -> tuple[str, Samples]:
    device = configured_microphone(config.audio)
    with closing(capture(device, LISTEN_S)) as source:
        return device.name, np.concatenate(list(map(main_samples, source)))


def _finding(name: str, check: Callable[[], str]) -> Finding:
    try:
        return Finding(name, True, check())
    except (EdgeIntoxError, OSError) as error:
        return Finding(name, False, str(error))


def _level(name: str, samples: Samples) -> str:
    if not len(samples) or samples.var() < DEAD_POWER:
        raise MicrophoneError(f'"{name}" is silent. Unmute it in alsamixer (F4), or replace it.')
    found = f'"{name}" is at {(level := level_dbfs(samples)):.0f} dBFS'
    if level < QUIET_DBFS:
        raise MicrophoneError(f"{found}, which is too quiet. Raise its gain in alsamixer (F4).")
    if clips(samples):
        raise MicrophoneError(f"{found}, and clips. Lower its gain in alsamixer (F4).")
    return found


def _known_answer(config: Config) -> str:
    return f"gives its known answer; its basis is {Model.load(config.model).basis}"


def _profiles(store: ProfileStore, model: Model) -> str:
    if not (names := store.names()):
        raise ProfileError(f'nobody is enrolled in "{store.folder}". Run: edge-intox enroll NAME')
    findings = [_finding(name, partial(_loaded, store, name, model)) for name in names]
    if faults := [finding.detail for finding in findings if not finding.ok]:
        raise ProfileError(" ".join(faults))
    return in_brief(names)


def _loaded(store: ProfileStore, name: str, model: Model) -> str:
    return store.load(name, model).name


def _permissions(config: Config, store: ProfileStore) -> str:
    folder = nearest_existing(store.folder)
    if why := why_unwritable(folder):
        raise ProfileError(
            f'cannot write to "{folder}": {why}. Give it to the user who runs the daemon.'
        )
    if shutil.disk_usage(folder).free < MIN_FREE_BYTES:
        raise ProfileError(f'the disk of "{folder}" is too full to enroll anybody. Free 20 MB.')
    for path in map(store.path, store.names()):
        if path.is_file() and _mode(path) & 0o077:
            raise ProfileError(f'others can read a voice. Run: chmod 600 "{path}"')
    secrets = {"the key to the pseudonyms": config.privacy.pseudonym_key_file}
    if mqtt := config.outputs.mqtt:
        secrets["the password"] = mqtt.password_file
        secrets["the private key"] = mqtt.key_file or mqtt.cert_file
    for secret, file in secrets.items():
        if file and _mode(file) & 0o007:
            raise ConfigError(f'anybody can read {secret}. Run: chmod o= "{file}"')
    return f'"{store.folder}" is writable, and its profiles are private'


def _state_folder(config: Config) -> str:
    mqtt, folders = config.outputs.mqtt, [trip_on_disk.trips_folder(config)]
    folders += [outbox_folder(config)] if mqtt and mqtt.keep_on_disk else []
    for folder in map(nearest_existing, folders):
        if why := why_unwritable(folder):
            raise ConfigError(
                f'cannot write to "{folder}": {why}. A power cut would lose messages. Make it a '
                "folder of the user who runs the daemon, or set daemon.state_folder."
            )
    return f'"{state_folder(config)}" is writable'


def _mode(path: Path) -> int:
    return path.stat().st_mode if path.exists() else 0
