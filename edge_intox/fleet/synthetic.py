"""A made-up pilot, for `fleet demo`. Its voices are drawn from the model's own assumptions."""

import csv
import io
import time
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from edge_intox import events, reasons
from edge_intox.errors import FleetError
from edge_intox.events import Health, Problem, State, Summary
from edge_intox.fleet.breath_tests import COLUMNS, RANDOM, REFERRED
from edge_intox.fleet.database import Database, remember, setting
from edge_intox.fleet.intake import Tally, import_lines, store
from edge_intox.fleet.message import Availability
from edge_intox.fleet.samples import Enrollment
from edge_intox.fleet.tables import DAY_S, EXPIRING, HOUR_S, as_utc
from edge_intox.frontend.segmenter import WINDOW_S
from edge_intox.kernels import Floats
from edge_intox.model.calibration import Cause, Matrix
from edge_intox.model.folder import Model
from edge_intox.scoring.average import MeanDelta
from edge_intox.scoring.llr import LlrScorer
from edge_intox.scoring.past import as_statistics
from edge_intox.trip.saved import Verdict
from edge_intox.trip.summary import with_verdict
from edge_intox.version import VERSION

ENROLLED_WINDOWS, SHIFT_S = 17, 8 * HOUR_S
# Every so many drivers drinks, before this share of their shifts.
DRINKS_EVERY, DRUNK_SHARE = 5, 0.1
MILDER = 0.7
SILENT_SHARE, TESTED_REFERRALS, RANDOM_SHARE = 0.1, 0.9, 0.1


class Pilot:
    """`effect` is alcohol's, over the model's cues. By default it is a mild one."""

    def __init__(
        self,
        model: Model,
        drivers: int = 60,
        days: int = 120,
        effect: Floats | None = None,
        seed: int = 0,
    ) -> None:
        self._model, self._drivers, self._days = model, drivers, days
        self._rng, self._now = np.random.default_rng(seed), time.time()
        sober, cues = model.calibration.sober, len(model.cues)
        scatter = np.diag(sober.within_session) * (ENROLLED_WINDOWS - 1)
        self._enrollment = Enrollment(ENROLLED_WINDOWS, 1.0, np.ones(cues), scatter)
        self._scorer = LlrScorer(model.calibration, self._enrollment)
        expected, self._spread = self._scorer.mixtures.moments(Cause.ALCOHOL)
        self._effect = expected * MILDER if effect is None else effect
        self._tests: list[tuple[object, ...]] = []

    def run(self, database: Database, log: Path) -> None:
        """Store the vans' messages, and write the breathalyser's log."""
        with database.writing() as connection:
            is_used = any(connection.execute(table.select().limit(1)).first() for table in EXPIRING)
            if is_used and not setting(connection, "synthetic"):
                raise FleetError(
                    f'"{database.name}" holds a real fleet. Give the demo an empty one.'
                )
            for table in EXPIRING:
                connection.execute(table.delete())
            remember(connection, "synthetic", "yes")
        import_lines(database, io.BytesIO(b"".join(self.lines())))
        online = [Availability(_van(n), is_online=n != 3) for n in range(1, self._drivers + 1)]
        store(database, online, Tally())
        self.write_log(log)

    def write_log(self, log: Path) -> None:
        """Of the tests that `lines` has led to."""
        with log.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([COLUMNS, *self._tests])

    def lines(self) -> Iterator[bytes]:
        sober = self._model.calibration.sober
        for number in range(1, self._drivers + 1):
            vehicle, driver = _van(number), f"driver-{number:02}"
            enrolled = (
                self._drawn(sober.between_session)
                + self._drawn(sober.within_session) / ENROLLED_WINDOWS**0.5
            )
            stamped: list[Health | Summary] = []
            for day in reversed(range(self._days)):
                is_drunk = number % DRINKS_EVERY == 0 and self._rng.random() < DRUNK_SHARE
                cues = sober.bias - enrolled + self._drawn(sober.between_session)
                cues += self._mood_or_cabin()
                cues += is_drunk * (self._effect + self._drawn(self._spread))
                began = self._now - day * DAY_S - SHIFT_S - HOUR_S / 4
                summary = self._summary(driver, cues).from_time(datetime.fromtimestamp(began, UTC))
                stamped.append(summary)
                if day:  # today's are still to be made
                    self._test(summary, began + SHIFT_S, is_drunk)
            problems = (Problem("configuration_refused", "a key is unknown"),) * (number == 2)
            stamped.append(Health(0, "no_audio" if number == 1 else "ok", "", problems=problems))
            for sequence, message in enumerate(stamped):
                trip = f"{number:04}{min(sequence, self._days - 1):08}"
                stamp = {
                    "vehicle": vehicle,
                    "trip": trip,
                    "sequence": sequence,
                    "utc": as_utc(self._now),
                }
                whole = replace(message, **stamp, model=self._model.version, version=VERSION)
                yield f"{events.to_json(whole)}\n".encode()

    def _summary(self, driver: str, cues: Floats) -> Summary:
        why: events.Reason = events.TooLittleSpeech()
        silent = Summary(
            None,
            driver,
            State.UNKNOWN,
            0,
            None,
            0,
            SHIFT_S,
            self._model.basis,
            reasons.phrases([why]),
            {},
            (why,),
            simulated=True,
        )
        if self._rng.random() < SILENT_SHARE:
            return silent
        windows, thresholds = int(self._rng.integers(10, 60)), self._model.calibration.thresholds
        mean = MeanDelta(windows, cues + self._drawn(self._scorer.within) / windows**0.5, 0.0)
        llr = float(self._scorer.llr(mean))
        levels = (thresholds.alarm, State.ALARM), (thresholds.suspect, State.SUSPECT)
        state = next((state for level, state in levels if llr >= level), State.BASELINE)
        why = events.LikeBaseline() if state is State.BASELINE else events.CuesTogether()
        return replace(
            with_verdict(silent, Verdict(state, (why,))),
            alarms=int(state is State.ALARM),
            evidence=round(llr, 3),
            windows=windows,
            speech_s=windows * WINDOW_S,
            statistics=as_statistics([mean], self._enrollment, self._model),
        )

    def _test(self, summary: Summary, ended: float, is_drunk: bool) -> None:
        is_referred = summary.state in (State.SUSPECT, State.ALARM)
        if self._rng.random() < (TESTED_REFERRALS if is_referred else RANDOM_SHARE):
            level = round(is_drunk * self._rng.uniform(0.6, 1.8), 2)
            self._tests.append(
                (summary.driver, as_utc(ended + 600), level, REFERRED if is_referred else RANDOM)
            )

    def _mood_or_cabin(self) -> Floats:
        sober = [
            e for e in self._model.calibration.components if not (e.intoxicated or e.min_noise_db)
        ]
        weights = np.array([each.weight for each in sober])
        cause = sober[self._rng.choice(len(sober), p=weights / weights.sum())]
        return cause.mean + self._drawn(cause.covariance)

    def _drawn(self, covariance: Floats | Matrix) -> Floats:
        return self._rng.multivariate_normal(np.zeros(len(covariance)), covariance)


def _van(number: int) -> str:
    return f"van-{number:02}"
