"""Ways to use the product as its users do."""

import fcntl
import json
import os
import pty
import re
import select
import signal
import subprocess
import sys
import termios
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import pyte

from edge_intox import Detector
from edge_intox.events import StateChanged

ROOT = Path(__file__).parent.parent
EDGE_INTOX = str(Path(sys.executable).with_name("edge-intox"))


def run(*arguments, env=None, stdin=None, status=0):
    command = [EDGE_INTOX, *map(str, arguments)]
    result = subprocess.run(
        command, input=stdin or b"", capture_output=True, env=os.environ | (env or {}), timeout=600
    )
    result.stdout, result.stderr = result.stdout.decode(), result.stderr.decode()
    assert result.returncode == status, result.stderr
    return result


def run_json(*arguments, **options):
    return [json.loads(line) for line in run(*arguments, "--json", **options).stdout.splitlines()]


def refusal(*arguments, **options):
    """Return the one line with which a command exits 2."""
    (line,) = run(*arguments, status=2, **options).stderr.splitlines()
    assert line.startswith("error: ")
    return line


class Terminal:
    """A command in a pseudo-terminal of 80 columns, with the keyboard that sends Ctrl-C."""

    def __init__(self, *arguments, env=None):
        def take_the_terminal():
            fcntl.ioctl(0, termios.TIOCSCTTY, 0)
            signal.signal(signal.SIGINT, signal.SIG_DFL)

        self._keyboard, far = pty.openpty()
        termios.tcsetwinsize(far, (40, 80))
        self._screen = pyte.Screen(80, 40)
        self._stream = pyte.ByteStream(self._screen)
        self.process = subprocess.Popen(
            [EDGE_INTOX, *map(str, arguments)],
            stdin=far,
            stdout=far,
            stderr=far,
            env=os.environ | {"TERM": "xterm", "PYTHONUTF8": "1", "COLUMNS": "80"} | (env or {}),
            start_new_session=True,
            preexec_fn=take_the_terminal,
        )
        os.close(far)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        os.close(self._keyboard)

    def type(self, keys):
        os.write(self._keyboard, keys.encode())

    def screen(self):
        with suppress(OSError):  # once the command has ended
            while select.select([self._keyboard], [], [], 0)[0] and (
                data := os.read(self._keyboard, 1 << 16)
            ):
                self._stream.feed(data)
        return "\n".join(line.rstrip() for line in self._screen.display).rstrip()

    def showing(self, pattern, within_s=60):
        """Return the screen, once it matches."""
        return eventually(lambda: re.search(pattern, self.screen(), re.DOTALL), within_s).string

    def ending(self):
        eventually(lambda: (self.screen(), self.process.poll())[1] is not None, within_s=120)
        return self.process.returncode, self.screen()


def trip(model, profiles, *audio, **options):
    """Return the events and the summary of one stream."""
    detector = Detector(model, *profiles, **options)
    return list(detector.run(audio)), detector.summary()


def states(events):
    return [event.state for event in events if isinstance(event, StateChanged)]


def hiss(seconds, level=0.003):
    return np.random.default_rng(0).normal(0, level, int(seconds * 16000)).astype(np.float32)


def silence(seconds):
    return np.zeros(int(seconds * 16000), np.float32)


def eventually(condition, within_s=30):
    """Return the condition's first true value."""
    deadline = time.monotonic() + within_s
    while not (value := condition()):
        assert time.monotonic() < deadline, f"not within {within_s} s"
        time.sleep(0.05)
    return value


class VirtualMicrophone:
    """A real PortAudio input: the monitor of a private PulseAudio server's null sink."""

    def __init__(self, home):
        self.env = {
            "HOME": home,
            "XDG_RUNTIME_DIR": home,
            "PULSE_SERVER": f"unix:{home}/pulse/native",
            "PULSE_SOURCE": "cabin.monitor",
            "PULSE_SINK": "cabin",
        }
        self._processes = []

    def plug_in(self):
        sink = "module-null-sink sink_name=cabin rate=48000 norewinds=1"
        options = "-n", "--daemonize=no", "--exit-idle-time=-1"
        modules = (
            "module-native-protocol-unix",
            sink,
            "module-null-sink sink_name=speaker norewinds=1",
        )
        self._start("pulseaudio", *options, *(f"--load={each}" for each in modules))
        eventually(lambda: self._start("pactl", "info").wait() == 0)

    def play(self, path):
        return self._start("paplay", "-d", "cabin", path)

    def record_speaker(self, path):
        """What is played with PULSE_SINK=speaker, which the microphone does not hear."""
        form = "--format=float32le", "--rate=16000", "--channels=1", "--latency-msec=100"
        self._start("parec", "--device=speaker.monitor", "--raw", *form, path)

    def is_open(self):
        command = ["pactl", "list", "short", "source-outputs"]
        return bool(subprocess.check_output(command, env=os.environ | self.env))

    def unplug(self):
        while self._processes:
            (process := self._processes.pop()).kill()
            process.wait()

    def _start(self, *command):
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        self._processes.append(subprocess.Popen(command, env=os.environ | self.env, **quiet))
        return self._processes[-1]
