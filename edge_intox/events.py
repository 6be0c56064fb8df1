"""Every message that the product prints or sends. `t` is seconds into the stream.

docs/messages.schema.json is generated from these types. This module needs no numpy.
"""

from datetime import datetime, timedelta
from enum import StrEnum
from typing import Literal, Self

import msgspec
from msgspec import UNSET, UnsetType
from msgspec.structs import replace

from edge_intox import clock
from edge_intox.errors import EdgeIntoxError, require_type

# Rises when a field goes or changes its meaning. New fields and new codes leave it as it is, so
# readers must pass over those that they do not know. A message without it has version 1.
SCHEMA_VERSION = 1

# What the model learned intoxication from.
Basis = Literal["simulated", "recorded"]
# Why nothing is being heard.
Outage = Literal["no_audio", "starting", "paused", "stopped"]


class State(StrEnum):
    """What is known of the driver. No state is clearance to drive."""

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
    TWO_VOICES = "two voices"
    ANOTHER_BANDWIDTH = "another bandwidth"
    NO_PROFILE = "no profile"


class Trouble(StrEnum):
    """What somebody who is talking into the microphone should mend."""

    QUIET = "too quiet"
    CLIPPED = "clipped"
    NOISY = "too noisy"
    ANOTHER_VOICE = "another voice"


class _Reason(msgspec.Struct, frozen=True, tag_field="code"):
    pass


class LikeBaseline(_Reason, frozen=True, tag="like_baseline"):
    """The speech is like this driver's baseline."""


class CueMoved(_Reason, frozen=True, tag="cue_moved"):
    """A cue has moved as alcohol moves it. `size` is null unless the phrase gives it too."""

    cue: str
    direction: Literal["up", "down"]
    size: float | None
    unit: str


class NoProfile(_Reason, frozen=True, tag="no_profile"):
    """Nobody is enrolled; or with a `driver`, their profile has gone or cannot be read."""

    driver: str | None = None


class DriverChanged(_Reason, frozen=True, tag="driver_changed"):
    """The trip has ended, since somebody else has taken over."""


class CuesTogether(_Reason, frozen=True, tag="cues_together"):
    """No single cue has moved as alcohol moves it, but their pattern is like alcohol's."""


class TooLittleSpeech(_Reason, frozen=True, tag="too_little_speech"):
    """Too few of the driver's windows have been scored."""


class NoRecentSpeech(_Reason, frozen=True, tag="no_recent_speech"):
    """The driver was scored, but not lately."""


class WindowsSkipped(_Reason, frozen=True, tag="windows_skipped"):
    """What has kept most windows from being scored since the last that was."""

    cause: Skip


class VoiceMismatch(_Reason, frozen=True, tag="voice_mismatch"):
    """Somebody talks, but never in the named driver's voice. That may be the worst case."""

    driver: str


class SeveralDrivers(_Reason, frozen=True, tag="several_drivers"):
    """These enrolled people all talk, and none was named as the driver."""

    drivers: tuple[str, ...]


class NotListening(_Reason, frozen=True, tag="not_listening"):
    """No audio is being heard."""

    status: Outage


class NotAsked(_Reason, frozen=True, tag="not_asked"):
    """A spoken check could not be played."""


class Phrase(_Reason, frozen=True, tag="phrase"):
    """From a trip that release 0.2.0 saved, which kept only the words of a reason."""

    text: str


Reason = (
    LikeBaseline
    | CueMoved
    | CuesTogether
    | DriverChanged
    | NoProfile
    | TooLittleSpeech
    | NoRecentSpeech
    | WindowsSkipped
    | VoiceMismatch
    | SeveralDrivers
    | NotListening
    | NotAsked
    | Phrase
)


class Problem(msgspec.Struct, frozen=True):
    """What somebody at the office should mend. `detail` names nobody."""

    code: Literal[
        "configuration_refused",
        "profile_unreadable",
        "unknown_driver",
        "check_failed",
        "button_failed",
    ]
    detail: str
    driver: str | None = None


class Part(msgspec.Struct, frozen=True):
    """A stretch of a trip's windows: how their means differ from the enrollment's."""

    windows: int
    cues: list[float]
    weights: list[float]
    noise_db: float
    masking: float


