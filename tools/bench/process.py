"""Measures whole processes.

A child's peak memory is never less than its parent's, so whoever calls this must stay small: all
that needs numpy runs in a process of its own.
"""

import json
import os
import platform
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

Command = Sequence[object]

EDGE_INTOX = Path(sys.executable).with_name("edge-intox")


class Run(NamedTuple):
    cpu_s: float  # with its workers'
    wall_s: float
    peak_mib: float  # of the largest process
    output: bytes

    def result(self) -> Any:
        return json.loads(self.output.splitlines()[-1])


def script(name: str, *arguments: object) -> Command:
    return [sys.executable, "-m", f"tools.bench.{name}", *arguments]


def measure(command: Command, stop_after_s: float | None = None) -> Run:
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1", "ORT_DISABLE_TELEMETRY": "1"}
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as log:
        started = time.perf_counter()
        child = subprocess.Popen(
            list(map(str, command)), stdout=output, stderr=log, env=environment
        )
        stopper = threading.Timer(stop_after_s or threading.TIMEOUT_MAX, child.terminate)
        stopper.daemon = True
        stopper.start()
        _, child.returncode, usage = os.wait4(child.pid, 0)
        wall_s = time.perf_counter() - started
        stopper.cancel()
        output.seek(0)
        log.seek(0)
        if child.returncode:
            raise SystemExit(f"{log.read().decode()}failed: {' '.join(map(str, command[:8]))}")
        peak_mib = usage.ru_maxrss / (1 << 20 if sys.platform == "darwin" else 1 << 10)
        return Run(usage.ru_utime + usage.ru_stime, wall_s, peak_mib, output.read())


def machine() -> str:
    return f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}"


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """In Markdown, each row as soon as it is known."""
    print(f"\n| {' | '.join(header)} |\n{'|---' * len(header)}|", flush=True)
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)
