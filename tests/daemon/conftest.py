import json
import os
import socket
import subprocess
import sys

import numpy as np
import pytest

from edge_intox.frontend.segmenter import speech_windows
from tests.support import EDGE_INTOX, eventually, run

collect_ignore_glob = [] if sys.platform == "linux" else ["*"]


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

    def start(self, *options, env=None, stdout=None):
        command = [EDGE_INTOX, "daemon", "--config", self.config, *options]
        env = os.environ | {"PULSE_SERVER": "unix:/nonexistent"} | (env or {})
        with self._output.open("wb") as output, self._log.open("wb") as log:
            self.process = subprocess.Popen(command, env=env, stdout=stdout or output, stderr=log)
        eventually(self._answers)

    def stop(self):
        self.process.terminate()
        assert self.process.wait(20) == 0
        assert "Traceback" not in self.log()

    def ask(self, line):
        with self.connect() as connection:
            connection.sendall(line)
            return json.loads(connection.makefile().readline())

    def connect(self):
        connection = socket.socket(socket.AF_UNIX)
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
    if daemon.process:
        daemon.process.kill()
        daemon.process.wait()


@pytest.fixture
def talk(wav):
    """Write a recording without its silences, since it will be played in real time."""

    def write(samples, name="talk.wav"):
        return wav(np.concatenate([window.samples for window in speech_windows(samples)]), name)

    return write
