"""Events on standard output: as lines to read, or as JSON."""

import click

from edge_intox.events import Event, Health, Scored, Skipped, State, StateChanged, Summary, to_json
from edge_intox.views.text import clock, counted, printable

COLOURS = {
    State.UNKNOWN: None,
    State.BASELINE: "cyan",  # not green, which would read as "fit to drive"
    State.SUSPECT: "yellow",
    State.ALARM: "red",
}
BASES = {
    "simulated": "the model learned intoxication from simulation",
    "recorded": "the model learned intoxication from labelled recordings",
}


def show_event(event: Event, as_json: bool) -> None:
    click.echo(to_json(event) if as_json else in_words(event))


def in_words(event: Event) -> str:
    match event:
        case Scored():
            line = f"score {event.score:+5.1f}   evidence {event.evidence:+5.1f}"
            return click.style(f"{_clock(event.t)}            {line}", dim=True)
        case Skipped():
            return click.style(f"{_clock(event.t)}            skipped: {event.reason}", dim=True)
        case Health():
            return f"{_clock(event.t)}  {event.status.replace('_', ' ')}: {printable(event.detail)}"
        case StateChanged():
            return (
                f"{_clock(event.t)}  {_state(event.state, 8)}  {_why(event.driver, event.reasons)}"
            )
        case Summary():
            facts = [f"{counted(event.windows, 'window')} scored in {clock(event.seconds)}"]
            facts += [f"{count} skipped ({reason})" for reason, count in event.skipped.items()]
            facts += [alarms_in_words(event)]
            return (
                f"{printable(event.file or 'Result')}: "
                f"{state_in_words(event.state, event.driver, event.reasons)}\n"
                f"  {', '.join(facts)}; {BASES[event.basis]}"
            )


def alarms_in_words(summary: Summary) -> str:
    """It says whose they were, unless they are all the last driver's."""
    whose = summary.alarmed_drivers
    is_plain = whose in ((), (summary.driver,))
    return counted(summary.alarms, "alarm") + ("" if is_plain else f" ({', '.join(whose)})")


def state_in_words(state: State, driver: str | None, reasons: tuple[str, ...]) -> str:
    return f"{_state(state)} ({_why(driver, reasons)})"


def _why(driver: str | None, reasons: tuple[str, ...]) -> str:
    return (f"{driver}: " if driver else "") + ", ".join(reasons)


def _state(state: State, width: int = 0) -> str:
    return click.style(state.ljust(width), fg=COLOURS[state], bold=True)


def _clock(t: float) -> str:
    return clock(t).rjust(6)
