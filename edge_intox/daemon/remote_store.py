"""The daemon's profiles, for a command whose user may not open their folder."""

import io
from collections.abc import Iterable, Iterator
from typing import IO

from edge_intox.daemon.client import Client
from edge_intox.daemon.protocol import Delete, Enroll, Import
from edge_intox.errors import DaemonError
from edge_intox.events import Progress
from edge_intox.model.folder import Model
from edge_intox.profile import Mode
from edge_intox.profile.enrollment import SoberSpeech
from edge_intox.profile.profile import Profile
from edge_intox.profile.store import ProfileStore, write_profile


class RemoteStore(ProfileStore):
    def __init__(self, daemon: Client, folder: str) -> None:
        super().__init__(folder)
        self.daemon = daemon

    def names(self) -> list[str]:
        return self.daemon.status().drivers

    def has(self, name: str) -> bool:
        return self.name(name) in self.names()

    def open(self, name: str) -> IO[bytes]:
        return io.BytesIO(self.daemon.download(self.name(name)))

    def save_all(
        self, name: str, sessions: Iterable[SoberSpeech], model: Model, mode: Mode
    ) -> Profile:
        file = io.BytesIO()
        write_profile(file, self.name(name), sessions, model)
        self.daemon.tell(Import(name, file.tell(), mode), file.getvalue())
        return self.load(name, model)

    def enroll(self, name: str, mode: Mode) -> Iterator[Progress]:
        """Through the daemon's microphone."""
        for reply in self.daemon.replies(Enroll(name, mode)):
            if not isinstance(reply, Progress):
                return
            yield reply
        raise DaemonError("the daemon stopped during the enrollment. Enroll again.")

    def delete(self, name: str) -> None:
        self.daemon.tell(Delete(self.name(name)))

    def delete_session(self, name: str, number: int, model: Model) -> None:
        self.daemon.tell(Delete(self.name(name), number))
