"""What the detector reports. `t` is seconds into the stream."""

from enum import StrEnum
from typing import Literal, Self

import msgspec

# What the model learned intoxication from.
Basis = Literal["simulated", "recorded"]
# Why nothing is being heard.
Outage = Literal["no_audio", "starting", "paused", "stopped"]


class State(StrEnum):
    UNKNOWN = "unknown"
    BASELINE = "baseline"
    SUSPECT = "suspect"
    ALARM = "alarm"


class Skip(StrEnum):
    """Why a window was not scored."""

    NOT_SPEECH = "not speech"
    CLIPPED = "clipped"
    TOO_NOISY = "too noisy"
    NO_PITCH = "no clear pitch"
    ANOTHER_SPEAKER = "another speaker"
    ANOTHER_BANDWIDTH = "another bandwidth"
    NO_PROFILE = "no profile"


class _Event(msgspec.Struct, frozen=True, tag_field="event"):
    pass


class Scored(_Event, frozen=True, tag="window"):
    """A window of a driver's speech. Higher figures mean more like intoxicated speech."""

    t: float
    driver: str
    score: float
    evidence: float
    snr_db: float


class Skipped(_Event, frozen=True, tag="skipped"):
    t: float
    reason: Skip


class StateChanged(_Event, frozen=True, tag="state"):
    """Also the first event of a stream, with no `previous`, and when `unknown` has a new cause."""

    t: float
    driver: str | None
    state: State
    previous: State | None
    reasons: tuple[str, ...]
    basis: Basis


class Health(_Event, frozen=True, tag="health"):
    t: float
    status: Literal["ok", "audio_lost"] | Outage
    detail: str

    @classmethod
    def lost(cls, t: float, seconds: float) -> Self:
        return cls(t, "audio_lost", f"{seconds:.1f} s went missing")


class Summary(_Event, frozen=True, tag="summary"):
    """How a stream ended. `evidence` is None if nothing was scored."""

    file: str | None
    driver: str | None
    state: State
    alarms: int
    evidence: float | None
    windows: int
    seconds: float
    basis: Basis
    reasons: tuple[str, ...]
    skipped: dict[Skip, int]


Event = Scored | Skipped | StateChanged | Health | Summary


class Trouble(StrEnum):
    QUIET = "too quiet"
    CLIPPED = "clipped"
    NOISY = "too noisy"
    ANOTHER_VOICE = "another voice"


class Progress(_Event, frozen=True, tag="progress"):
    """Of an enrollment or a check. It is no part of a trip."""

    speech_s: float  # that is usable
    level_dbfs: float
    trouble: Trouble | None


def to_json(event: Event) -> str:
    return msgspec.json.encode(event).decode()
