import json
import os
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest

from edge_intox.daemon.trip_file import TripFile
from edge_intox.frontend.segmenter import speech_windows
from tests.daemon.van import Van
from tests.support import EDGE_INTOX, eventually, run

collect_ignore_glob = [] if sys.platform == "linux" else ["*"]

# The daemon, whole, but with standard input for a microphone, since a real one cannot be hurried.
HURRIED = """
import select, sys, types
import edge_intox.cli, numpy as np
from edge_intox.daemon import recovery

def capture(_):
    while True:
        has_audio = select.select([0], [], [], 0.05)[0]
        yield np.frombuffer(sys.stdin.buffer.raw.read(64000) if has_audio else b"", np.float32)

recovery.capture, recovery.look_again = capture, lambda: None
recovery.configured_microphone = lambda _: types.SimpleNamespace(name="stdin")
edge_intox.cli.main()
"""


@pytest.fixture(scope="session", autouse=True)
def _own_memory():
    """Trips are kept here, as under systemd, so that none is left in /dev/shm."""
    with (
        tempfile.TemporaryDirectory(dir="/dev/shm") as folder,
        pytest.MonkeyPatch.context() as patch,
    ):
        patch.setenv("RUNTIME_DIRECTORY", folder)
        yield


class Daemon:
    """`edge-intox daemon` as a process, and commands that are aimed at it."""

    def __init__(self, folder):
        self.config, self.socket = folder / "config.yaml", folder / "run/control.sock"
        self.profiles, self.process = folder / "profiles", None
        self._output, self._log = folder / "output", folder / "log"
        self.configure()

    def configure(self, **settings):
        # With no microphone asked for, it must not open the developer's.
        places = {"profiles": "profiles", "audio": {"device": "pulse"}}
        places["daemon"] = {"run_folder": "run", "vehicle": "van-7"}
        self.config.write_text(json.dumps(places | settings))

    def start(self, *options, env=None, stdout=None, hurried=False, prelude=""):
        program = [sys.executable, "-c", prelude + HURRIED] if hurried else [EDGE_INTOX]
        command = [*program, "daemon", "--config", self.config, *options]
        env = os.environ | {"PULSE_SERVER": "unix:/nonexistent"} | (env or {})
        with self._output.open("wb") as output, self._log.open("wb") as log:
            self.process = subprocess.Popen(
                command, env=env, stdin=subprocess.PIPE, stdout=stdout or output, stderr=log
            )
        eventually(self._answers)

    def hear(self, samples):
        """For one that is `hurried`. Return its status once it has heard them."""
        end_t = self.status()["t"] + len(samples) / 16000
        self.process.stdin.write(samples.tobytes())
        self.process.stdin.flush()
        eventually(lambda: self.status()["t"] > end_t - 1)
        return self.status()

    def tell(self, request, **fields):
        return self.ask(json.dumps({"request": request} | fields).encode() + b"\n")

    def memory_mib(self, field="RssAnon"):
        """By default its own data, without the pages of code that come and go."""
        lines = Path(f"/proc/{self.process.pid}/status").read_text().splitlines()
        return next(int(line.split()[1]) for line in lines if line.startswith(field)) / 1024

    def trip_file(self):
        return TripFile(self.socket.parent).path

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()
            self.process.stdin.close()

    def stop(self):
        self.process.terminate()
        assert self.process.wait(20) == 0
        self.process.stdin.close()
        assert "Traceback" not in self.log()

    def ask(self, line):
        with self.connect() as connection:
            connection.sendall(line)
            return json.loads(connection.makefile().readline())

    def connect(self):
        connection = socket.socket(socket.AF_UNIX)
        connection.settimeout(60)
        connection.connect(str(self.socket))
        return connection

    def status(self):
        return self.ask(b'{"request": "status"}\n')

    def run(self, *arguments, **options):
        return run(*arguments, "--config", self.config, **options)

    def printed(self, kind):
        events = map(json.loads, self._output.read_text().split("\n")[:-1])
        return [event for event in events if event["event"] == kind]

    def log(self):
        return self._log.read_text()

    def _answers(self):
        assert self.process.poll() is None, self.log()
        try:
            return self.status()
        except OSError:
            return None


@pytest.fixture
def daemon(short_folder):
    daemon = Daemon(short_folder)
    yield daemon
    daemon.kill()


@pytest.fixture
def other_daemon(short_folder):
    (short_folder / "other").mkdir()
    daemon = Daemon(short_folder / "other")
    yield daemon
    daemon.kill()


@pytest.fixture
def talk(wav):
    """Write a recording without its silences, since it will be played in real time."""

    def write(samples, name="talk.wav"):
        return wav(np.concatenate([window.samples for window in speech_windows(samples)]), name)

    return write


@pytest.fixture
def van(store, model, bea_speech, tmp_path, monkeypatch):
    store.save("bea", bea_speech, model)
    van = Van(tmp_path, store.folder)
    van.take_over_the_clock(monkeypatch)
    return van
