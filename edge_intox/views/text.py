"""Lines for people. Names that users chose stay text: they cannot move a cursor or add a line."""

import os
from typing import IO

import click


def printable(text: str) -> str:
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def clock(t: float) -> str:
    minutes, seconds = divmod(int(t), 60)
    return f"{minutes}:{seconds:02}"


def is_terminal(stream: IO[str]) -> bool:
    """One that can draw over what it has printed."""
    return stream.isatty() and os.environ.get("TERM", "dumb") not in ("dumb", "unknown")


def note(text: str) -> None:
    click.echo(text, err=True)


def print_error(message: str) -> None:
    note(f"error: {printable(message)}")
