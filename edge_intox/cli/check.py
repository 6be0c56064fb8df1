from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

from edge_intox.cli import options
from edge_intox.errors import DaemonError, EdgeIntoxError
from edge_intox.views.text import note, printable

if TYPE_CHECKING:
    from edge_intox.cli.setup import Setup
    from edge_intox.config import Config, Language
    from edge_intox.daemon.client import Client
    from edge_intox.daemon.protocol import CheckDriver
    from edge_intox.events import Summary
    from edge_intox.views.scripts import Script

EXIT_STATUS = {"baseline": 0, "suspect": 1, "alarm": 1, "unknown": 3}


@click.command("check")
@options.driver
@options.speak
@options.language
@options.as_json
@options.device
@options.channel
@options.profiles
@options.model
@options.config
def command(
    driver: str | None, speak: bool, language: Language | None, as_json: bool, **places: Any
) -> int:
    """Have the driver talk for half a minute, before a trip.

    It exits 0 for baseline, 1 for suspect or alarm, and 3 for unknown. None of these is clearance
    to drive.
    """
    from edge_intox.cli.setup import Setup
    from edge_intox.config import in_language
    from edge_intox.daemon.protocol import CheckDriver
    from edge_intox.views.events import show_event
    from edge_intox.views.scripts import script_in

    setup, script = Setup(**places), script_in(language)
    if setup.daemon and not (places["device"] or places["channel"] or places["model"]):
        answer = _through_the_daemon(setup.daemon, CheckDriver(driver, speak, language), script)
    else:
        spoken = in_language(setup.config, language) if speak else None
        answer = _at_the_microphone(setup, driver, script, spoken)
    show_event(answer, as_json)
    if not as_json:
        click.echo("No result of this check is clearance to drive.")
    return EXIT_STATUS[answer.state]


def _at_the_microphone(
    setup: Setup, driver: str | None, script: Script, spoken: Config | None
) -> Summary:
    from edge_intox.audio.microphone import WATCHED_BLOCK_S
    from edge_intox.check import CHECK_SPEECH_S, Check
    from edge_intox.daemon.lessons import dated
    from edge_intox.events import State
    from edge_intox.spoken.dialogue import RESULTS, Dialogue
    from edge_intox.trip_ids import new_trip
    from edge_intox.views.guide import follow_voice, guide_check

    model, driver = setup.model, setup.enrolled(driver)
    check = Check(model, *setup.profiles, driver=driver, config=setup.config, spoken=bool(spoken))
    dialogue = spoken and Dialogue.configured(spoken)
    lessons = []
    try:
        if setup.profiles:
            device = setup.microphone()
            with setup.capture(device, WATCHED_BLOCK_S) as source:
                if dialogue:
                    follow_voice(dialogue.lead_check(check, source), script, CHECK_SPEECH_S)
                else:
                    guide_check(f'"{device.name}"', check.listen(source), script)
        lessons = check.lessons()
    except EdgeIntoxError as error:
        if check.answer().state is State.UNKNOWN:
            raise
        note(f"warning: the check was cut short: {printable(str(error))}")
    answer = check.answer().ending_now()
    try:
        for name, learned in lessons:
            if learned:
                setup.store.learn_check(name, new_trip(), dated(learned))
        if dialogue:
            dialogue.say(RESULTS[answer.state])
    except EdgeIntoxError as error:  # the answer stands
        note(f"warning: {printable(str(error))}")
    return answer


def _through_the_daemon(daemon: Client, request: CheckDriver, script: Script) -> Summary:
    from edge_intox.check import CHECK_SPEECH_S
    from edge_intox.events import Progress, Summary
    from edge_intox.views.guide import follow_voice, guide_check

    answers: list[Summary] = []

    def progress() -> Iterator[Progress]:
        for reply in daemon.replies(request):
            if isinstance(reply, Progress):
                yield reply
            elif isinstance(reply, Summary):
                answers.append(reply)

    if request.speak:
        follow_voice(progress(), script, CHECK_SPEECH_S)
    else:
        guide_check("the daemon's microphone", progress(), script)
    if not answers:
        raise DaemonError("the daemon stopped during the check. Check again.")
    return answers[0]
