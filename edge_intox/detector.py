"""The detector: samples in, events out. It does no I/O and reads no clock."""

from collections.abc import Iterable, Iterator

import msgspec

from edge_intox.audio import Gap, Samples
from edge_intox.config import Config
from edge_intox.decision.evidence import Cue
from edge_intox.decision.judge import Judge
from edge_intox.decision.trip import Trip
from edge_intox.drivers.profile import Profile
from edge_intox.events import Event, Health, Outage, Summary
from edge_intox.model.analyzer import Analyzer, Heard
from edge_intox.model.folder import Model
from edge_intox.model.manifest import Thresholds
from edge_intox.speech.windows import Tick


class Detector:
    """Follows one stream of audio. Its events are the same however that is cut into blocks.

    It scores the voices of the given profiles, and skips all others. `driver` names the one who
    drives; without it, that is whichever of them talks, as long as only one does.
    """

    def __init__(
        self,
        model: Model,
        *profiles: Profile,
        driver: str | None = None,
        config: Config = Config(),  # noqa: B008 (frozen)
    ) -> None:
        self._analyzer = Analyzer(model)
        self._judge = Judge(model, profiles, driver, config)
        self._opening: list[Event] = [self._judge.state_event(0.0, previous=None)]

    def feed(self, samples: Samples) -> list[Event]:
        """Consume 16 kHz mono audio of any length; return what it caused."""
        return self.judge(self._analyzer.feed(samples))

    def judge(self, heard: Iterable[Heard]) -> list[Event]:
        """The half of `feed` after the `Analyzer`, whose output can serve several detectors."""
        events, self._opening = self._opening, []
        for each in heard:
            events += self._judge.hear(each)
        return events

    def gap(self, seconds: float) -> list[Event]:
        """Say that audio was lost here, so that it becomes neither a pause nor a splice."""
        events = self.judge(self._analyzer.gap(Gap(seconds)))
        return [*events, Health.lost(self._analyzer.t, seconds)]

    def hear(self, block: Samples | Gap) -> list[Event]:
        return self.gap(block.seconds) if isinstance(block, Gap) else self.feed(block)

    def wait(self, seconds: float, status: Outage | None = None, detail: str = "") -> list[Event]:
        """Let time pass unheard. With a `status`, the state is `unknown` until sound arrives."""
        events = self.finish()
        if status:
            events += self._judge.go_deaf(self._analyzer.t, status, detail)
        self._analyzer.skip(seconds)
        return events

    def finish(self) -> list[Event]:
        """Judge the last second of audio, which `feed` holds back."""
        return self.judge(self._analyzer.finish())

    def run(self, source: Iterable[Samples | Gap]) -> Iterator[Event]:
        """Feed a whole recording or capture, and finish."""
        for block in source:
            yield from self.hear(block)
        yield from self.finish()

    def reset(self) -> list[Event]:
        """End the trip, with its evidence and its alarm. The next one starts `unknown`."""
        return [*self.finish(), self._judge.end_trip(self._analyzer.t)]

    def name_driver(self, name: str) -> list[Event]:
        """Say who drives, for the rest of this trip. The state is then about them alone."""
        events = self._judge.name_driver(self._analyzer.t, name)
        return [*self.judge([]), *events]

    def use(self, model: Model, *profiles: Profile, config: Config) -> list[Event]:
        """Go on with the trip, with new profiles, settings or a new model."""
        if model is not self._judge.model:
            self._analyzer = Analyzer(model, start_s=self._analyzer.t)
        events = self._judge.use(self._analyzer.t, model, profiles, config)
        return [*self.judge([]), *events]

    @property
    def trips(self) -> int:
        """How many have ended."""
        return self._judge.trip.number

    @property
    def last_tick(self) -> Tick:
        """The latest second: where it held speech, and how full the next window is."""
        return self._judge.last_tick

    @property
    def thresholds(self) -> Thresholds:
        return self._judge.model.calibration.thresholds

    def cues(self, driver: str) -> dict[str, Cue]:
        """What that driver's evidence now rests on. Empty until they have been scored."""
        return self._judge.cues(driver)

    def summary(self, file: str | None = None) -> Summary:
        return self._judge.summary(self._analyzer.t, file)

    def save(self) -> bytes:
        """Return the trip's state, for `restore`. It holds no audio and no voiceprint."""
        return msgspec.json.encode((self._analyzer.t, self._judge.trip))

    def restore(self, saved: bytes) -> None:
        """Go on with a saved trip, from the time at which it was saved."""
        t, trip = msgspec.json.decode(saved, type=tuple[float, Trip])
        self._analyzer = Analyzer(self._judge.model, start_s=t)
        self._judge.resume(t, trip)
        self._opening = [self._judge.state_event(t, previous=None)]
