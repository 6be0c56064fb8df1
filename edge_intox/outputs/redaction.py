"""Takes a deleted driver out of an event."""

from msgspec.structs import replace

from edge_intox.events import (
    Event,
    Health,
    NoProfile,
    Phrase,
    Reason,
    Scored,
    SeveralDrivers,
    State,
    StateChanged,
    Summary,
    VoiceMismatch,
)
from edge_intox.reasons import phrases


def without_driver(event: Event, name: str) -> Event | None:
    """Return the same object if it does not name them, and None if nothing else is left of it."""
    if isinstance(event, Scored | StateChanged | Summary) and event.driver == name:
        return None
    if isinstance(event, Summary) and name in event.alarmed_drivers:
        others = tuple(each for each in event.alarmed_drivers if each != name)
        event = replace(event, alarmed_drivers=others)
    if isinstance(event, Health) and any(each.driver == name for each in event.problems or ()):
        return replace(event, problems=tuple(e for e in event.problems or () if e.driver != name))
    if not isinstance(event, StateChanged | Summary):
        return event
    codes = tuple(left for each in event.reason_codes if (left := _reason_without(each, name)))
    if codes == event.reason_codes:
        return event
    if not codes and event.state is State.UNKNOWN:  # which is never sent without its reason
        return None
    return replace(event, reasons=phrases(codes), reason_codes=codes)


def _reason_without(reason: Reason, name: str) -> Reason | None:
    match reason:
        case SeveralDrivers(drivers) if name in drivers:
            others = tuple(each for each in drivers if each != name)
            return SeveralDrivers(others) if len(others) > 1 else None
        case NoProfile(driver) | VoiceMismatch(driver) if driver == name:
            return None
        case Phrase(text) if f" {name} " in f" {text} ":
            return None
    return reason
