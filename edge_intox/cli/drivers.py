import json
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import click

from edge_intox.cli import drivers_moving, options
from edge_intox.errors import ConfigError, ProfileError
from edge_intox.views.learning import learning_is_on, learning_lines
from edge_intox.views.text import counted, print_error, printable

if TYPE_CHECKING:
    from edge_intox.cli.setup import Setup
    from edge_intox.profile.store import ProfileStore

CONSENTS = {
    "typed": "they read the notice, and typed yes",
    "printed": "they read the notice, and talked",
    "spoken": "they heard the notice, and talked",
    "declared": "whoever enrolled them said so",
}


@click.group("drivers")
def command() -> None:
    """List, show, delete and move enrolled drivers."""


@command.command("list")
@options.as_json
@options.profiles
@options.config
def list_drivers(as_json: bool, **places: Any) -> int:
    """List the enrolled drivers."""
    store, failed = _store(places), False
    if not (names := store.names()) and not as_json:
        click.echo("Nobody is enrolled. Run: edge-intox enroll NAME")
    for name in names:
        try:
            facts = _facts(store, name)
        except ProfileError as error:
            print_error(str(error))
            failed = True
        else:
            click.echo(json.dumps(facts) if as_json else _headline(facts))
    return 2 if failed else 0


@command.command()
@click.argument("name")
@options.as_json
@options.profiles
@options.model
@options.config
def show(name: str, as_json: bool, **places: Any) -> None:
    """Show what is kept of a driver."""
    from edge_intox.cli.setup import Setup

    setup = Setup(**places)
    facts = _facts(setup.store, name)
    facts["pseudonym"] = _pseudonym(setup, name)
    facts["learning"] = _learning_facts(setup, name)
    if as_json:
        click.echo(json.dumps(facts))
        return
    click.echo(_headline(facts))
    line = "  {number}. {enrolled_at}  {speech_s:.0f} s of speech, {snr_db:.0f} dB above the noise"
    for session in facts["sessions"]:
        click.echo(line.format(**session))
        if consent := session["consent"]:
            click.echo(f"     Agreed at {consent['at']}: {CONSENTS[consent['how']]}.")
    has_audio = any(session["has_audio"] for session in facts["sessions"])
    kept = "That speech and its statistics" if has_audio else "Its statistics, and no recording,"
    click.echo(f"{kept} are kept in {printable(facts['file'])}.")
    if facts["pseudonym"]:
        click.echo(f"The outputs call them {facts['pseudonym']}.")
    click.echo("\n".join(learning_lines(facts["learning"])))


@command.command()
@click.argument("name")
@click.option("--off", is_flag=True, help="The driver withdraws: stop, and erase the history.")
@click.option("--erase", is_flag=True, help="Only erase what has been learned so far.")
@options.profiles
@options.config
def learn(name: str, off: bool, erase: bool, **places: Any) -> None:
    """Record that a driver agrees to a baseline learned from their trips.

    Averages of each trip are then kept, with its time. No sound is.
    """
    from edge_intox.cli.setup import Setup
    from edge_intox.daemon.erasure import leave_out_of_learning_while_stopped

    store = (setup := Setup(**places)).store
    if off:
        store.set_learning(name, agreed=False)
        click.echo(f"Nothing is learned from the trips of {name}, and their history is erased.")
    elif erase:
        if not setup.daemon:
            leave_out_of_learning_while_stopped(setup.config, store.name(name))
        store.erase_history(name)
        click.echo(f"Erased what was learned from the trips of {name}.")
    else:
        store.set_learning(name, agreed=True)
        click.echo(learning_is_on(name))


@command.command()
@click.argument("name")
@click.option("--session", type=click.IntRange(1), metavar="N", help="Only this one; see show.")
@options.profiles
@options.model
@options.config
def delete(name: str, session: int | None, **places: Any) -> None:
    """Remove all that is kept of a driver, or one of their sessions."""
    from edge_intox.cli.setup import Setup
    from edge_intox.daemon.protocol import Delete

    setup = Setup(**places)
    if session:
        if setup.daemon:  # which has its own model
            setup.daemon.tell(Delete(setup.store.name(name), session))
        else:
            setup.store.delete_session(name, session, setup.model)
        click.echo(f"Deleted session {session} of {name}.")
        return
    setup.delete(name)
    click.echo(f"Deleted {name}.")


for each in drivers_moving.export, drivers_moving.import_driver, drivers_moving.sync:
    command.add_command(each)


def _store(places: dict[str, Any]) -> ProfileStore:
    from edge_intox.cli.setup import Setup

    return Setup(**places).store


def _facts(store: ProfileStore, name: str) -> dict[str, Any]:
    import msgspec

    from edge_intox.frontend.segmenter import WINDOW_S

    sessions = store.sessions(name)
    return {
        "name": name,
        "file": str(store.path(name)),
        "speech_s": sum(session.speech_s for session in sessions),
        "sessions": [
            {
                "number": number,
                "enrolled_at": session.enrolled_at.isoformat(),
                "speech_s": session.speech_s,
                "snr_db": round(sum(session.snr_db) / len(session.snr_db), 1),
                "has_audio": session.has_audio,
                "task_s": session.task_windows * WINDOW_S,
                "consent": msgspec.to_builtins(session.consent),
            }
            for number, session in enumerate(sessions, start=1)
        ],
    }


def _pseudonym(setup: Setup, name: str) -> str | None:
    from edge_intox.outputs.pseudonyms import pseudonym, pseudonym_key

    with suppress(ConfigError):  # beside a daemon, this command needs no settings
        if key := pseudonym_key(setup.config.privacy):
            return pseudonym(setup.store.name(name), key)
    return None


def _learning_facts(setup: Setup, name: str) -> dict[str, Any] | None:
    from edge_intox.features.cues import in_true_units
    from edge_intox.frontend.segmenter import WINDOW_S
    from edge_intox.scoring.past import driver_scorer

    if not (history := setup.store.history(name)):
        return None
    drift, is_bounded = {}, False
    with suppress(ConfigError):  # the file names the model, which only the drift needs
        scorer = driver_scorer(setup.store.load(name, setup.model), setup.model)
        if scorer.learned:
            drift, is_bounded = in_true_units(scorer.drift()), bool(scorer.learned.is_bounded)
    return {
        "agreed_at": history.agreed_at.isoformat(timespec="seconds"),
        "days": history.days,
        "trips": [
            {
                "id": trip.id,
                "time": trip.time and trip.time.isoformat(timespec="seconds"),
                "speech_s": trip.windows * WINDOW_S,
            }
            for trip in history.trips
        ],
        "checks": [
            each.time and each.time.isoformat(timespec="seconds") for each in history.checks
        ],
        "drift": drift,
        "drift_is_bounded": is_bounded,
    }


def _headline(facts: dict[str, Any]) -> str:
    sessions = counted(len(facts["sessions"]), "session")
    return f"{facts['name']}: {facts['speech_s']:.0f} s of speech in {sessions}"
