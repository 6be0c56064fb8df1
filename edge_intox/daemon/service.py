"""The daemon: one loop that listens, and one thread beside it that reloads."""

import logging
import os
import queue
import signal
import threading
from collections.abc import Callable, Iterable
from contextlib import closing, suppress
from functools import reduce
from pathlib import Path

from msgspec.structs import asdict

from edge_intox.audio import Block
from edge_intox.config import Config, config_file, state_name
from edge_intox.daemon.checking import DaemonCheck
from edge_intox.daemon.discovery import config_name
from edge_intox.daemon.erasure import delete_driver
from edge_intox.daemon.keeper import TripKeeper
from edge_intox.daemon.protocol import Status, run_folder
from edge_intox.daemon.recovery import Microphone
from edge_intox.daemon.resources import Resources
from edge_intox.daemon.runner import TripRunner
from edge_intox.daemon.systemd import Notifier
from edge_intox.daemon.trip_file import TripFile
from edge_intox.daemon.trip_on_disk import TripOnDisk, trips_folder
from edge_intox.errors import ConfigError, EdgeIntoxError, extra
from edge_intox.events import Problem, Progress, Summary
from edge_intox.memory import keep_heap_small, release_startup_code, trim_heap
from edge_intox.outputs.publisher import Publisher, configured_outputs
from edge_intox.outputs.stream import Stream
from edge_intox.outputs.worker import OutputWorker

# Profiles that appear in the folder by any other way than the socket are noticed this soon.
LOOK_EVERY_S = 2.0
# Many profiles are checked and rebuilt in turns of this length, with a rest for other requests.
TURN_S, REST_S = 0.5, 0.05

FAILURES = ("check_failed", "button_failed")

log = logging.getLogger(__name__)


