from pathlib import Path

import click

from edge_intox.cli import options


@click.group("trip")
def command() -> None:
    """Tell the running daemon about the trip."""


@command.command()
@options.config
def reset(config: Path | None) -> None:
    """End the trip, with its alarm, and begin another."""
    _tell(config, request="reset")


@command.command()
@options.config
def stop(config: Path | None) -> None:
    """The ignition is off: close the microphone, and keep the trip."""
    _tell(config, request="stop")


@command.command()
@options.config
def start(config: Path | None) -> None:
    """The ignition is on: go on with the trip, or after a long stop begin another."""
    _tell(config, request="start")


@command.command()
@click.argument("name")
@options.config
def driver(name: str, config: Path | None) -> None:
    """Say who drives, until the trip ends."""
    _tell(config, request="driver", name=name)


@command.command()
@options.config
def pause(config: Path | None) -> None:
    """Close the microphone. An alarm stays."""
    _tell(config, request="pause")


@command.command()
@options.config
def resume(config: Path | None) -> None:
    """Listen again."""
    _tell(config, request="resume")


def _tell(config: Path | None, **request: str) -> None:
    import msgspec

    from edge_intox.cli.settings import daemon_of
    from edge_intox.daemon.protocol import Request
    from edge_intox.views.events import state_in_words

    status = daemon_of(config).tell(msgspec.convert(request, Request))
    click.echo(state_in_words(status.state, status.driver, status.reasons))
