"""Reads what the office needs of a message, from any release, and trusts none of it."""

from datetime import datetime
from enum import StrEnum, auto
from typing import Annotated, Literal, NamedTuple

import msgspec
from msgspec import Meta

from edge_intox.events import SCHEMA_VERSION, State
from edge_intox.trip_ids import recording_id

MAX_BYTES, MAX_NAME_LENGTH = 64 << 10, 128
EVENTS = ("state", "health", "summary")
ERASED = "(erased)"  # in place of a name, in a reason's words
LAST_TIME = 2**33  # in the year 2242

# PostgreSQL stores no NUL, and indexes no long text.
Name = Annotated[str, Meta(pattern=r"^[^\x00]+\Z", max_length=MAX_NAME_LENGTH)]
Text = Annotated[str, Meta(pattern=r"^[^\x00]*\Z")]
Time = Annotated[datetime, Meta(tz=True)]

# Release 0.2.0 gives its reasons only in words.
_SEVERAL = " talk, and nobody has said who drives"
_CAUSES = {
    "no driver is enrolled": "no_profile",
    "too little of the driver's speech": "too_little_speech",
    "no recent speech from the driver": "no_recent_speech",
    "the audio is clipped": "clipped",
    "it is too noisy": "too noisy",
    "the speech has no clear pitch": "no clear pitch",
    "another voice talks": "another speaker",
    "either the audio or the enrollment is narrowband (8 kHz)": "another bandwidth",
}


class Rejection(StrEnum):
    MALFORMED = auto()
    OVERSIZED = auto()
    OTHER_VEHICLE = auto()
    NEWER_SCHEMA = auto()
    FORGOTTEN = auto()


class RejectedError(Exception):
    def __init__(self, cause: Rejection, detail: object) -> None:
        super().__init__(detail)
        self.cause = cause


class Coded(msgspec.Struct, frozen=True):
    """A reason or a problem, with any code."""

    code: Name
    cause: Name | None = None
    driver: Text | None = None
    drivers: tuple[Name, ...] = ()


class _Statistics(msgspec.Struct, frozen=True):
    features: Name


class _Header(msgspec.Struct, frozen=True):
    event: str
    schema: int = 1


class Message(msgspec.Struct, frozen=True):
    event: str
    vehicle: Name | None = None
    trip: Name | None = None
    sequence: Annotated[int, Meta(ge=0, le=2**62)] | None = None
    utc: Time | None = None
    model: Name | None = None
    version: Name | None = None
    config_version: Name | None = None
    driver: Name | None = None
    state: State | None = None
    reasons: tuple[str, ...] = ()
    reason_codes: tuple[Coded, ...] | None = None
    status: Name | None = None
    problems: tuple[Coded, ...] = ()
    kind: Literal["trip", "check"] = "trip"
    file: Text | None = None
    began_utc: Time | None = None
    ended_utc: Time | None = None
    alarms: int = 0
    alarmed_drivers: tuple[Name, ...] = ()
    statistics: _Statistics | None = None
    simulated: bool = False

    def __post_init__(self) -> None:
        if not (self.status if self.event == "health" else self.state):
            raise ValueError("it has no state or status")
        if not all(0 <= each < LAST_TIME for each in self.times()):
            raise ValueError("its time is out of range")

    def span(self) -> list[float]:
        """Of what it tells about, as far as that is known. A summary may be made much later."""
        times = (self.began_utc, self.ended_utc) if self.event == "summary" else (self.utc,)
        return [each.timestamp() for each in times if each]

    def times(self) -> list[float]:
        return [each.timestamp() for each in (self.utc, self.began_utc, self.ended_utc) if each]

    def codes(self) -> tuple[Coded, ...]:
        if self.reason_codes is not None:
            return self.reason_codes
        return tuple(map(_from_words, self.reasons if self.state is State.UNKNOWN else ()))

    def others(self) -> set[str]:
        """Whom it names, beside its own driver."""
        coded = (*self.codes(), *self.problems)
        names = {name for each in coded for name in (each.driver, *each.drivers) if name}
        return {*names, *self.alarmed_drivers} - {self.driver or "", ERASED}


class Key(NamedTuple):
    trip: str
    vehicle: str  # empty for a recording
    sequence: int


class Received(NamedTuple):
    key: Key
    message: Message
    body: str


class Availability(NamedTuple):
    vehicle: str
    is_online: bool


decode = msgspec.json.Decoder(Message).decode
_decode_header = msgspec.json.Decoder(_Header).decode


def from_broker(topic: str, payload: bytes) -> Received | Availability | None:
    """None is for what is no concern of the office's, such as the empty message of `doctor`."""
    *_, vehicle, leaf = topic.split("/")
    if not payload or leaf not in (*EVENTS, "availability"):
        return None
    if not 0 < len(vehicle) <= MAX_NAME_LENGTH:
        raise RejectedError(Rejection.MALFORMED, "its topic names no vehicle")
    if leaf == "availability" and payload in (b"online", b"offline"):
        return Availability(vehicle, payload == b"online")
    message, body = _parsed(payload)
    if not message or message.event != leaf:
        raise RejectedError(Rejection.MALFORMED, "it is on another event's topic")
    if not (message.vehicle and message.trip) or message.sequence is None:
        raise RejectedError(Rejection.MALFORMED, "it lacks a vehicle, trip or sequence")
    if message.vehicle != vehicle:
        raise RejectedError(Rejection.OTHER_VEHICLE, "it is on another vehicle's topic")
    return Received(Key(message.trip, vehicle, message.sequence), message, body)


def from_line(line: bytes) -> Received | None:
    """A van's message, or a recording's summary. A replay's other events add nothing to that."""
    message, body = _parsed(line)
    if not message or (message.sequence is None and message.event != "summary"):
        return None
    began = message.began_utc.isoformat() if message.began_utc else None
    trip = message.trip or recording_id(message.file if began else body, message.driver, began)
    sequence = int(message.kind == "check") if message.sequence is None else message.sequence
    return Received(Key(trip, message.vehicle or "", sequence), message, body)


def _parsed(payload: bytes) -> tuple[Message | None, str]:
    if len(payload) > MAX_BYTES:
        raise RejectedError(Rejection.OVERSIZED, f"it is over {MAX_BYTES >> 10} KiB")
    try:
        body = payload.decode("utf-8-sig").strip()
        if "\0" in body:
            raise ValueError("it holds a NUL")
        if (header := _decode_header(body)).schema > SCHEMA_VERSION:
            raise RejectedError(Rejection.NEWER_SCHEMA, "it is from a newer release")
        return decode(body) if header.event in EVENTS else None, body
    except (ValueError, RecursionError) as error:
        raise RejectedError(Rejection.MALFORMED, error) from None


def _from_words(phrase: str) -> Coded:
    if phrase.endswith(_SEVERAL):
        return Coded("several_drivers", drivers=tuple(phrase.removesuffix(_SEVERAL).split(" and ")))
    return Coded(_CAUSES.get(phrase, "not_listening"))
