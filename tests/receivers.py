"""What is at the far end of the outputs."""

import getpass
import json
import os
import shutil
import socket
import subprocess
from contextlib import contextmanager

from paho.mqtt.client import CallbackAPIVersion, Client

from tests.support import eventually

MOSQUITTO = shutil.which("mosquitto", path=f"{os.environ['PATH']}:/usr/sbin")
PASSWORD = "open sésame"


class Broker:
    """mosquitto on the loopback: TLS and a password for the daemon, a plain port for the test."""

    def __init__(self, folder):
        self._folder, self._process = folder, None
        with (
            socket.create_server(("127.0.0.1", 0)) as a,
            socket.create_server(("127.0.0.1", 0)) as b,
        ):
            self.port, self._plain_port = a.getsockname()[1], b.getsockname()[1]
        certify = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key"
        certify += " -out certificate -subj /CN=broker -addext subjectAltName=IP:127.0.0.1"
        for command in certify.split(), ["mosquitto_passwd", "-c", "-b", "users", "van", PASSWORD]:
            subprocess.run(command, cwd=folder, check=True, capture_output=True)
        (folder / "password").write_text(PASSWORD + "\r\n", "utf-8-sig")
        (folder / "password").chmod(0o600)
        (folder / "mosquitto.conf").write_text(
            f"user {getpass.getuser()}\nper_listener_settings true\n"
            f"listener {self.port} 127.0.0.1\npassword_file users\n"
            "certfile certificate\nkeyfile key\n"
            f"listener {self._plain_port} 127.0.0.1\nallow_anonymous true\n"
        )
        self.settings = {
            "host": "127.0.0.1",
            "port": self.port,
            "ca_file": str(folder / "certificate"),
            "username": "van",
            "password_file": str(folder / "password"),
        }

    def start(self):
        def is_up():
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", self._plain_port)) == 0

        command = [MOSQUITTO, "-c", "mosquitto.conf"]
        self._process = subprocess.Popen(command, cwd=self._folder, stderr=subprocess.DEVNULL)
        eventually(is_up)

    def stop(self):
        self._process.kill()
        self._process.wait()

    @contextmanager
    def subscription(self):
        """Yield a list that fills with (topic, payload, was retained)."""
        received, ready = [], []
        client = Client(CallbackAPIVersion.VERSION2)
        client.on_message = lambda _, __, m: received.append(
            (m.topic, m.payload.decode(), m.retain)
        )
        client.on_subscribe = lambda *_: ready.append(True)
        client.connect("127.0.0.1", self._plain_port)
        client.subscribe("#", 1)
        client.loop_start()
        try:
            eventually(lambda: ready)
            yield received
        finally:
            client.disconnect()


def payloads(received, leaf):
    found = [payload for topic, payload, _ in received if topic.endswith(f"/{leaf}")]
    return found if leaf == "availability" else list(map(json.loads, found))


class Hook:
    """A script that notes each event, but hangs instead while the file `stuck` exists."""

    def __init__(self, folder):
        self.path, self.stuck, self._notes = folder / "hook", folder / "stuck", folder / "notes"
        self._notes.touch()
        self.path.write_text(
            f'#!/bin/sh\n[ -e "{self.stuck}" ] && {{ sleep 99 & echo $! >"{self.stuck}"; wait; }}\n'
            f'printf "%s\\n" "$EDGE_INTOX_JSON" >>"{self._notes}"\n'
        )
        self.path.chmod(0o755)
        self.settings = {"arguments": [str(self.path)]}

    def heard(self, kind):
        events = map(json.loads, self._notes.read_text().split("\n")[:-1])
        return [event for event in events if event["event"] == kind]
