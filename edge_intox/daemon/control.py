"""The control socket: only the daemon's user and group may connect."""

import fcntl
import os
import socketserver
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import msgspec

from edge_intox.daemon.protocol import MAX_REQUEST_BYTES, Failure, Reply, Request
from edge_intox.errors import DaemonError, EdgeIntoxError

MAX_CONNECTIONS = 32
TIMEOUT_S = 10


class Connection(socketserver.StreamRequestHandler):
    """One connection, which carries one request."""

    server: "_Server"
    timeout = TIMEOUT_S

    def handle(self) -> None:
        with suppress(ConnectionError, TimeoutError):
            try:
                self.server.handler(self._request(), self)
            except EdgeIntoxError as error:
                self.reply(Failure(str(error)))

    def reply(self, reply: Reply) -> None:
        self.wfile.write(_line(reply))

    def _request(self) -> Request:
        try:
            request: Request = msgspec.json.decode(
                self.rfile.readline(MAX_REQUEST_BYTES), type=Request
            )
        except (ValueError, RecursionError) as error:
            raise DaemonError(
                f"not a request: {error}. Send a line of JSON, of up to {MAX_REQUEST_BYTES} bytes."
            ) from error
        return request


class _Server(socketserver.ThreadingUnixStreamServer):
    daemon_threads = True
    request_queue_size = 4 * MAX_CONNECTIONS

    def __init__(self, path: Path, handler: Callable[[Request, Connection], None]) -> None:
        self.handler = handler
        self._path = path
        self._slots = threading.Semaphore(MAX_CONNECTIONS)
        super().__init__(str(path), Connection)

    def server_bind(self) -> None:
        super().server_bind()
        self._path.chmod(0o660)  # nobody can connect yet: it does not listen

    def verify_request(self, request: Any, _: object) -> bool:
        if not (has_slot := self._slots.acquire(blocking=False)):
            with suppress(OSError):
                request.send(
                    _line(Failure(f"{MAX_CONNECTIONS} programs are connected. Close one."))
                )
        return has_slot

    def finish_request(self, request: Any, client_address: Any) -> None:
        try:
            super().finish_request(request, client_address)
        finally:
            self._slots.release()


@contextmanager
def claimed(folder: Path) -> Iterator[None]:
    """Be the only daemon of this run folder. The lock goes with the process, however that ends."""
    folder.mkdir(0o750, parents=True, exist_ok=True)
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError as error:
        raise DaemonError(
            f'a daemon is already running in "{folder}". Stop it, or set daemon.run_folder.'
        ) from error
    try:
        yield
    finally:
        os.close(descriptor)


@contextmanager
def serving(path: Path, handler: Callable[[Request, Connection], None]) -> Iterator[None]:
    try:
        path.unlink(missing_ok=True)
        server = _Server(path, handler)
    except OSError as error:
        raise DaemonError(f'cannot listen at "{path}": {error}. Set daemon.run_folder.') from error
    # It is never shut down, only left behind at exit, so it need not wake to check.
    threading.Thread(target=server.serve_forever, args=[None], name="control", daemon=True).start()
    try:
        yield
    finally:
        path.unlink(missing_ok=True)


def _line(reply: Reply) -> bytes:
    return msgspec.json.encode(reply) + b"\n"
