"""A fleet's office as the tests use it: its databases, its commands, and what vans send to it."""

import json
import os
import shutil
import signal
import socket
import subprocess
import time
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

import psycopg
import sqlalchemy
from click.testing import CliRunner

from edge_intox.cli import program
from edge_intox.fleet.database import Database
from tests.support import EDGE_INTOX, eventually

_SEARCHED = [os.environ["PATH"], *map(str, Path("/usr/lib/postgresql").glob("*/bin"))]
POSTGRES, INITDB = (shutil.which(name, path=":".join(_SEARCHED)) for name in ("postgres", "initdb"))
NOW = int(time.time())
HOUR, DAY = 3600, 86400


class Postgres:
    """A server of its own on the loopback. It refuses to run as root."""

    def __init__(self, folder):
        self._options = {"cwd": folder, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        if os.geteuid() == 0:
            shutil.chown(folder, "nobody")
            self._options["user"] = "nobody"
        with socket.create_server(("127.0.0.1", 0)) as free:
            self._port = free.getsockname()[1]
        self.url = f"postgresql://office@127.0.0.1:{self._port}/postgres"
        options = "--no-sync", "--auth=trust", "--username=office", "--encoding=UTF8", "--locale=C"
        subprocess.run([INITDB, *options, "data"], check=True, **self._options)
        self.start()

    def start(self):
        command = [POSTGRES, "-D", "data", "-p", str(self._port), "-h", "127.0.0.1", "-k", ""]

        def answers():
            with suppress(psycopg.OperationalError), psycopg.connect(self.url):
                return True

        self._process = subprocess.Popen(command, **self._options)
        eventually(answers)

    def crash(self):
        """Every process quits at once, and the next start has to recover."""
        self._process.send_signal(signal.SIGQUIT)
        self._process.wait()

    def emptied(self):
        with psycopg.connect(self.url, autocommit=True) as connection:
            connection.execute("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
        return self.url


class Office:
    def __init__(self, folder, place):
        self.folder, self.place, self.config = folder, str(place), folder / "office.yaml"
        self.configure()

    def configure(self, **settings):
        settings["fleet"] = {"random_share": 0} | settings.get("fleet", {})
        self.config.write_text(json.dumps(settings))

    def arguments(self, *words):
        return ["fleet", *map(str, words), "--database", self.place, "--config", str(self.config)]

    def __call__(self, *words, stdin=None):
        """In this process, so an error is raised."""
        options = {"input": stdin, "catch_exceptions": False, "standalone_mode": False}
        result = CliRunner().invoke(program, self.arguments(*words), **options)
        assert not result.return_value, result.output
        return result.output

    def json(self, *words):
        return json.loads(self(*words, "--json"))

    def take(self, *messages):
        return self("import", "-", stdin="".join(f"{json.dumps(each)}\n" for each in messages))

    def log(self, *rows, header="driver,time,bac_permille,reason,trip", options=()):
        lines = [header, *(",".join(map(str, row)) for row in rows)]
        (path := self.folder / "log.csv").write_text("\n".join(lines))
        return self("outcomes", path, *options)

    def held(self, driver):
        return [json.loads(line) for line in self("export", driver).splitlines() if line[0] == "{"]

    def to_test(self):
        return [(each["driver"], each["why"]) for each in self.json("status")["to_test"]]

    def rows(self, query):
        with closing(Database(self.place)) as database, database.reading() as connection:
            return [tuple(row) for row in connection.execute(sqlalchemy.text(query))]

    def count(self):
        return self.rows("SELECT count(*) FROM fleet_messages")[0][0]

    @contextmanager
    def collecting(self):
        log = self.folder / "collector.log"
        with log.open("wb") as file:
            process = subprocess.Popen(
                [EDGE_INTOX, *self.arguments("collect")], stdout=file, stderr=file
            )
        try:
            eventually(lambda: "collecting" in log.read_text() or process.poll() is not None)
            assert process.poll() is None, log.read_text()
            yield process
        finally:
            process.kill()
            process.wait()
        assert "Traceback" not in log.read_text()


def utc(ago_s):
    return None if ago_s is None else datetime.fromtimestamp(NOW - ago_s, UTC).isoformat()


def _stamp(event, trip, sequence, ago_s, fields):
    stamp = {"vehicle": "van-1", "trip": trip, "sequence": sequence, "utc": utc(ago_s)}
    return {"event": event, "schema": 1, **stamp, "model": "m", "version": "0.3.0"} | fields


def state(driver, state, trip="t1", sequence=1, ago_s=600, **fields):
    said = {"t": 0, "driver": driver, "state": state, "reasons": [], "reason_codes": []}
    return _stamp("state", trip, sequence, ago_s, said | fields)


def released(*arguments, **fields):
    """A state as release 0.2.0 sends it."""
    later = "schema", "model", "version", "reason_codes"
    return {key: value for key, value in state(*arguments, **fields).items() if key not in later}


def health(status, trip="t1", sequence=2, ago_s=600, **fields):
    return _stamp(
        "health", trip, sequence, ago_s, {"t": 0, "status": status, "detail": ""} | fields
    )


def summary(driver, verdict, trip="t1", sequence=9, ago_s=300, length_s=HOUR, **fields):
    began = utc(None if ago_s is None else ago_s + length_s)
    ended = {"event": "summary", "began_utc": began, "ended_utc": utc(ago_s), "kind": "trip"}
    ended["alarms"] = int(verdict == "alarm")
    return state(driver, verdict, trip, sequence, ago_s, **(ended | fields))
