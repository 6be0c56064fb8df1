"""The control socket: only the daemon's user and group may connect.

One thread reads every request, so an idle connection costs no thread and holds up nobody. It also
answers those that take no time. Each other kind has a limit of its own, and a thread a request.
"""

import fcntl
import logging
import os
import selectors
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec

from edge_intox.daemon import protocol as p
from edge_intox.errors import DaemonError, EdgeIntoxError, ProfileError

TIMEOUT_S = 10
# Connections that have not yet sent a whole request. One more closes the oldest.
BACKLOG = 4096  # Linux's usual limit. `socket.SOMAXCONN` is only 128 in some builds of Python
MAX_IDLE = 128
MAX_OF_A_KIND = 32
ANSWERED_AT_ONCE = (p.GetStatus, p.ResetTrip, p.StopTrip, p.StartTrip, p.Pause, p.Resume)

log = logging.getLogger(__name__)


class Connection:
    """It carries one request."""

    def __init__(self, peer: socket.socket) -> None:
        self.socket = peer
        self.deadline = time.monotonic() + TIMEOUT_S  # for the request
        self._line = b""
        peer.settimeout(TIMEOUT_S)

    def reply(self, reply: p.Reply) -> None:
        self.socket.sendall(msgspec.json.encode(reply) + b"\n")

    def refuse(self, message: str, *, is_about_a_profile: bool = False) -> None:
        with self.socket, suppress(OSError):
            self.reply(p.Failure(message, is_about_a_profile))

    def read_request(self) -> p.Request | None:
        """Take what has arrived. None until the line is whole. An upload after it stays unread."""
        arrived = self.socket.recv(p.MAX_REQUEST_BYTES - len(self._line), socket.MSG_PEEK)
        self._line += arrived and self.socket.recv(arrived.find(b"\n") + 1 or len(arrived))
        if arrived and not self._line.endswith(b"\n") and len(self._line) < p.MAX_REQUEST_BYTES:
            return None
        try:
            request: p.Request = msgspec.json.decode(self._line, type=p.Request)
        except (ValueError, RecursionError) as error:
            raise DaemonError(
                f"not a request: {error}. "
                f"Send a line of JSON, of up to {p.MAX_REQUEST_BYTES} bytes."
            ) from error
        return request


Handler = Callable[[p.Request, Connection], None]


class _Server:
    def __init__(self, path: Path, handler: Handler) -> None:
        self._handler = handler
        self._idle: list[Connection] = []  # the oldest first
        self._slots: dict[type, threading.Semaphore] = {}
        self._listener = socket.socket(socket.AF_UNIX)
        self._listener.bind(str(path))
        path.chmod(0o660)  # nobody can connect yet: it does not listen
        self._listener.listen(BACKLOG)
        self._selector = selectors.DefaultSelector()
        self._selector.register(self._listener, selectors.EVENT_READ)

    def serve_forever(self) -> None:
        while True:
            wait_s = self._idle[0].deadline - time.monotonic() if self._idle else None
            for ready, _ in self._selector.select(wait_s):
                if ready.data:
                    self._read(ready.data)
                else:
                    self._accept()
            while self._idle and (
                len(self._idle) > MAX_IDLE or self._idle[0].deadline <= time.monotonic()
            ):
                self._take(self._idle[0]).refuse("no request came. Send it on connecting.")

    def _accept(self) -> None:
        try:
            client = Connection(self._listener.accept()[0])
        except OSError:  # out of file descriptors
            if self._idle:
                self._take(self._idle[0]).socket.close()
            else:
                time.sleep(0.1)
            return
        self._idle.append(client)
        self._selector.register(client.socket, selectors.EVENT_READ, client)

    def _take(self, client: Connection) -> Connection:
        self._idle.remove(client)
        self._selector.unregister(client.socket)
        return client

    def _read(self, client: Connection) -> None:
        if client not in self._idle:  # `_accept` has just closed it
            return
        try:
            request = client.read_request()
        except (DaemonError, OSError) as error:
            self._take(client).refuse(str(error))
            return
        if isinstance(request, ANSWERED_AT_ONCE):
            self._answer(request, self._take(client))
        elif request:
            self._answer_on_a_thread(request, self._take(client))

    def _answer_on_a_thread(self, request: p.Request, client: Connection) -> None:
        def answer() -> None:
            self._answer(request, client)
            slots.release()

        slots = self._slots.setdefault(type(request), threading.Semaphore(MAX_OF_A_KIND))
        if not slots.acquire(blocking=False):
            kind = request.__struct_config__.tag
            client.refuse(f"{MAX_OF_A_KIND} programs have a `{kind}` request open. Close one.")
            return
        try:
            threading.Thread(target=answer, daemon=True).start()
        except RuntimeError as error:
            slots.release()
            client.refuse(f"the daemon {error}. Raise its limit on tasks.")

    def _answer(self, request: p.Request, client: Connection) -> None:
        with client.socket:
            try:
                self._handler(request, client)
            except EdgeIntoxError as error:
                client.refuse(str(error), is_about_a_profile=isinstance(error, ProfileError))
            except ConnectionError, TimeoutError:
                pass
            except Exception:  # a bug in one request must not end the serving of all others
                log.exception("a request failed")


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
def serving(path: Path, handler: Handler) -> Iterator[None]:
    try:
        path.unlink(missing_ok=True)
        server = _Server(path, handler)
    except OSError as error:
        raise DaemonError(f'cannot listen at "{path}": {error}. Set daemon.run_folder.') from error
    # It is never shut down, only left behind at exit, so it need not wake to check.
    threading.Thread(target=server.serve_forever, name="control", daemon=True).start()
    try:
        yield
    finally:
        path.unlink(missing_ok=True)
