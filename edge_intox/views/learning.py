"""What has been learned from a driver's trips, in words."""

from collections.abc import Iterator
from typing import Any

from edge_intox.views.text import counted


def learning_is_on(name: str) -> str:
    return (
        f"The baseline of {name} now learns from their trips, and keeps averages but no sound. "
        "`edge-intox drivers learn --off` withdraws that, and erases them."
    )


def learning_lines(facts: dict[str, Any] | None) -> Iterator[str]:
    if not facts:
        yield "Nothing is learned from their trips."
        return
    trips, days = counted(len(facts["trips"]), "trip"), counted(facts["days"], "day")
    yield f"Agreed to learning at {facts['agreed_at']}. Learned from {trips} on {days}."
    for trip in facts["trips"]:
        yield f"  {trip['time'] or 'no clock'}  {trip['speech_s']:.0f} s of speech"
    for time in facts["checks"]:
        yield f"  {time or 'no clock'}  a spoken check"
    if facts["drift"]:
        moved = ", ".join(f"{key} {value:+g}" for key, value in facts["drift"].items())
        yield f"Drift from the enrollment: {moved}."
    if facts["drift_is_bounded"]:
        yield (
            "The drift is held at its bound: their trips lie far from the enrollment, the way that "
            "alcohol would move them. Add a session after a breath test, with enroll --add."
        )
