import dataclasses
import os
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from edge_intox.cli import options
from edge_intox.errors import DaemonError
from edge_intox.views.text import note, printable

if TYPE_CHECKING:
    from edge_intox.cli.setup import Setup
    from edge_intox.events import Event, State
    from edge_intox.replay.batch import Result

MAX_JOBS = 256


def _states(text: str) -> tuple[State, ...]:
    from edge_intox.replay.cases import states_in

    if not (states := states_in(text)):  # as from a shell variable that is not set
        raise ValueError("it is empty. Give a state.")
    return states


def _output(*suffixes: str) -> Callable[[str], Path]:
    """The suffix keeps `--report *.wav` from overwriting a recording."""

    def parse(text: str) -> Path:
        if (path := Path(text)).suffix.lower() not in suffixes or path.is_dir():
            raise ValueError(f'"{path}" must be a file whose name ends in {suffixes[0]}.')
        if not (path.parent.is_dir() and os.access(path.parent, os.W_OK)):
            raise ValueError(f'cannot write in "{path.parent}". Check that folder.')
        return path

    return parse


@click.command("replay")
@click.argument("files", metavar="FILE...", nargs=-1, required=True)
@options.driver
@options.channel
@options.as_json
@click.option("--report", type=_output(".html", ".htm"), metavar="OUT.html", help="Write a page.")
@click.option(
    "--expect", type=_states, metavar="STATE", help="Exit 1 unless each trip ends in this state."
)
@click.option("--junit", type=_output(".xml"), metavar="OUT.xml", help="Write the test's results.")
@click.option(
    "--jobs",
    type=click.IntRange(1, MAX_JOBS),
    default=1,
    metavar="N",
    help="Replay this many files at once. The output is the same.",
)
@click.option("--realtime", is_flag=True, help="Play at life's pace, to the configured outputs.")
@click.option(
    "--learn", is_flag=True, help="Learn from them, in time order, for drivers who agreed."
)
@options.profiles
@options.model
@options.config
def command(
    files: tuple[str, ...],
    driver: str | None,
    as_json: bool,
    report: Path | None,
    expect: tuple[State, ...] | None,
    junit: Path | None,
    jobs: int,
    realtime: bool,
    learn: bool,
    **places: Any,
) -> int:
    """Run recordings through the detector, each as one trip.

    A FILE is a recording, a folder of them, - for standard input, or a CSV manifest with the
    columns path, expect, driver and time.
    """
    from edge_intox.cli.setup import Setup
    from edge_intox.replay.batch import Replayer, Verdict
    from edge_intox.replay.cases import gather
    from edge_intox.replay.learning import replay_and_learn
    from edge_intox.views.batch import show_batch

    if realtime and jobs > 1:
        raise click.UsageError("--realtime plays one recording at a time. Leave out --jobs.")
    setup = Setup(**places)
    cases = gather(files, driver, expect or (), _note_skipped, in_time=learn)
    model = setup.model
    names = {name: setup.enrolled(name) for name in dict.fromkeys(case.driver for case in cases)}
    cases = [dataclasses.replace(case, driver=names[case.driver]) for case in cases]
    replayer = Replayer(model, setup.profiles, setup.config, traces=bool(report), realtime=realtime)
    # Each recording is scored with what the last one taught, so learning takes them one by one.
    items = replay_and_learn(replayer, cases, setup.store) if learn else replayer.run(cases, jobs)
    with ExitStack() as stack:
        publish = _outputs(setup, stack) if realtime else None
        results = show_batch(items, cases, as_json, publish)
        if learn:
            _note_who_has_not_agreed(setup, results)
        del setup, model, replayer, items  # the report's libraries then reuse the model's memory
        _write(results, as_json, report, junit)
    verdicts = {result.verdict for result in results}
    return 2 if Verdict.ERROR in verdicts else int(Verdict.NOT_MET in verdicts)


def _note_skipped(path: Path, reason: str) -> None:
    note(f'note: skipped "{printable(str(path))}": {reason}.')


def _note_who_has_not_agreed(setup: Setup, results: Sequence[Result]) -> None:
    drivers = {result.summary.driver for result in results if result.summary}
    for name in sorted(name for name in drivers if name and not setup.store.history(name)):
        note(
            f"note: nothing was learned for {name}, who has not agreed to it. "
            "See: edge-intox drivers learn --help"
        )


def _outputs(setup: Setup, stack: ExitStack) -> Callable[[Event], None]:
    from edge_intox.daemon.client import Client
    from edge_intox.replay.realtime import publishing

    if Client(setup.config).is_running():
        raise DaemonError("the daemon is running, and holds the outputs. Stop it first.")
    publisher = stack.enter_context(publishing(setup.config, setup.model))
    names = ", ".join(worker.name for worker in publisher.workers)
    note(f"Playing to these outputs: {names or 'none is configured'}. Ctrl-C stops.")
    return publisher.publish


def _write(
    results: Sequence[Result], as_json: bool, report: Path | None, junit: Path | None
) -> None:
    if junit or any(result.case.expected for result in results):
        from edge_intox.files.private import replacing
        from edge_intox.views import results as as_a_test

        click.echo(f"\n{as_a_test.table(results)}", err=as_json)
        if junit:
            with replacing(junit) as file:  # private: it says who may have been drinking
                file.write(as_a_test.junit(results))
    if report:
        from edge_intox.views.report.page import write_report

        write_report(report, results)