class Service:
    def __init__(
        self,
        read_config: Callable[[], Config],
        config: Config,
        as_json: bool,
        config_option: Path | None = None,
    ) -> None:
        keep_heap_small()
        self.read_config, self._config_option = read_config, config_option
        self._is_stopping = False
        # Each wakes the second thread, and True has it reload. This is safe in a signal handler.
        self._wakeups: queue.SimpleQueue[bool] = queue.SimpleQueue()
        signal.signal(signal.SIGHUP, lambda *_: self._wakeups.put(True))
        signal.signal(signal.SIGTERM, self._stop)
        signal.signal(signal.SIGINT, self._stop)

        self._systemd = Notifier()
        self._reloading, self._learning = threading.Lock(), threading.Lock()
        self._refused: str | None = None
        disk = TripOnDisk(trips_folder(config) / f"{state_name(config_file(config_option))}.json")
        self._keeper = TripKeeper(TripFile(run_folder(config)), disk)
        self._button: threading.Thread | None = None
        self.publisher = Publisher()
        resources = Resources.load(config)
        outputs = configured_outputs(config, resources.vehicle)
        self._outputs: dict[str, OutputWorker] = {
            k: self.publisher.add(k, v) for k, v in outputs.items()
        }
        if as_json:
            self.publisher.add("--json", Stream(lambda line: os.write(1, line)))
        self.runner = TripRunner(resources, self.publisher, self._keeper)
        # Its trip must leave the history at once: the power may be about to go.
        self.runner.on_alarm = lambda: self._wakeups.put(False)
        self.microphone = Microphone(
            lambda: self.runner.resources.config.audio, self.runner.wants_audio
        )

    def run(self, source: Iterable[Block]) -> None:
        release_startup_code()
        threading.Thread(target=self._keep_current, name="reload", daemon=True).start()
        microphone = None
        for block in source:
            if microphone != (microphone := self.microphone.name):
                release_startup_code()  # PortAudio tries every ALSA plugin as it looks for one
            self.runner.hear(block)
            self._systemd.alive(f"{self.runner.health.status}: {self.runner.health.detail}")
            if self._is_stopping:
                break
        self._systemd.send("STOPPING=1")
        self.runner.stop()
        self._learn(now=True)
        self.publisher.retire(self.publisher.workers)
        self.runner.note_deliveries()

    def status(self) -> Status:
        runner, resources, summary = self.runner, self.runner.resources, self.runner.summary()
        problems = [self._refused, *self._keeper.faults, *resources.problems.values()]
        problems += [e.detail for e in runner.health.problems or () if e.code in FAILURES]
        file = config_file(self._config_option)
        return Status(
            summary.state,
            summary.driver,
            summary.reasons,
            summary.basis,
            health=runner.health.status,
            detail=runner.health.detail,
            paused=runner.paused,
            t=summary.seconds,
            windows=summary.windows,
            vehicle=resources.vehicle,
            trip=runner.trip,
            microphone=self.microphone.name,
            profiles=str(resources.store.folder.resolve()),
            drivers=list(resources.stamps),
            outputs={name: worker.fault or "ok" for name, worker in self._outputs.items()},
            problems=[problem for problem in problems if problem],
            reason_codes=summary.reason_codes,
            config=config_name(file) if file else None,
            stopped=runner.is_stopped,
            loading=len(resources.unchecked),
            **asdict(resources.versions),
        )

    def reload(self) -> str | None:
        """Return why not, if it is refused."""
        with self._reloading:
            try:
                self._reload()
                self._refused = None
                self.runner.mended("configuration_refused")
            except (EdgeIntoxError, OSError) as error:
                self._refused = f"not reloaded, so the old settings hold: {error}"
                self.runner.report(Problem("configuration_refused", self._refused))
            log.warning("%s", self._refused or "reloaded")
            return self._refused

    def reload_profiles(self) -> None:
        with self._reloading:
            self._reload_profiles()

    def delete(self, name: str) -> None:
        with self._reloading:
            try:
                delete_driver(self.runner.resources.store, name, self.runner.forget)
            finally:
                self._reload_profiles()

    def erase_history(self, name: str) -> None:
        """The trip in progress would otherwise be stored again."""
        store = self.runner.resources.store
        with self._learning:
            self.runner.leave_out_of_learning(store.name(name))
            store.erase_history(name)

    def reload_history(self, *names: str) -> None:
        with self._reloading:
            self.runner.use(reduce(Resources.with_history, names, self.runner.resources))

    def check(
        self, name: str | None, spoken: Config | None, report: Callable[[Progress], None]
    ) -> Summary:
        self.reload_profiles()
        name = None if name is None else self.runner.resources.store.name(name)
        answer = (check := DaemonCheck(self.runner, name, spoken)).run(report)
        for driver in check.learned_for:
            self.reload_history(driver)
        return answer

    def _check_by_itself(self) -> None:
        try:
            self.check(None, self.runner.resources.config, lambda _: None)
        except (EdgeIntoxError, OSError) as error:
            log.warning("a check failed: %s", error)

    def _watch_button(self, line: str) -> None:
        """For as long as the configuration names the same one."""
        try:
            with extra("gpio", "check.button"):
                from edge_intox.daemon.button import presses
            with closing(presses(line)) as pressed:
                while line == self.runner.resources.config.check.button:
                    is_pressed = next(pressed)
                    self.runner.mended("button_failed")
                    if is_pressed:
                        self._check_by_itself()
        except (EdgeIntoxError, OSError) as error:
            self.runner.report(Problem("button_failed", f"check.button: {error}"))

    def _start_what_is_due(self) -> None:
        settings = self.runner.resources.config.check
        if self.runner.take_due_check() and settings.at_shift_start:
            threading.Thread(target=self._check_by_itself, name="check", daemon=True).start()
        if not settings.button:
            self.runner.mended("button_failed")
        elif not (self._button and self._button.is_alive()):
            self._button = threading.Thread(
                target=self._watch_button, args=[settings.button], daemon=True
            )
            self._button.start()

    def _learn(self, *, now: bool = False) -> None:
        with self._learning:
            for driver, trip_id, trip, has_ended in self.runner.lessons(now=now):
                try:
                    self.runner.resources.store.learn(driver, trip_id, trip)
                    if has_ended:
                        self.reload_history(driver)
                except (EdgeIntoxError, OSError) as error:
                    log.warning("a trip was not learned from: %s", error)

    def _reload(self) -> None:
        """All that can fail comes before anything changes."""
        old = self.runner.resources
        config = self.read_config()
        if run_folder(config) != run_folder(old.config):
            raise ConfigError("daemon.run_folder has changed, which takes a restart.")
        new = Resources.load(config, old)
        outputs = configured_outputs(config, new.vehicle)

        # An output whose settings are the same keeps its connection and its queue.
        kept = {
            name: worker
            for name, worker in self._outputs.items()
            if getattr(config.outputs, name) == getattr(old.config.outputs, name)
            and new.vehicle == old.vehicle
            and worker.output.pseudonym_key == outputs[name].pseudonym_key
        }
        replaced = [each for name, each in self._outputs.items() if name not in kept]
        for worker in replaced:
            worker.output.make_way_for(outputs.get(worker.name))
        self.publisher.retire(replaced)
        for worker in kept.values():
            worker.output.retry_refused()
        self.runner.use(new)
        self._outputs = {k: kept.get(k) or self.publisher.add(k, v) for k, v in outputs.items()}

    def _reload_profiles(self) -> None:
        if (new := self.runner.resources.with_current_profiles()) is not self.runner.resources:
            self.runner.use(new)

    def _check_some_profiles(self) -> None:
        with self._reloading:
            if (resources := self.runner.resources).unchecked:
                self.runner.use(resources.with_some_checked(TURN_S))

    def _keep_current(self) -> None:
        while True:
            wait_s = REST_S if self.runner.resources.unchecked else LOOK_EVERY_S
            with suppress(queue.Empty):
                if self._wakeups.get(timeout=wait_s):
                    self.reload()
            self._learn()
            self.reload_profiles()
            self._check_some_profiles()
            self._start_what_is_due()
            trim_heap()

    def _stop(self, *_: object) -> None:
        self._is_stopping = True
