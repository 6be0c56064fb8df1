"""What is at the far end of the outputs."""

import getpass
import json
import os
import shutil
import signal
import socket
import subprocess
import threading
import time
from contextlib import contextmanager, suppress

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
            self.port, self.plain_port = a.getsockname()[1], b.getsockname()[1]
        certify = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key"
        certify += " -out certificate -subj /CN=broker -addext subjectAltName=IP:127.0.0.1"
        for command in certify.split(), ["mosquitto_passwd", "-c", "-b", "users", "van", PASSWORD]:
            subprocess.run(command, cwd=folder, check=True, capture_output=True)
        (folder / "password").write_text(PASSWORD + "\r\n", "utf-8-sig")
        (folder / "password").chmod(0o600)
        self.settings = {
            "host": "127.0.0.1",
            "port": self.port,
            "ca_file": str(folder / "certificate"),
            "username": "van",
            "password_file": str(folder / "password"),
        }

    def start(self, general="", listener="", acl=None):
        """With lines for mosquitto.conf, and an ACL for the daemon's port."""
        if acl is not None:
            (self._folder / "acl").write_text(f"user van\n{acl}\n")
            listener += "\nacl_file acl"
        (self._folder / "mosquitto.conf").write_text(
            f"user {getpass.getuser()}\nper_listener_settings true\n{general}\n"
            f"listener {self.port} 127.0.0.1\npassword_file users\n"
            f"certfile certificate\nkeyfile key\n{listener}\n"
            f"listener {self.plain_port} 127.0.0.1\nallow_anonymous true\n"
        )

        def is_up():
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", self.plain_port)) == 0

        command = [MOSQUITTO, "-c", "mosquitto.conf"]
        self._process = subprocess.Popen(command, cwd=self._folder, stderr=subprocess.DEVNULL)
        eventually(is_up)

    def stop(self, how=signal.SIGKILL):
        self._process.send_signal(how)
        self._process.wait()

    def change_acl(self, acl):
        """Its clients stay connected."""
        (self._folder / "acl").write_text(f"user van\n{acl}\n")
        self._process.send_signal(signal.SIGHUP)
        time.sleep(0.5)

    def restart(self, **options):
        self.stop()
        self.start(**options)

    @contextmanager
    def subscription(self):
        """Yield a list that fills with (topic, payload, was retained)."""
        received, ready = [], []
        client = Client(CallbackAPIVersion.VERSION2)
        client.on_message = lambda _, __, m: received.append(
            (m.topic, m.payload.decode(), m.retain)
        )
        client.on_subscribe = lambda *_: ready.append(True)
        client.connect("127.0.0.1", self.plain_port)
        client.subscribe("#", 1)
        client.loop_start()
        try:
            eventually(lambda: ready)
            yield received
        finally:
            client.disconnect()


class Link:
    """A mobile link to a port on the loopback: a proxy that can be slow, stalled or dead."""

    def __init__(self, port):
        self.handshake_s = 0  # how long each new connection is held up
        self.is_dead = False  # new connections are hung up on
        self.refusal_of_version_5 = None  # what a broker of 3.1.1 answers, without TLS
        self.up, self.down = threading.Event(), threading.Event()  # while clear, data waits
        self.up.set(), self.down.set()
        self.connections = 0
        self._far_port, self._sockets = port, []
        self._server = socket.create_server(("127.0.0.1", 0))
        self.port = self._server.getsockname()[1]
        threading.Thread(target=self._accept, daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._sockets.append(self._server)
        self.cut()

    def cut(self):
        sockets, self._sockets = self._sockets, []
        for each in sockets:
            with suppress(OSError), each:
                each.shutdown(socket.SHUT_RDWR)
        self.up.set(), self.down.set()

    def _accept(self):
        with suppress(OSError):
            while True:
                self._sockets.append(near := self._server.accept()[0])
                arguments = [near, self.handshake_s]
                self.connections += 1
                threading.Thread(target=self._join, args=arguments, daemon=True).start()

    def _join(self, near, handshake_s):
        with suppress(OSError):
            first = near.recv(4096)
            if self.refusal_of_version_5 is not None and b"MQTT\x05" in first:
                near.sendall(self.refusal_of_version_5)
            elif not self.is_dead:
                time.sleep(handshake_s)
                self._sockets.append(far := socket.create_connection(("127.0.0.1", self._far_port)))
                far.sendall(first)
                threading.Thread(target=_carry, args=[far, near, self.down], daemon=True).start()
                _carry(near, far, self.up)
                return
            near.shutdown(socket.SHUT_RDWR)


def _carry(source, sink, flowing):
    with suppress(OSError):
        while data := source.recv(4096):
            flowing.wait()
            sink.sendall(data)
    with suppress(OSError):
        sink.shutdown(socket.SHUT_WR)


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
