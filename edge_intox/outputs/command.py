"""Runs a program for each message, with the message in its environment. No shell is involved."""

import logging
import os
import shutil
import signal
import subprocess
from contextlib import suppress

import msgspec

from edge_intox.config import CommandConfig
from edge_intox.errors import OutputError
from edge_intox.events import Message, to_json
from edge_intox.outputs.envelope import Envelope
from edge_intox.outputs.output import Output

# A program that hangs may have done its work first, such as sending a text. So repeats are few.
ATTEMPTS = 3

log = logging.getLogger(__name__)


class Command(Output):
    retry_s = 1.0

    def __init__(self, config: CommandConfig) -> None:
        self._config = config
        self.heartbeat_s = config.heartbeat_s
        self._running: subprocess.Popen[bytes] | None = None
        self._last: Envelope | None = None
        self._attempts = self._status = 0

    def send(self, message: Envelope) -> None:
        self.probe()
        self._attempts = self._attempts + 1 if message is self._last else 1
        self._last = message
        if self._attempts <= ATTEMPTS:
            self._run(message.message())

    def heartbeat(self) -> None:
        if self._last:
            self._run(self._last.heartbeat())

    def probe(self) -> str:
        if not (found := shutil.which(self._config.arguments[0])):
            raise OutputError(
                f'cannot run "{self._config.arguments[0]}". Give the program\'s path as the first '
                "of outputs.command.arguments, and make it executable."
            )
        return f"{found} can be run"

    def close(self) -> None:
        if (running := self._running) and running.poll() is None:
            with suppress(ProcessLookupError):
                os.killpg(running.pid, signal.SIGKILL)

    def _run(self, message: Message) -> None:
        fields = msgspec.to_builtins(message) | {"json": to_json(message)}
        variables = {f"EDGE_INTOX_{name.upper()}": _as_text(fields[name]) for name in fields}
        with subprocess.Popen(
            self._config.arguments,
            env=os.environ | variables,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,  # so that its children can be killed with it
        ) as self._running:
            try:
                status = self._running.wait(self._config.timeout_s)
            except subprocess.TimeoutExpired as error:
                self.close()
                raise OutputError(
                    f'"{self._config.arguments[0]}" was killed after {error.timeout:.0f} s. '
                    "Make it quicker, or raise outputs.command.timeout_s."
                ) from error
        if status not in (0, self._status):
            log.warning("output command: it ended with status %d", status)
        self._status = status or self._status


def _as_text(value: object) -> str:
    if isinstance(value, tuple | list) and all(isinstance(each, str) for each in value):
        return "; ".join(value)
    if isinstance(value, tuple | list | dict | bool):
        return msgspec.json.encode(value).decode()
    return "" if value is None else str(value)
