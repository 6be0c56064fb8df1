"""The `fleet` commands at a large fleet's size. It needs mosquitto."""

import json
import os
import random
import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import chain
from pathlib import Path

import click
import sqlalchemy as sql
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from edge_intox.events import LikeBaseline, State, Summary, to_json
from edge_intox.fleet.database import Database
from edge_intox.fleet.tables import DAY_S, HOUR_S, as_utc, messages
from tools.bench.process import EDGE_INTOX, machine, measure, print_table

LIVE_PER_S, LIVE_S, BACKLOG = 2000, 20, 40_000
STATES = {State.BASELINE: 85, State.UNKNOWN: 10, State.SUSPECT: 4, State.ALARM: 1}
RANDOM_SHARE = 0.02


class Fleet:
    """Each van has one driver, and one trip a day. It shares no cues."""

    def __init__(self, folder: Path, vehicles: int, database: str) -> None:
        self.folder, self._vehicles, self._database = folder, vehicles, database
        self._rng, self._config = random.Random(0), folder / "office.yaml"
        with socket.create_server(("127.0.0.1", 0)) as free:
            self._port = free.getsockname()[1]
        broker = {"host": "127.0.0.1", "port": self._port, "tls": False}
        self._config.write_text(json.dumps({"outputs": {"mqtt": broker}}))

    def command(self, *words: object) -> list[str]:
        options = "--database", self._database, "--config", self._config
        return list(map(str, (EDGE_INTOX, "fleet", *words, *options)))

    def write_history(self, trips: int) -> None:
        """Every referral is tested, and a share of the rest."""
        with (
            (self.folder / "trips.jsonl").open("w") as lines,
            (self.folder / "tests.csv").open("w") as log,
        ):
            log.write("driver,time,bac_permille,reason\n")
            for index in range(trips):
                summary = self._summary(
                    index, time.time() - (trips - index) / self._vehicles * DAY_S
                )
                lines.write(f"{to_json(summary)}\n")
                is_referred = summary.state in (State.SUSPECT, State.ALARM)
                if is_referred or self._rng.random() < RANDOM_SHARE:
                    level = 0.9 * (self._rng.random() < (0.1 if is_referred else 0.005))
                    reason = "referred" if is_referred else "random"
                    log.write(f"{summary.driver},{summary.ended_utc},{level},{reason}\n")

    def collect(self) -> Iterator[tuple[str, str]]:
        with self._broker() as van:
            with self._collector():
                started, stored = time.time(), self._send(van, LIVE_PER_S * LIVE_S, LIVE_PER_S)
                sent = time.time()
                self._wait_for(stored, since=started)
                rate = f"{stored / (sent - started):,.0f} a second for {LIVE_S} s"
                yield f"`collect`, {rate}", f"the last is stored {time.time() - sent:.1f} s later"
            self._send(van, BACKLOG)
            started = time.time()
            with self._collector():
                self._wait_for(BACKLOG, since=started)
                rate = f"{BACKLOG / (time.time() - started):,.0f} a second, with its start"
                yield f"`collect`, a backlog of {BACKLOG:,}", rate

    def _summary(self, index: int, ended: float) -> Summary:
        (state,), van = (
            self._rng.choices(list(STATES), list(STATES.values())),
            index % self._vehicles,
        )
        return Summary(
            file=None,
            driver=f"driver-{van}",
            state=state,
            alarms=int(state is State.ALARM),
            evidence=None,
            windows=90,
            seconds=8 * HOUR_S,
            basis="simulated",
            reasons=("sounds like this driver's enrollment",),
            skipped={},
            reason_codes=(LikeBaseline(),),
            began_utc=as_utc(ended - 8 * HOUR_S),
            ended_utc=as_utc(ended),
            utc=as_utc(ended),
            vehicle=f"van-{van}",
            trip=self._rng.randbytes(6).hex(),
            sequence=index,
            model="0" * 12,
        )

    def _send(self, van: Client, count: int, per_s: float = float("inf")) -> int:
        started = time.monotonic()
        for index in range(count):
            summary = self._summary(index, time.time())
            sent = van.publish(f"edge-intox/{summary.vehicle}/summary", to_json(summary), 1)
            if index % 100 == 99 or index == count - 1:
                sent.wait_for_publish()
                time.sleep(max(started + index / per_s - time.monotonic(), 0))
        return count

    def _wait_for(self, count: int, since: float) -> None:
        is_new = (messages.c.seen > since - HOUR_S) & (messages.c.stored > since)
        with closing(Database(self._database)) as database:
            while True:
                with database.reading() as connection:
                    if (
                        connection.scalar(sql.select(sql.func.count()).where(is_new)) or 0
                    ) >= count:
                        return
                time.sleep(0.2)

    @contextmanager
    def _collector(self) -> Iterator[None]:
        with subprocess.Popen(
            self.command("collect"), stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
        ) as process:
            try:
                while process.stderr and not process.stderr.readline().startswith(b"collecting"):
                    if process.poll() is not None:
                        raise SystemExit("the collector has failed")
                yield
            finally:
                process.terminate()

    @contextmanager
    def _broker(self) -> Iterator[Client]:
        settings = f"listener {self._port} 127.0.0.1\nallow_anonymous true\n"
        settings += "max_queued_messages 0\nset_tcp_nodelay true\n"
        (path := self.folder / "mosquitto.conf").write_text(settings)
        program = shutil.which("mosquitto", path=f"{os.environ['PATH']}:/usr/sbin") or "mosquitto"
        with subprocess.Popen([program, "-c", path], stderr=subprocess.DEVNULL) as process:
            van = Client(CallbackAPIVersion.VERSION2)
            van.max_inflight_messages = 100
            van.connect_async("127.0.0.1", self._port)
            van.loop_start()
            try:
                while not van.is_connected():
                    time.sleep(0.1)
                yield van
            finally:
                van.disconnect()
                process.terminate()


@click.command()
@click.option("--vehicles", default=10_000, show_default=True)
@click.option("--trips", default=1_000_000, show_default=True)
@click.option("--database", metavar="URL", help="An empty one; by default, a SQLite file.")
def main(vehicles: int, trips: int, database: str | None) -> None:
    print(f"On {machine()}: {vehicles:,} vehicles, {trips:,} trips.")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        fleet = Fleet(folder, vehicles, database or str(folder / "fleet.db"))
        fleet.write_history(trips)

        def timed(*steps: list[object]) -> Iterator[tuple[str, str]]:
            for words in steps:
                run = measure(fleet.command(*words))
                label = " ".join(each for each in words if isinstance(each, str))
                yield f"`{label}`", f"{run.wall_s:.2f} s, {run.peak_mib:.0f} MiB"

        first = timed(
            ["import", folder / "trips.jsonl"],
            ["outcomes", folder / "tests.csv"],
            ["status"],
            ["status", "--json"],
            ["report", folder / "report.html"],
            ["exclusions", folder],
            ["export", "driver-1"],
        )
        print_table(
            ("`fleet`", "Takes"), chain(first, fleet.collect(), timed(["forget", "driver-1"]))
        )


if __name__ == "__main__":
    main()
