from typing import TYPE_CHECKING, Any

import click

from edge_intox.cli import options
from edge_intox.profile import Mode
from edge_intox.views.learning import learning_is_on
from edge_intox.views.text import note, printable

if TYPE_CHECKING:
    from edge_intox.cli.setup import Setup


@click.command("enroll")
@click.argument("name")
@click.argument("files", metavar="[FILE...]", nargs=-1)
@options.add
@options.replace
@click.option("--yes", is_flag=True, help="The driver has agreed: do not ask again.")
@click.option("--learn", is_flag=True, help="The driver agrees to a baseline learned from trips.")
@options.language
@options.device
@options.channel
@options.profiles
@options.model
@options.config
def command(
    name: str,
    files: tuple[str, ...],
    add: bool,
    replace: bool,
    yes: bool,
    learn: bool,
    language: str,
    **places: Any,
) -> int:
    """Learn a driver's sober voice, from recordings or the microphone.

    It needs 30 s of speech, and 90 s is better. The profile keeps that speech.
    """
    from edge_intox.cli.setup import Setup

    mode, setup = options.mode(add, replace), Setup(**places)
    store = setup.store
    store.require_savable(name, mode)
    if files:
        _from_recordings(setup, name, mode, files)
    elif not _at_the_microphone(
        setup, name, mode, language, places["device"] or places["channel"], agreed=yes, learn=learn
    ):
        return 1
    if learn:
        store.set_learning(name, agreed=True)

    click.echo(f"Enrolled {name} with {store.sessions(name)[-1].speech_s:.0f} s of speech.")
    click.echo(f"The profile keeps that speech, in {printable(str(store.path(name)))}.")
    click.echo("`edge-intox drivers delete` removes all of it.")
    if learn:
        click.echo(learning_is_on(name))
    if not add:
        click.echo("A session on another day, with --add, is the best cure for false alarms.")
    return 0


def _from_recordings(setup: Setup, name: str, mode: Mode, files: tuple[str, ...]) -> None:
    from edge_intox.audio.recording import read_channels
    from edge_intox.profile.enrollment import Enrollment
    from edge_intox.profile.selection import MAX_SPEECH_S

    enrollment = Enrollment(setup.model)
    enrollment.hear(
        block for file in files for block in read_channels(file, setup.config.audio.channel)
    )
    speech = enrollment.finish(f'"{files[0]}"' + " with the others" * (len(files) > 1))
    setup.store.save(name, speech, setup.model, mode)
    if other_s := enrollment.other_voice_s:
        note(f"note: {other_s:.0f} s did not match the main voice, and was left out.")
    if enrollment.is_full:
        click.echo(f"Only the first {MAX_SPEECH_S} s of speech in a session are used.")


def _at_the_microphone(
    setup: Setup,
    name: str,
    mode: Mode,
    language: str,
    named: object,
    *,
    agreed: bool,
    learn: bool,
) -> bool:
    """The daemon's, unless another is `named`. Return False if the driver declines."""
    from edge_intox.audio.microphone import configured_microphone
    from edge_intox.daemon.remote_store import RemoteStore
    from edge_intox.profile.selection import AIM_SPEECH_S
    from edge_intox.views.guide import enroll_by_microphone, guide_enrollment, has_consent
    from edge_intox.views.scripts import SCRIPTS

    store, script = setup.store, SCRIPTS[language]
    if learn:
        script = script._replace(kept=f"{script.kept} {script.learned}")
    if isinstance(store, RemoteStore) and not named:
        if agreed := has_consent(script, given=agreed):
            guide_enrollment(
                "the daemon's microphone", store.enroll(name, mode), script, AIM_SPEECH_S
            )
        return agreed
    model, device = setup.model, configured_microphone(setup.config.audio)
    if agreed := has_consent(script, given=agreed):
        store.save(name, enroll_by_microphone(model, device, script, AIM_SPEECH_S), model, mode)
    return agreed
