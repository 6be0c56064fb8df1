import itertools
from typing import Any

import click

from edge_intox.cli import options
from edge_intox.views.text import note, printable

KEPT = "What you say now is kept in your profile. Press Ctrl-C to give up."


@click.command("enroll")
@click.argument("name")
@click.argument("files", metavar="[FILE...]", nargs=-1)
@options.add
@options.replace
@options.device
@options.profiles
@options.model
@options.config
def command(name: str, files: tuple[str, ...], add: bool, replace: bool, **places: Any) -> None:
    """Learn a driver's sober voice, from recordings or the microphone.

    It needs 30 s of speech, and 90 s is better. The profile keeps that speech.
    """
    from edge_intox.audio.microphone import find_microphone
    from edge_intox.audio.recording import read_recording
    from edge_intox.cli.setup import Setup
    from edge_intox.daemon.remote_store import RemoteStore
    from edge_intox.drivers.enrollment import AIM_SPEECH_S, MAX_SPEECH_S, Enrollment
    from edge_intox.views.guide import enroll_by_microphone, guide

    mode, setup = options.mode(add, replace), Setup(**places)
    store = setup.store
    store.check(name, mode)
    if files:
        enrollment = Enrollment(setup.model)
        enrollment.hear(itertools.chain.from_iterable(map(read_recording, files)))
        speech = enrollment.finish(f'"{files[0]}"' + " with the others" * (len(files) > 1))
        store.save(name, speech, setup.model, mode)
    elif isinstance(store, RemoteStore) and not places["device"]:
        note(KEPT)
        guide("the daemon's microphone", store.enroll(name, mode), AIM_SPEECH_S)
    else:
        model, device = setup.model, find_microphone(setup.config.audio.device)
        note(KEPT)
        store.save(name, enroll_by_microphone(model, device, AIM_SPEECH_S), model, mode)

    click.echo(f"Enrolled {name} with {store.sessions(name)[-1].speech_s:.0f} s of speech.")
    if files and enrollment.is_full:
        click.echo(f"Only the first {MAX_SPEECH_S} s of speech in a session are used.")
    click.echo(f"The profile keeps that speech, in {printable(str(store.path(name)))}.")
    click.echo("`edge-intox drivers delete` removes all of it.")
    if not add:
        click.echo("A session on another day, with --add, is the best cure for false alarms.")
