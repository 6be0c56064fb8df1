"""A driver's trips, in a small file beside their profile, so that learning spares the card."""

import logging
from pathlib import Path

import msgspec

from edge_intox.files.private import draft_of, replacing
from edge_intox.profile.history import MAX_BYTES, History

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
    if not (history and (history.trips or history.checks)):
        for path in history_files(profile):
            path.unlink(missing_ok=True)
        return
    with replacing(history_files(profile)[0]) as file:
        file.write(msgspec.json.encode(history))
