from typing import TYPE_CHECKING, Any

import click

from edge_intox.cli import options
from edge_intox.profile import Mode
from edge_intox.views.learning import learning_is_on
from edge_intox.views.text import note, printable

if TYPE_CHECKING:
    from edge_intox.cli.setup import Setup
    from edge_intox.config import Language
    from edge_intox.daemon.protocol import Enroll


@click.command("enroll")
@click.argument("name")
@click.argument("files", metavar="[FILE...]", nargs=-1)
@options.add
@options.replace
@click.option("--yes", is_flag=True, help="The driver has agreed: do not ask again.")
@click.option("--learn", is_flag=True, help="The driver agrees to a baseline learned from trips.")
@options.speak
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
    speak: bool,
    language: Language | None,
    **places: Any,
) -> int:
    """Learn a driver's sober voice, from recordings or the microphone.

    It needs 30 s of speech, and 90 s is better. The profile keeps that speech.
    """
    from edge_intox.cli.setup import Setup
    from edge_intox.daemon.protocol import Enroll
    from edge_intox.daemon.remote_store import RemoteStore

    if files and speak:
        raise click.UsageError("--speak is for the microphone. Leave out the recordings.")
    mode, setup = options.mode(add, replace), Setup(**places)
    store, request = setup.store, Enroll(name, mode, speak, language, learn, task=True)
    store.require_savable(name, mode)
    # The daemon's microphone, unless another is named.
    is_remote = isinstance(store, RemoteStore) and not (places["device"] or places["channel"])
    if files:
        _from_recordings(setup, name, mode, files)
    elif speak:
        _by_voice(setup, request, is_remote=is_remote)
    elif not _at_the_microphone(setup, request, is_remote=is_remote, agreed=yes):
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


def _by_voice(setup: Setup, request: Enroll, *, is_remote: bool) -> None:
    from edge_intox.audio.microphone import WATCHED_BLOCK_S
    from edge_intox.config import in_language
    from edge_intox.daemon.remote_store import RemoteStore
    from edge_intox.profile.selection import AIM_SPEECH_S
    from edge_intox.spoken.dialogue import Dialogue
    from edge_intox.spoken.enrollment import enroll_by_voice
    from edge_intox.views.guide import follow_voice
    from edge_intox.views.scripts import script_in

    store, script = setup.store, script_in(request.language)
    if is_remote and isinstance(store, RemoteStore):
        follow_voice(store.enroll(request), script, AIM_SPEECH_S)
        return
    dialogue = Dialogue.configured(in_language(setup.config, request.language))
    model, device = setup.model, setup.microphone()
    with setup.capture(device, WATCHED_BLOCK_S) as source:
        target = store, model, request.name, request.mode
        progress = enroll_by_voice(dialogue, source, *target, learn=request.learn)
        follow_voice(progress, script, AIM_SPEECH_S)


def _at_the_microphone(setup: Setup, request: Enroll, *, is_remote: bool, agreed: bool) -> bool:
    """Return False if the driver declines."""
    from msgspec.structs import replace

    from edge_intox.audio.microphone import WATCHED_BLOCK_S
    from edge_intox.daemon.remote_store import RemoteStore
    from edge_intox.profile.selection import AIM_SPEECH_S
    from edge_intox.profile.session import Consent
    from edge_intox.views.guide import ask_consent, enroll_by_microphone, guide_enrollment
    from edge_intox.views.scripts import script_in

    store, script = setup.store, script_in(request.language)
    if request.learn:
        script = script._replace(kept=f"{script.kept} {script.learned}")
    if is_remote and isinstance(store, RemoteStore):
        if how := ask_consent(script, given=agreed):
            progress = store.enroll(replace(request, consent=how))
            guide_enrollment("the daemon's microphone", progress, script, AIM_SPEECH_S)
        return bool(how)
    model, device = setup.model, setup.microphone()
    if how := ask_consent(script, given=agreed):
        consent, capture = Consent.now(how), setup.capture(device, WATCHED_BLOCK_S)
        speech = enroll_by_microphone(model, device.name, capture, script, AIM_SPEECH_S)
        store.save(request.name, speech.guided(consent), model, request.mode)
    return bool(how)