class Statistics(msgspec.Struct, frozen=True):
    """What it takes to score a trip again. Lists are over the model's cues, in its order."""

    features: str  # the same for models that differ only in their calibration
    enrolled_windows: int
    enrolled_days: float
    enrolled_weights: list[float]
    enrolled_scatter: list[float]
    parts: list[Part]


class _Message(
    msgspec.Struct, frozen=True, kw_only=True, repr_omit_defaults=True, tag_field="event"
):
    schema: int = SCHEMA_VERSION


class _Stampable(_Message, frozen=True, kw_only=True):
    """These fields, and `basis`, are set on the way to an output."""

    vehicle: str | UnsetType = UNSET
    trip: str | UnsetType = UNSET
    sequence: int | UnsetType = UNSET
    utc: str | UnsetType | None = UNSET  # ISO 8601; null until the clock is set
    version: str | UnsetType = UNSET  # of the software
    model: str | UnsetType = UNSET
    config_version: str | UnsetType = UNSET


class Scored(_Message, frozen=True, tag="window"):
    """A window of a driver's speech. `score` is its own LLR, and `evidence` the trip's so far."""

    t: float
    driver: str
    score: float
    evidence: float
    snr_db: float


class Skipped(_Message, frozen=True, tag="skipped"):
    """A window that was not scored."""

    t: float
    reason: Skip


class StateChanged(_Stampable, frozen=True, tag="state"):
    """Also the first event of a stream, with no `previous`, and when `unknown` has a new cause."""

    t: float
    driver: str | None
    state: State
    previous: State | None
    reasons: tuple[str, ...]
    basis: Basis
    reason_codes: tuple[Reason, ...] = ()
    begins_trip: bool = False


class Health(_Stampable, frozen=True, tag="health"):
    """Whether audio arrives. The daemon adds its other problems."""

    t: float
    status: Literal["ok", "audio_lost", Outage]
    detail: str
    basis: Basis | UnsetType = UNSET
    problems: tuple[Problem, ...] | UnsetType = UNSET

    @classmethod
    def lost(cls, t: float, seconds: float) -> Self:
        amount = f"{seconds:.1f} s" if seconds else "some audio"
        return cls(t, "audio_lost", f"{amount} went missing")


class Summary(_Stampable, frozen=True, tag="summary"):
    """How a trip, a check or a recording ended. `evidence` is null if nothing was scored."""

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
    reason_codes: tuple[Reason, ...] = ()
    alarmed_drivers: tuple[str, ...] = ()  # whose the `alarms` were
    cues: dict[str, float] | UnsetType = UNSET  # mean changes from the baseline, in true units
    kind: Literal["trip", "check"] = "trip"
    began_utc: str | None = None
    ended_utc: str | None = None
    identified: Literal["named", "voice"] | None = None
    speech_s: float = 0.0  # of the driver's, that was scored
    statistics: Statistics | UnsetType = UNSET  # for `fleet adapt`
    simulated: bool | UnsetType = UNSET  # its recording says so

    def from_time(self, began: datetime | None) -> Self:
        ended = began and began + timedelta(seconds=self.seconds)
        return replace(self, began_utc=clock.as_text(began), ended_utc=clock.as_text(ended))

    def ending_now(self) -> Self:
        return self.from_time(clock.utc_at(clock.uptime_s() - self.seconds))


class Heartbeat(_Stampable, frozen=True, tag="heartbeat"):
    """Tells the command output that the daemon lives."""

    basis: Basis | UnsetType = UNSET


class Progress(_Message, frozen=True, tag="progress"):
    """Of an enrollment or a check. It is no part of a trip."""

    speech_s: float  # that is usable
    level_dbfs: float
    trouble: Trouble | None


# What a `Detector` reports.
Event = Scored | Skipped | StateChanged | Health | Summary
Message = Event | Heartbeat | Progress


def to_json(message: Message) -> str:
    require_type(message, Message, EdgeIntoxError, "event", "one that a Detector returned")
    return msgspec.json.encode(message).decode()
