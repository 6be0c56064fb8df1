"""The control socket's protocol: a request is one line of JSON, and so is each reply."""

from pathlib import Path

import msgspec

from edge_intox.config import Config, Language, user_folder
from edge_intox.events import Basis, Event, Progress, Reason, State
from edge_intox.profile import ConsentMethod, Mode, Synced
from edge_intox.profile.history import PastTrip

MAX_REQUEST_BYTES = 4096


def run_folder(config: Config) -> Path:
    """Holds the socket, and the present trip or a link to it."""
    return config.daemon.run_folder or user_folder("XDG_RUNTIME_DIR", ".local/state")


def socket_path(config: Config) -> Path:
    return run_folder(config) / "control.sock"


class _Request(msgspec.Struct, frozen=True, forbid_unknown_fields=True, tag_field="request"):
    pass


class GetStatus(_Request, frozen=True, tag="status"):
    pass


class Follow(_Request, frozen=True, tag="follow"):
    pass


class Diagnose(_Request, frozen=True, tag="doctor"):
    pass


class Reload(_Request, frozen=True, tag="reload"):
    pass


class ResetTrip(_Request, frozen=True, tag="reset"):
    pass


class NameDriver(_Request, frozen=True, tag="driver"):
    name: str


class Pause(_Request, frozen=True, tag="pause"):
    pass


class Resume(_Request, frozen=True, tag="resume"):
    pass


class StopTrip(_Request, frozen=True, tag="stop"):
    pass


class StartTrip(_Request, frozen=True, tag="start"):
    pass


class Enroll(_Request, frozen=True, tag="enroll"):
    """From the daemon's microphone. Hanging up before the last reply cancels it."""

    name: str
    mode: Mode = "new"
    speak: bool = False
    language: Language | None = None
    learn: bool = False
    # Unless the daemon speaks: how the client got consent, and whether it asks for the task.
    consent: ConsentMethod = "declared"
    task: bool = False


class CheckDriver(_Request, frozen=True, tag="check"):
    """With the daemon's microphone. Without a name it is the trip's driver, or else by voice."""

    name: str | None = None
    speak: bool = False
    language: Language | None = None


class Import(_Request, frozen=True, tag="import"):
    """`size` bytes of a profile follow."""

    name: str
    size: int
    mode: Mode = "new"


class Sync(_Request, frozen=True, tag="sync"):
    """`size` bytes of a profile follow."""

    name: str
    size: int


class ExcludeTrips(_Request, frozen=True, tag="exclude_trips"):
    """`size` bytes of a list follow."""

    size: int


class Export(_Request, frozen=True, tag="export"):
    name: str


class Delete(_Request, frozen=True, tag="delete"):
    """The driver, or only one of their sessions, counted from 1."""

    name: str
    session: int | None = None


class GetHistory(_Request, frozen=True, tag="history"):
    name: str


class SetLearning(_Request, frozen=True, tag="learning"):
    name: str
    agreed: bool


class Learn(_Request, frozen=True, tag="learn"):
    name: str
    trip_id: str
    trip: PastTrip | None
    is_check: bool = False


class EraseHistory(_Request, frozen=True, tag="erase_history"):
    name: str


Request = (
    GetStatus
    | Follow
    | Diagnose
    | Reload
    | ResetTrip
    | NameDriver
    | Pause
    | Resume
    | StopTrip
    | StartTrip
    | Enroll
    | CheckDriver
    | Import
    | Sync
    | ExcludeTrips
    | Export
    | Delete
    | GetHistory
    | SetLearning
    | Learn
    | EraseHistory
)


class _Reply(msgspec.Struct, frozen=True, tag_field="event"):
    pass


class Failure(_Reply, frozen=True, tag="error", omit_defaults=True):
    message: str
    is_about_a_profile: bool = False


class Status(_Reply, frozen=True, tag="status"):
    """The answer to `status`, and to every request that changes something."""

    state: State
    driver: str | None
    reasons: tuple[str, ...]
    basis: Basis
    health: str
    detail: str
    paused: bool
    t: float
    windows: int
    vehicle: str
    trip: str
    microphone: str | None
    profiles: str
    drivers: list[str]
    outputs: dict[str, str]  # "ok", or the fault
    problems: list[str]
    reason_codes: tuple[Reason, ...] = ()
    config: str | None = None  # the file that a reload would read
    stopped: bool = False
    version: str = ""
    model: str = ""
    config_version: str = ""
    loading: int = 0  # profiles that have yet to be checked, or rebuilt for a new model


class SyncResult(_Reply, frozen=True, tag="synced"):
    result: Synced


class Download(_Reply, frozen=True, tag="profile"):
    """`size` bytes follow, of a profile or of a history."""

    size: int


class Finding(_Reply, frozen=True, tag="finding"):
    check: str
    ok: bool
    detail: str  # for a fault, with its cure


Reply = Failure | Status | SyncResult | Progress | Download | Finding | Event
