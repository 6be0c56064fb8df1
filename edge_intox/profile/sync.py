"""`drivers sync`: what becomes of a van's profile when a folder offers one of that name."""

from edge_intox.errors import ProfileError
from edge_intox.model.folder import Model
from edge_intox.profile import Synced
from edge_intox.profile.archive import Archive
from edge_intox.profile.history import standing
from edge_intox.profile.store import ProfileStore


def sync_profile(store: ProfileStore, name: str, offered: Archive, model: Model) -> Synced:
    if not store.has(name):
        store.save_all(name, offered.speech(), model, "new", offered.history, offered.withdrawn_at)
        return "added"
    try:
        store.sessions(name)
    except ProfileError:
        if not offered.has_audio:  # and the damaged one may have some that can be rescued
            raise
        history, withdrawn_at = offered.history, offered.withdrawn_at
        store.save_all(name, offered.speech(), model, "replace", history, withdrawn_at)
        return "updated"
    with store.archive(name) as own:
        learned = store.history(name)
        withdrawn_at = max(filter(None, [own.withdrawn_at, offered.withdrawn_at]), default=None)
        history = standing(learned, withdrawn_at) or standing(offered.history, withdrawn_at)
        source = own if own.has_audio and not offered.has_audio else offered
        if source.sessions == own.sessions and history is learned:
            return "unchanged" if source is offered else "kept"
        store.save_all(name, source.speech(), model, "replace", history, withdrawn_at)
    return "updated"
