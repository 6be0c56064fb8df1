"""Faults in the input or the set-up. Each message names the thing at fault, and the cure."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from types import UnionType


class EdgeIntoxError(Exception):
    """The base of every error that a user can put right. The command line exits 2 on these."""


class AudioError(EdgeIntoxError):
    """A recording or a block of samples cannot be used."""


class MicrophoneError(EdgeIntoxError):
    """The microphone cannot be found, opened or read."""


class ConfigError(EdgeIntoxError):
    """The configuration cannot be read, or holds a bad key or value."""


class ModelError(EdgeIntoxError):
    """A model folder is missing, damaged or too new."""


class ProfileError(EdgeIntoxError):
    """A driver's name or stored profile cannot be used."""


class EnrollmentError(EdgeIntoxError):
    """The speech given is not enough for a profile."""


class SavedTripError(EdgeIntoxError):
    """What was given to `Detector.restore` is no saved trip."""


class ManifestError(EdgeIntoxError):
    """A CSV file of recordings cannot be read, or holds a bad value."""


class CorpusError(EdgeIntoxError):
    """A corpus cannot be read, or is too small for the job."""


class OutputError(EdgeIntoxError):
    """A message cannot be delivered now."""


class DaemonError(EdgeIntoxError):
    """The daemon cannot start, cannot be reached, or refuses a request."""


class FleetError(EdgeIntoxError):
    """The fleet's database, or something that is meant for it, cannot be used."""


def require_type(
    given: object, kind: type | UnionType, error: type[EdgeIntoxError], what: str, cure: str
) -> None:
    """For the arguments of the public library, whose callers may have no type checker."""
    if not isinstance(given, kind):
        found = type(given).__name__
        raise error(f"{'an' if found[0] in 'aeioAEIO' else 'a'} {found} is no {what}. Give {cure}.")


def as_path(given: str | os.PathLike[str], error: type[EdgeIntoxError]) -> Path:
    with suppress(TypeError):
        if "\0" not in str(path := Path(given)):
            return path
    raise error(f"{given!r:.60} is no path. Give a str or a pathlib.Path, without a NUL.")


@contextmanager
def extra(name: str, user: str = "this command") -> Iterator[None]:
    """Guard the imports of a part that needs more than the base install."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise EdgeIntoxError(
            f'{user} needs {error.name}. In the checkout, run: pip install ".[{name}]"'
        ) from error
