"""A driver's trips, in a small file beside their profile, so that learning spares the card."""

import logging
from pathlib import Path

import msgspec
from msgspec.structs import replace

from edge_intox.files.private import draft_of, replacing
from edge_intox.profile.history import MAX_BYTES, History
from edge_intox.trip_ids import EXCLUSIONS, opaque_id

SUFFIX = ".history"

log = logging.getLogger(__name__)


def history_files(profile: Path) -> list[Path]:
    """The file, and what a power cut may have left of a new one."""
    return [path := profile.with_suffix(SUFFIX), draft_of(path)]


def read_history(profile: Path, consent: History) -> History:
    """Trips from under another consent are those of an earlier profile of that name."""
    path = history_files(profile)[0]
    if not path.is_file():
        return consent
    with path.open("rb") as file:
        try:
            stored = msgspec.json.decode(file.read(MAX_BYTES), type=History)
        except (ValueError, RecursionError) as error:
            log.warning('"%s" is damaged, so learning starts again: %s', path, error)
            return consent
    return stored if stored.agreed_at == consent.agreed_at else consent


def write_history(profile: Path, history: History | None) -> None:
    history = history and allowed(profile.parent, history)
    if not (history and (history.trips or history.checks)):
        for path in history_files(profile):
            path.unlink(missing_ok=True)
        return
    with replacing(history_files(profile)[0]) as file:
        file.write(msgspec.json.encode(history))


def allowed(folder: Path, history: History) -> History:
    """Without the trips that the office has excluded, and their checks."""
    listed = _exclusions(folder)
    trips, checks = (
        tuple(each for each in past if opaque_id(each.id).encode() not in listed)
        for past in (history.trips, history.checks)
    )
    return replace(history, trips=trips, checks=checks)


def write_exclusions(folder: Path, listed: bytes) -> None:
    if listed != _exclusions(folder):
        with replacing(folder / EXCLUSIONS) as file:
            file.write(listed)


def _exclusions(folder: Path) -> bytes:
    path = folder / EXCLUSIONS
    return path.read_bytes() if path.is_file() else b""
