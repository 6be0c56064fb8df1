"""The daemon's profiles, for a command whose user may not open their folder."""

import io
from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import IO

import msgspec

from edge_intox.daemon.client import Client
from edge_intox.daemon.protocol import (
    Delete,
    Enroll,
    EraseHistory,
    ExcludeTrips,
    Export,
    GetHistory,
    Import,
    Learn,
    SetLearning,
)
from edge_intox.errors import DaemonError
from edge_intox.events import Progress
from edge_intox.model.folder import Model
from edge_intox.profile import Mode
from edge_intox.profile.archive import Speech
from edge_intox.profile.history import History, PastTrip
from edge_intox.profile.profile import Profile
from edge_intox.profile.store import ProfileStore
from edge_intox.profile.writing import write_profile


class RemoteStore(ProfileStore):
    def __init__(self, daemon: Client, folder: str) -> None:
        super().__init__(folder)
        self.daemon = daemon

    def names(self) -> list[str]:
        return self.daemon.status().drivers

    def has(self, name: str) -> bool:
        return self.name(name) in self.names()

    def open(self, name: str) -> IO[bytes]:
        return io.BytesIO(self.daemon.download(Export(self.name(name))))

    def save_all(
        self,
        name: str,
        sessions: Iterable[Speech],
        model: Model,
        mode: Mode,
        history: History | None = None,
        withdrawn_at: datetime | None = None,
    ) -> Profile:
        file = io.BytesIO()
        write_profile(file, self.name(name), sessions, model, history, withdrawn_at)
        self.daemon.tell(Import(name, file.tell(), mode), file.getvalue())
        return self.load(name, model)

    def enroll(self, request: Enroll) -> Iterator[Progress]:
        """Through the daemon's microphone."""
        for reply in self.daemon.replies(request):
            if not isinstance(reply, Progress):
                return
            yield reply
        raise DaemonError("the daemon stopped during the enrollment. Enroll again.")

    def delete(self, name: str) -> None:
        self.daemon.tell(Delete(self.name(name)))

    def delete_session(self, name: str, number: int, model: Model) -> None:
        self.daemon.tell(Delete(self.name(name), number))

    def set_learning(self, name: str, *, agreed: bool) -> None:
        self.daemon.tell(SetLearning(self.name(name), agreed))

    def learn(self, name: str, trip_id: str, trip: PastTrip | None) -> None:
        self.daemon.tell(Learn(self.name(name), trip_id, trip))

    def learn_check(self, name: str, check_id: str, check: PastTrip) -> None:
        self.daemon.tell(Learn(self.name(name), check_id, check, is_check=True))

    def exclude_trips(self, listed: bytes) -> None:
        self.daemon.tell(ExcludeTrips(len(listed)), listed)

    def erase_history(self, name: str) -> None:
        self.daemon.tell(EraseHistory(self.name(name)))

    def _with_trips(self, name: str, consent: History | None) -> History | None:
        if not consent:
            return None
        stored = self.daemon.download(GetHistory(self.name(name)))
        history: History | None = msgspec.json.decode(stored, type=History | None)
        return history
