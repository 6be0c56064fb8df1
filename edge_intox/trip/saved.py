"""A trip as plain data, which `Detector.save` writes. It holds no audio and no voiceprint."""

from collections.abc import Iterable
from datetime import datetime
from typing import Annotated, Any

import msgspec
from msgspec import Meta
from msgspec.structs import replace

from edge_intox import reasons
from edge_intox.errors import SavedTripError
from edge_intox.events import (
    Event,
    Reason,
    Scored,
    SeveralDrivers,
    Skip,
    Skipped,
    State,
    StateChanged,
)
from edge_intox.model.migration import FORMAT_1_CUES
from edge_intox.scoring.evidence import SavedMean
from edge_intox.speaker.presence import Run


class Alarm(msgspec.Struct, frozen=True):
    since_t: float
    reasons: tuple[Reason, ...]


class CarriedAlarm(msgspec.Struct, frozen=True):
    """Of a trip that another driver's badge ended. The badge may have been a mistake."""

    alarm: Alarm
    evidence: dict[str, SavedMean]
    until_t: float


class Verdict(msgspec.Struct, frozen=True):
    state: State
    reasons: tuple[Reason, ...]


class Tally(msgspec.Struct):
    windows: int = 0  # that were scored
    alarmed: list[str] = []  # the driver of each alarm
    skipped: dict[Skip, int] = {}

    def count(self, events: Iterable[Event]) -> None:
        """The events that one window caused."""
        for event in events:
            match event:
                case Scored():
                    self.windows += 1
                case Skipped(reason=reason):
                    self.skipped[reason] = self.skipped.get(reason, 0) + 1
                case StateChanged(state=State.ALARM, driver=str(driver)):
                    self.alarmed.append(driver)

    def without(self, name: str) -> Tally:
        return replace(self, alarmed=[each for each in self.alarmed if each != name])


class TripState(msgspec.Struct):
    named: str | None = None  # who was said to drive
    driver: str | None = None  # whom the state is about
    state: State = State.UNKNOWN
    reasons: tuple[Reason, ...] = ()
    since_t: float = 0.0  # when the state began
    scored_t: float = 0.0  # when the driver was last heard
    silent_s: float = 0.0  # of live audio without speech
    # Alarms of people whom the state is no longer about. Each returns when its driver does.
    held_alarms: dict[str, Alarm] = {}
    runs: dict[str, Run] = {}
    has_alarmed: bool = False
    mismatches: int = 0  # windows in another voice, since the driver was named or stopped
    began_t: float = 0.0
    tally: Tally = msgspec.field(default_factory=Tally)
    verdict: Verdict | None = None  # the driver's last `baseline` or `suspect`
    is_sparse: bool = False  # long silences are usual in it
    after_stop: bool = False  # and the driver has not been scored since
    carried_alarms: dict[str, CarriedAlarm] = {}  # by driver, from earlier trips
    # Each driver's last verdict before the state left them. It is not published again, but is
    # their summary's.
    held_verdicts: dict[str, Verdict] = {}
    # Each speaker's consent to learning, if any, as it stood at their first window. The trip is
    # learned only under that one.
    agreed_at: dict[str, datetime] = {}

    def alarm_of(self, name: str, t: float) -> Verdict | None:
        """Theirs, whether the state is about them or it waits for their return."""
        if self.state is State.ALARM and self.driver == name:
            return Verdict(self.state, self.reasons)
        carried = self.carried_alarms.get(name)
        alarm = self.held_alarms.get(
            name, carried.alarm if carried and t < carried.until_t else None
        )
        return Verdict(State.ALARM, alarm.reasons) if alarm else None

    def ends_with(self, name: str) -> bool:
        """Erasing its driver ends a trip, unless it holds somebody else's alarm."""
        return self.driver == name and not {*self.held_alarms, *self.tally.alarmed} - {name}

    def without(self, name: str) -> TripState:
        """If the state is about them, it is left to the caller to find another."""
        return replace(
            self,
            named=None if self.named == name else self.named,
            held_alarms=_without(self.held_alarms, name),
            carried_alarms=_without(self.carried_alarms, name),
            held_verdicts=_without(self.held_verdicts, name),
            agreed_at=_without(self.agreed_at, name),
            runs=_without(self.runs, name),
            tally=self.tally.without(name),
        )


class SavedTrip(msgspec.Struct, frozen=True):
    t: Annotated[float, Meta(ge=0, lt=1e12)]
    trip: TripState
    evidence: dict[str, SavedMean]

    def without(self, name: str) -> SavedTrip:
        """Equal to itself if it holds nothing of them."""
        trip = self.trip.without(name)
        if self.trip.ends_with(name):
            fresh = TripState(began_t=self.t, carried_alarms=trip.carried_alarms)
            return SavedTrip(self.t, fresh, {})
        if trip.driver == name:
            trip = replace(trip, driver=None, state=State.UNKNOWN, reasons=(), verdict=None)
        if any(isinstance(why, SeveralDrivers) and name in why.drivers for why in trip.reasons):
            trip = replace(trip, reasons=())
        return SavedTrip(self.t, trip, _without(self.evidence, name))

    def left_out_of_learning(self, name: str) -> SavedTrip:
        trip = replace(self.trip, agreed_at=_without(self.trip.agreed_at, name))
        return replace(self, trip=trip)


def _without(by_name: dict[str, Any], name: str) -> dict[str, Any]:
    return {key: value for key, value in by_name.items() if key != name}


def read_saved(data: bytes) -> SavedTrip:
    try:
        stored = msgspec.json.decode(data)
        saved = msgspec.convert(
            _from_020(*stored) if isinstance(stored, list) else stored, SavedTrip
        )
        carried = (each.alarm for each in saved.trip.carried_alarms.values())
        alarms = [*saved.trip.held_alarms.values(), *carried]
        held = [why for alarm in alarms for why in alarm.reasons]
        held += [why for verdict in saved.trip.held_verdicts.values() for why in verdict.reasons]
        held += saved.trip.verdict.reasons if saved.trip.verdict else ()
        reasons.phrases([*saved.trip.reasons, *held])  # fails for a cue that we do not know
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError) as error:
        raise SavedTripError(
            f"this is not a saved trip: {error}. Give the bytes that Detector.save() returned."
        ) from error
    return saved


def _from_020(t: float, trip: dict[str, Any]) -> dict[str, Any]:
    """Release 0.2.0 wrote a pair, with reasons as phrases and the noise after the cues."""
    evidence = {
        name: {
            "windows": mean["windows"],
            "cues": dict(zip(FORMAT_1_CUES, mean["change"][:-1], strict=True)),
            "noise_db": mean["change"][-1],
        }
        for name, mean in trip["averages"].items()
    }
    phrases = [{"code": "phrase", "text": text} for text in trip["reasons"]]
    return {"t": t, "trip": trip | {"reasons": phrases}, "evidence": evidence}
