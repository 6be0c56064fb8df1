import os
import signal
from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from typing import IO, Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import click
import msgspec

from edge_intox.cli import options
from edge_intox.cli.office import Office
from edge_intox.errors import ConfigError, FleetError, extra
from edge_intox.views.text import counted, note, print_error, printable


def at_the_office[Command: Callable[..., Any]](function: Command) -> Command:
    database = click.option(
        "--database",
        envvar="EDGE_INTOX_DATABASE",
        metavar="FILE|URL",
        help="A SQLite file, or postgresql://USER@HOST/NAME.",
    )
    return database(options.config(function))


@click.group("fleet")
def command() -> None:
    """Run a pilot from the office: whom to test, and whether it works."""


@command.command()
@at_the_office
def collect(**places: Any) -> None:
    """Store the vans' messages from the broker of outputs.mqtt, until Ctrl-C."""
    office = Office(**places)
    if not (broker := office.config.outputs.mqtt):
        raise ConfigError("no broker is configured. Give --config a file with outputs.mqtt.")
    with office.open(create=True) as database:
        with extra("fleet"):
            from edge_intox.fleet.collector import Collector
        from edge_intox.views.fleet import show_tally

        collector = Collector(database, broker, office.config.fleet.keep_days)
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: collector.stop())
        collector.run()
        show_tally(collector.tally)


@command.command("import")
@click.argument("file", type=click.File("rb"))
@at_the_office
def import_messages(file: IO[bytes], **places: Any) -> None:
    """Store what `replay --json` printed, from FILE or from - for standard input."""
    office = Office(**places)
    with office.open(create=True) as database:
        from edge_intox.fleet.intake import import_lines
        from edge_intox.views.fleet import show_tally

        tally = import_lines(database, file)
    show_tally(tally)
    fault = (
        tally.first_fault
        and f"{tally.first_fault}. Give JSON Lines in UTF-8, as replay --json prints them."
    )
    if not (tally.stored or tally.repeated) and (fault or not tally.rejected):
        raise FleetError(fault or "it holds no summary. Give what replay --json prints.")
    if fault:
        note(f"warning: {printable(fault)}")


def _zone(_: click.Context, __: click.Parameter, name: str | None) -> ZoneInfo | None:
    try:
        return ZoneInfo(name) if name else None
    except (ZoneInfoNotFoundError, ValueError, OSError) as error:
        raise click.BadParameter("give a name such as Europe/Berlin or UTC.") from error


@command.command()
@click.argument("file", type=options.PATH)
@click.option("--timezone", "zone", metavar="NAME", callback=_zone, help="Of times that give none.")
@at_the_office
def outcomes(file: Path, zone: ZoneInfo | None, **places: Any) -> None:
    """Store a breathalyser's log, and match its tests to trips.

    FILE is a CSV with the columns driver, time, bac_permille and reason, and perhaps trip.
    """
    office = Office(**places)
    with office.open(create=True) as database:
        from edge_intox.fleet.breath_tests import read_log, store_tests
        from edge_intox.fleet.matching import match_tests
        from edge_intox.fleet.rights import Tombstones
        from edge_intox.views.fleet import show_matches

        tests = read_log(file, zone, office.names(database))
        with database.writing() as connection:
            allowed = Tombstones(database, connection).allowed_tests(tests)
            counts, given = store_tests(connection, allowed), set(allowed)
        with database.reading() as connection:
            matches = [each for each in match_tests(connection) if each.test in given]
    show_matches(counts, matches, office.config.fleet.limit_permille)
    if forgotten := len(tests) - len(allowed):
        click.echo(f"Not stored: {counted(forgotten, 'test')} of a forgotten driver.")


@command.command()
@click.option("--json", "as_json", is_flag=True, help="As JSON, with every van.")
@options.model
@at_the_office
def status(as_json: bool, **places: Any) -> None:
    """Say whom to breath-test now, and which vans need attention."""
    office = Office(**places)
    with office.open() as database:
        from edge_intox.fleet.status import status
        from edge_intox.views.fleet import show_status

        found = status(database, office.config, office.model_version)
    _print_json(found) if as_json else show_status(found)


@command.command()
@click.argument("out", type=click.Path(dir_okay=False, path_type=Path), required=False)
@click.option("--json", "as_json", is_flag=True, help="Print its figures as JSON.")
@click.option(
    "--since", type=click.DateTime(["%Y-%m-%d"]), metavar="DATE", help="From this day on."
)
@options.model
@at_the_office
def report(out: Path | None, as_json: bool, since: datetime | None, **places: Any) -> None:
    """Answer "does it work?" on the HTML page OUT."""
    if not (out or as_json):
        raise click.UsageError("Give OUT.html, --json or both.")
    if out and out.exists() and out.suffix.lower() not in (".html", ".htm"):
        raise FleetError(f'"{out}" exists, and is no HTML page. Give another name for the report.')
    office = Office(**places)
    with office.open() as database:
        from edge_intox.fleet.report import promise, report
        from edge_intox.views.report.pilot import VERDICTS, write_pilot_report

        promised = promise(office.config.alarm, office.model_folder)
        limit = office.config.fleet.limit_permille
        found = report(database, limit, promised, since.timestamp() if since else 0)
    if out:
        write_pilot_report(out, found)
    label = " (synthetic)" if found.synthetic else " (simulated)" * found.simulated
    _print_json(found) if as_json else click.echo(f"Does it work{label}? {VERDICTS[found.verdict]}")


