"""Talks to a running daemon."""

import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO

import msgspec

from edge_intox.config import Config
from edge_intox.daemon.protocol import (
    Download,
    Export,
    Failure,
    GetHistory,
    GetStatus,
    Reply,
    Request,
    Status,
    Sync,
    SyncResult,
    socket_path,
)
from edge_intox.errors import DaemonError, ProfileError
from edge_intox.profile import Synced

# Long enough to rebuild a profile of ten sessions on a slow board.
TIMEOUT_S = 120.0
STATUS_TIMEOUT_S = 10.0


class NoDaemonError(DaemonError):
    """None runs, or none that this user may talk to."""


class Client:
    def __init__(self, config: Config) -> None:
        self._path = socket_path(config)

    def status(self) -> Status:
        with self._exchange(GetStatus(), timeout_s=STATUS_TIMEOUT_S) as answer:
            return _next(answer, Status)

    def is_running(self) -> bool:
        """Even if this user may not talk to it."""
        try:
            self.status()
        except NoDaemonError as absence:
            return isinstance(absence.__cause__, PermissionError)
        return True

    def tell(
        self, request: Request, upload: bytes = b"", timeout_s: float | None = TIMEOUT_S
    ) -> Status:
        """Return how things stand once it is done."""
        with self._exchange(request, upload, timeout_s) as answer:
            return _next(answer, Status)

    def sync(self, name: str, profile: bytes) -> Synced:
        with self._exchange(Sync(name, len(profile)), profile) as answer:
            return _next(answer, SyncResult).result

    def replies(self, request: Request, timeout_s: float | None = TIMEOUT_S) -> Iterator[Reply]:
        with self._exchange(request, timeout_s=timeout_s) as answer:
            yield from map(_decoded, answer)

    def download(self, request: Export | GetHistory) -> bytes:
        with self._exchange(request) as answer:
            return answer.read(_next(answer, Download).size)

    @contextmanager
    def _exchange(
        self, request: Request, upload: bytes = b"", timeout_s: float | None = TIMEOUT_S
    ) -> Iterator[IO[bytes]]:
        with socket.socket(socket.AF_UNIX) as connection, connection.makefile("rb") as answer:
            connection.settimeout(timeout_s)
            self._connect(connection)
            try:
                # A daemon that refuses hangs up without reading on, and its reply says why.
                with suppress(BrokenPipeError, ConnectionResetError):
                    connection.sendall(msgspec.json.encode(request) + b"\n" + upload)
                yield answer
            except (TimeoutError, ConnectionResetError) as error:
                raise DaemonError(f"the daemon does not answer: {error}. See its log.") from error

    def _connect(self, connection: socket.socket) -> None:
        try:
            connection.connect(str(self._path))
        except PermissionError as error:
            raise NoDaemonError(
                f'you may not use the daemon at "{self._path}". Join its group, and log in again: '
                "sudo usermod -aG edge-intox $USER"
            ) from error
        except OSError as error:
            raise NoDaemonError(
                f'no daemon is running at "{self._path}". Start one: edge-intox daemon, or on an '
                "installed device, sudo systemctl start edge-intox"
            ) from error


def _next[Wanted](answer: IO[bytes], kind: type[Wanted]) -> Wanted:
    line = answer.readline()
    if not (line and isinstance(reply := _decoded(line), kind)):
        raise DaemonError("the daemon hung up before it had answered. See its log.")
    return reply


def _decoded(line: bytes) -> Reply:
    try:
        reply: Reply = msgspec.json.decode(line, type=Reply)
    except msgspec.DecodeError as error:
        raise DaemonError(f"cannot follow the daemon's answer: {error}. Restart it.") from error
    if isinstance(reply, Failure):
        raise (ProfileError if reply.is_about_a_profile else DaemonError)(reply.message)
    return reply
