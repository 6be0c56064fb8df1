"""Tells simulated recordings from real ones, so that no model or figure passes for recorded."""

from collections.abc import Iterable

from edge_intox.audio.tag import is_tagged
from edge_intox.lab.corpus.sessions import Session

SIMULATED_NOTE = "the corpus holds simulated speech, so the basis is simulated"


def any_simulated(sessions: Iterable[Session]) -> bool:
    """Whether the manifest, or a recording's own tag, says so of any of them."""
    return any(each.simulated or any(map(is_tagged, each.paths)) for each in sessions)