@command.command()
@options.model_out
@options.replace_model
@click.option("--keep-effect", is_flag=True, help="Only recalibrate: learn nothing from positives.")
@options.false_alarms
@options.model
@at_the_office
def adapt(out: Path, replace: bool, keep_effect: bool, false_alarms: float, **places: Any) -> int:
    """Make a model for this fleet, from its summaries and breath tests.

    It writes nothing unless the result is better on held-out drivers.
    """
    from edge_intox.model.folder import read_spec, require_writable

    require_writable(out, replace=replace)
    office = Office(**places)
    with office.open() as database:
        from edge_intox.fleet.adaptation import adapt
        from edge_intox.views.calibration import comparison, show_written
        from edge_intox.views.fleet import show_adaptation

        parent, limit = office.model_folder, office.config.fleet.limit_permille
        result = adapt(database, parent, limit, false_alarms, keep_effect=keep_effect)
        show_adaptation(result)
        click.echo(comparison(read_spec(parent).calibration, result.spec.calibration))
        if not result.validation.is_better:
            cure = ", or only recalibrate, with --keep-effect" * bool(result.validation.effect)
            print_error(
                f"no gain that is clear of chance, so nothing was written. Collect more{cure}."
            )
            return 2
        result.write(out, database)
    show_written(result.spec, out)
    return 0


@command.command()
@click.argument("folder", type=options.EXISTING_FOLDER)
@at_the_office
def exclusions(folder: Path, **places: Any) -> None:
    """List in FOLDER the trips with a positive test, so that `drivers sync` unlearns them."""
    office = Office(**places)
    with office.open() as database, database.reading() as connection:
        from edge_intox.files.private import replacing
        from edge_intox.fleet.matching import excluded_trips, match_tests
        from edge_intox.trip_ids import EXCLUSIONS

        ids = excluded_trips(match_tests(connection), office.config.fleet.limit_permille)
    with replacing(folder / EXCLUSIONS) as file:
        file.write("".join(f"{each}\n" for each in ids).encode())
    click.echo(f"Listed {counted(len(ids), 'trip')} in {printable(str(folder / EXCLUSIONS))}.")


@command.command()
@click.argument("driver")
@at_the_office
def export(driver: str, **places: Any) -> None:
    """Print all that is held on DRIVER, as JSON Lines."""
    office, records = Office(**places), 0
    with office.open() as database:
        from edge_intox.fleet.rights import export

        for name in office.names(database).spellings(driver):
            for record in export(database, name):
                _print_json(record)
                records += 1
    if not records:
        note(f'Nothing is held on "{printable(driver)}".')


@command.command()
@click.argument("driver")
@at_the_office
def forget(driver: str, **places: Any) -> None:
    """Erase all that is held on DRIVER."""
    office = Office(**places)
    with office.open() as database:
        from edge_intox.fleet.rights import forget

        erased = forget(database, office.names(database).spellings(driver))
    listed = ", ".join(f"{kind}: {count}" for kind, count in erased.items())
    name = f'"{printable(driver)}"'
    click.echo(
        f"Erased of {name}: {listed}." if any(erased.values()) else f"Nothing is held on {name}."
    )
    click.echo(
        "What still comes from before now is dropped. In the vans, run: edge-intox drivers delete"
    )


@command.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path), default="fleet-demo")
@click.option("--database", metavar="FILE|URL", help="An empty one; by default, a file in FOLDER.")
@click.pass_context
def demo(context: click.Context, folder: Path, database: str | None) -> None:
    """Run a synthetic pilot in FOLDER, from nothing to its report."""
    places: dict[str, Any] = {
        "database": database or str(folder / "fleet.db"),
        "config": Path(os.devnull),
    }
    with Office(**places).open(create=True) as opened:
        from edge_intox.fleet.synthetic import Pilot
        from edge_intox.model.folder import Model

        click.echo("This pilot is synthetic: it shows the commands, and nothing of real drinking.")
        folder.mkdir(parents=True, exist_ok=True)
        Pilot(Model.load()).run(opened, folder / "synthetic-tests.csv")
    steps: list[tuple[click.Command, dict[str, Path]]] = [
        (outcomes, {"file": folder / "synthetic-tests.csv"}),
        (status, {}),
        (report, {"out": folder / "synthetic-report.html"}),
    ]
    for step, arguments in steps:
        words = "$ edge-intox fleet", step.name, *arguments.values(), "--database", opened.name
        click.echo(f"\n{printable(' '.join(map(str, words)))}")
        context.invoke(step, **arguments, **places)


def _print_json(record: object) -> None:
    click.echo(msgspec.json.encode(record))
