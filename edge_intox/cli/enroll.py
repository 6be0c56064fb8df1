import itertools
from typing import Any

import click

from edge_intox.cli import options
from edge_intox.views.text import note, printable


@click.command("enroll")
@click.argument("name")
@click.argument("files", metavar="[FILE...]", nargs=-1)
@options.add
@options.replace
@click.option("--yes", is_flag=True, help="The driver has agreed: do not ask again.")
@options.language
@options.device
@options.profiles
@options.model
@options.config
def command(
    name: str,
    files: tuple[str, ...],
    add: bool,
    replace: bool,
    yes: bool,
    language: str,
    **places: Any,
) -> int:
    """Learn a driver's sober voice, from recordings or the microphone.

    It needs 30 s of speech, and 90 s is better. The profile keeps that speech.
    """
    from edge_intox.audio.microphone import find_microphone
    from edge_intox.audio.recording import read_recording
    from edge_intox.cli.setup import Setup
    from edge_intox.daemon.remote_store import RemoteStore
    from edge_intox.drivers.enrollment import AIM_SPEECH_S, MAX_SPEECH_S, Enrollment
    from edge_intox.views.guide import enroll_by_microphone, guide_enrollment, has_consent
    from edge_intox.views.scripts import SCRIPTS

    mode, setup = options.mode(add, replace), Setup(**places)
    store, script = setup.store, SCRIPTS[language]
    store.check(name, mode)
    if files:
        enrollment = Enrollment(setup.model)
        enrollment.hear(itertools.chain.from_iterable(map(read_recording, files)))
        speech = enrollment.finish(f'"{files[0]}"' + " with the others" * (len(files) > 1))
        store.save(name, speech, setup.model, mode)
    else:
        daemon = store if isinstance(store, RemoteStore) and not places["device"] else None
        device = None if daemon else find_microphone(setup.config.audio.device)
        if not has_consent(script, given=yes):
            note(script.declined)
            return 1
        if daemon:
            progress = daemon.enroll(name, mode)
            guide_enrollment("the daemon's microphone", progress, script, AIM_SPEECH_S)
        elif device:
            speech = enroll_by_microphone(setup.model, device, script, AIM_SPEECH_S)
            store.save(name, speech, setup.model, mode)

    click.echo(f"Enrolled {name} with {store.sessions(name)[-1].speech_s:.0f} s of speech.")
    if files and enrollment.is_full:
        click.echo(f"Only the first {MAX_SPEECH_S} s of speech in a session are used.")
    click.echo(f"The profile keeps that speech, in {printable(str(store.path(name)))}.")
    click.echo("`edge-intox drivers delete` removes all of it.")
    if not add:
        click.echo("A session on another day, with --add, is the best cure for false alarms.")
    return 0
