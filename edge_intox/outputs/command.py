"""Runs a program for each message, with the message in its environment. No shell is involved."""

import logging
import os
import re
import shutil
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

import msgspec

from edge_intox.config import CommandConfig
from edge_intox.errors import OutputError
from edge_intox.events import Message, Summary, to_json
from edge_intox.outputs.envelope import Envelope
from edge_intox.outputs.output import Output, UnconfirmedError
from edge_intox.outputs.queue import Keep

# Linux reads this much of a script to find its interpreter.
SHEBANG_BYTES = 256

log = logging.getLogger(__name__)


class Command(Output):
    retry_s = 1.0
    keeps = Keep.RECORDS

    def __init__(self, config: CommandConfig) -> None:
        self._config = config
        self.heartbeat_s = config.heartbeat_s
        self._running: subprocess.Popen[bytes] | None = None
        self._last: Envelope | None = None
        self._status = 0

    def send(self, message: Envelope) -> None:
        # Not an alarm's late retry, or the summary of a trip that has ended.
        is_newer = not self._last or message.sequence >= self._last.sequence
        if is_newer and not isinstance(message.event, Summary):
            self._last = message
        # For other messages the status means little: `[ "$STATE" = alarm ] && ...` ends with 1.
        if (status := self._run(message.message())) and message.is_alarm:
            raise UnconfirmedError(
                f'"{self._config.arguments[0]}" ended with status {status}. '
                "Make it end with 0 once it has done its work."
            )

    def heartbeat(self) -> None:
        if self._last:
            self._run(self._last.heartbeat())

    def probe(self) -> str:
        if not (found := shutil.which(self._config.arguments[0])):
            raise OutputError(
                f'cannot run "{self._config.arguments[0]}". Give the program\'s path as the first '
                "of outputs.command.arguments, and make it executable."
            )
        if fault := _script_fault(found):
            raise OutputError(f'cannot run "{found}": {fault}')
        return f"{found} can be run"

    def close(self) -> None:
        if (running := self._running) and running.poll() is None:
            with suppress(ProcessLookupError):
                os.killpg(running.pid, signal.SIGKILL)

    def _run(self, message: Message) -> int:
        fields = msgspec.to_builtins(message) | {"json": to_json(message)}
        if isinstance(message, Summary):  # or a program that acts on the state would act again
            fields["final_state"] = fields.pop("state")
        variables = {f"EDGE_INTOX_{name.upper()}": _as_text(fields[name]) for name in fields}
        with self._start(variables) as self._running:
            try:
                status = self._running.wait(self._config.timeout_s)
            except subprocess.TimeoutExpired as error:
                self.close()
                raise UnconfirmedError(
                    f'"{self._config.arguments[0]}" was killed after {error.timeout:.0f} s. '
                    "Make it quicker, or raise outputs.command.timeout_s."
                ) from error
        if status not in (0, self._status):
            log.warning("output command: it ended with status %d", status)
        self._status = status or self._status
        self.is_confirmed = status == 0
        return status

    def _start(self, variables: dict[str, str]) -> subprocess.Popen[bytes]:
        self.probe()
        try:
            return subprocess.Popen(
                self._config.arguments,
                env=os.environ | variables,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,  # so that its children can be killed with it
            )
        except OSError as error:
            raise OutputError(
                f'cannot start "{self._config.arguments[0]}": {error.strerror}. Run it by hand as '
                "the daemon's user, and check that it was built for this system."
            ) from error


def _script_fault(program: str) -> str | None:
    """Why its first line cannot be run, with the cure. A binary is not judged."""
    try:
        with Path(program).open("rb") as file:
            head = file.read(SHEBANG_BYTES)
    except OSError:  # a binary runs even so
        return None
    line = os.fsdecode(head.partition(b"\n")[0])
    if not line.startswith("#!"):
        return None if b"\0" in head else "it names no interpreter. Begin it with #!/bin/sh."
    if line.endswith("\r"):
        return "it has Windows line endings (CRLF). Save it with LF, or run dos2unix on it."
    interpreter, *arguments = line[2:].split() or [""]
    needed = [interpreter]
    if interpreter.endswith("/env") and arguments and not re.search("^-|=", arguments[0]):
        needed.append(arguments[0])
    if missing := [each for each in needed if not shutil.which(each)]:
        return f'its interpreter "{missing[0]}" is missing. Install it, or mend the first line.'
    return None


def _as_text(value: object) -> str:
    if isinstance(value, tuple | list) and all(isinstance(each, str) for each in value):
        return "; ".join(value)
    if isinstance(value, tuple | list | dict | bool):
        return msgspec.json.encode(value).decode()
    return "" if value is None else str(value)
