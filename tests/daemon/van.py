"""A van's `TripRunner`, on a board whose time and power are the test's."""

import json
import shutil
import types
from datetime import UTC, datetime, timedelta

from msgspec.structs import replace

from edge_intox import clock
from edge_intox.audio import duration_s
from edge_intox.audio.blocks import in_blocks
from edge_intox.config import (
    CommandConfig,
    Config,
    DaemonConfig,
    OutputsConfig,
    TripConfig,
)
from edge_intox.daemon.keeper import TripKeeper
from edge_intox.daemon.recovery import Closed
from edge_intox.daemon.resources import Resources
from edge_intox.daemon.runner import TripRunner
from edge_intox.daemon.trip_file import TripFile
from edge_intox.daemon.trip_on_disk import TripOnDisk, trips_folder
from edge_intox.events import to_json
from edge_intox.outputs.envelope import Published
from edge_intox.outputs.publisher import Publisher
from tests.support import hiss

MORNING = datetime(2030, 3, 4, 6, tzinfo=UTC)
MINUTE, HOUR = 60, 3600


class Van(Publisher):
    """It notes what the outputs are sent."""

    def __init__(self, folder, profiles):
        super().__init__()
        self.sent, self.has_clock, self._folder = [], True, folder
        self._boots, self._uptime_s, self._booted = 0, 10.0, MORNING - timedelta(seconds=10)
        self.config = Config(
            profiles,
            trip=TripConfig(keep_on_disk=True),
            daemon=DaemonConfig(folder / "run", state_folder=folder / "card"),
            outputs=OutputsConfig(command=CommandConfig(("true",))),
        )

    def publish(self, message, *, only_at_the_device=False):
        if isinstance(message.event, Published) and not only_at_the_device:
            self.sent.append(json.loads(to_json(message.message())))

    def is_undelivered(self, record):
        return True

    def take_over_the_clock(self, monkeypatch):
        def utc_at(then_s):
            return self._booted + timedelta(seconds=then_s) if self.has_clock else None

        monkeypatch.setattr(
            clock, "time", types.SimpleNamespace(clock_gettime=lambda _: self._uptime_s)
        )
        monkeypatch.setattr(clock, "boot", lambda: str(self._boots))
        monkeypatch.setattr(clock, "utc_at", utc_at)

    def boot(self, **settings):
        self.config = replace(self.config, **settings)
        self.config.daemon.run_folder.mkdir(exist_ok=True)
        disk = TripOnDisk(trips_folder(self.config) / "van.json")
        keeper = TripKeeper(TripFile(self.config.daemon.run_folder), disk)
        self.runner = TripRunner(Resources.load(self.config), self, keeper)
        self.hear(hiss(2))

    def cut_power(self, seconds):
        shutil.rmtree(self.config.daemon.run_folder)
        self._booted += timedelta(seconds=self._uptime_s + seconds - 10)
        self._boots, self._uptime_s = self._boots + 1, 10.0

    def hear(self, *audio):
        for block in in_blocks(audio, 10 * 16000):
            self._pass(block)

    def stand(self, seconds):
        self.runner.stop_ignition()
        self._pass(Closed(seconds, None))

    def stop_for(self, seconds):
        self.stand(seconds)
        self.runner.start_ignition()
        self.hear(hiss(2))

    def messages(self, kind):
        """Each once, as a receiver would keep them."""
        firsts = {(m["trip"], m["sequence"]): m for m in reversed(self.sent)}
        return [each for each in reversed(firsts.values()) if each["event"] == kind]

    def on_the_card(self):
        return b"".join(path.read_bytes() for path in (self._folder / "card").rglob("*.json"))

    @property
    def state(self):
        return self.runner.summary().state

    def _pass(self, block):
        self._uptime_s += duration_s(block)
        self.runner.hear(block)
