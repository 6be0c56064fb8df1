"""The detector: samples in, events out. It does no I/O and reads no clock.

It joins four parts. The `FeatureExtractor` cuts speech into windows and measures them. The
`SpeakerVerifier` says whose each is. `Evidence` scores it against that speaker's baseline. The
`Trip` turns the scores into a state.
"""

from collections import Counter
from collections.abc import Iterable, Iterator

import msgspec

from edge_intox import reasons
from edge_intox.audio import Gap, Samples
from edge_intox.config import Config
from edge_intox.errors import ProfileError
from edge_intox.events import Event, Health, Outage, Skip, Skipped, State, StateChanged, Summary
from edge_intox.features.cues import CUES
from edge_intox.frontend.segmenter import Tick
from edge_intox.model.extractor import Extracted, FeatureExtractor, WindowFeatures
from edge_intox.model.folder import Model
from edge_intox.profile.profile import Profile
from edge_intox.scoring.evidence import Evidence
from edge_intox.scoring.llr import CueChange
from edge_intox.speaker.verification import SpeakerVerifier
from edge_intox.trip.health import InputHealth
from edge_intox.trip.life import Trip
from edge_intox.trip.saved import TripState, read_saved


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
        self.model, self._profiles, self._config = model, profiles, config
        self._driver = None if driver is None else self._enrolled(driver)
        self._extractor = FeatureExtractor(model)
        self._health = InputHealth()
        self._alarms = self._scored = 0
        self._skipped: Counter[Skip] = Counter()
        # The latest second: where it held speech, and how full the next window is.
        self.last_tick = Tick(0.0, 0.0, dead=False)
        self._opening: list[Event] = [self._begin_trip(0.0, number=0, previous=None)]

    def feed(self, samples: Samples) -> list[Event]:
        """Consume 16 kHz mono audio of any length; return what it caused."""
        return self.process(self._extractor.feed(samples))

    def process(self, extracted: Iterable[Extracted]) -> list[Event]:
        """All of `feed` after feature extraction, so that stored features can be scored again."""
        events, self._opening = self._opening, []
        for item in extracted:
            match item:
                case WindowFeatures():
                    events += self._on_speech(item)
                case Skipped():
                    events += self._on_skipped(item)
                case Tick():
                    events += self._on_tick(item)
        return events

    def gap(self, seconds: float) -> list[Event]:
        """Say that audio was lost here, so that it becomes neither a pause nor a splice."""
        events = self.process(self._extractor.gap(Gap(seconds)))
        return [*events, Health.lost(self.t, seconds)]

    def hear(self, block: Samples | Gap) -> list[Event]:
        return self.gap(block.seconds) if isinstance(block, Gap) else self.feed(block)

    def wait(self, seconds: float, status: Outage | None = None, detail: str = "") -> list[Event]:
        """Let time pass unheard. With a `status`, the state is `unknown` until sound arrives."""
        events = self.finish()
        if status:
            events += self._on_health(self._health.on_outage(self.t, status, detail))
        self._extractor.skip(seconds)
        return events

    def finish(self) -> list[Event]:
        """Process the last second of audio, which `feed` holds back."""
        return self.process(self._extractor.finish())

    def run(self, source: Iterable[Samples | Gap]) -> Iterator[Event]:
        """Feed a whole recording or capture, and finish."""
        for block in source:
            yield from self.hear(block)
        yield from self.finish()

    def reset(self) -> list[Event]:
        """End the trip, with its evidence and its alarm. The next one starts `unknown`."""
        return [*self.finish(), self._next_trip(self.t)]

    def name_driver(self, name: str) -> list[Event]:
        """Say who drives, for the rest of this trip. The state is then about them alone."""
        changes = self._trip.name_driver(self.t, self._enrolled(name))
        return [*self.process([]), *changes]

    def use(self, model: Model, *profiles: Profile, config: Config) -> list[Event]:
        """Go on with the trip, with new profiles, settings or a new model."""
        changes = self._trip.use(self.t, Evidence(model, profiles), config)
        if model is not self.model:
            self._extractor = FeatureExtractor(model, start_s=self.t)
        self.model, self._profiles, self._config = model, profiles, config
        self._verifier = SpeakerVerifier(profiles, model.calibration.verification)
        return [*self.process([]), *changes]

    @property
    def t(self) -> float:
        """Seconds into the stream."""
        return self._extractor.t

    @property
    def trips(self) -> int:
        """How many have ended."""
        return self._trip.now.number

    def cues(self, driver: str) -> dict[str, CueChange]:
        """What that driver's evidence now rests on. Empty until they have been scored."""
        changes = self._trip.evidence.changes(driver)
        return {CUES[name].label: change for name, change in changes.items()}

    def summary(self, file: str | None = None) -> Summary:
        now, evidence = self._trip.now, self._trip.evidence
        return Summary(
            file,
            now.driver,
            now.state,
            self._alarms,
            evidence.llr(now.driver) if now.driver and now.driver in evidence else None,
            self._scored,
            self.t,
            self.model.basis,
            reasons.phrases(now.reasons),
            dict(self._skipped.most_common()),
            now.reasons,
        )

    def save(self) -> bytes:
        """Return the trip's state, for `restore`. It holds no audio and no voiceprint."""
        return msgspec.json.encode(self._trip.save(self.t))

    def restore(self, saved: bytes) -> None:
        """Go on with a saved trip, from the time at which it was saved."""
        trip = read_saved(saved)
        self._extractor = FeatureExtractor(self.model, start_s=trip.t)
        self._begin_trip(trip.t, number=0, previous=None)
        self._trip.restore(trip)
        self._opening = [self._trip.event(trip.t, previous=None)]

    def _on_speech(self, window: WindowFeatures) -> list[Event]:
        trip = self._trip
        speaker = self._verifier.identify(window, expected=trip.now.driver)
        if isinstance(speaker, Skip):
            return self._on_skipped(Skipped(window.t, speaker))
        if trip.now.named not in (None, speaker.name):
            return self._on_skipped(Skipped(window.t, Skip.ANOTHER_SPEAKER))
        scored = trip.evidence.add(speaker.name, window)
        changes = trip.on_scored(scored)
        self._scored += 1
        self._alarms += sum(change.state is State.ALARM for change in changes)
        return [scored, *changes]

    def _on_skipped(self, skipped: Skipped) -> list[Event]:
        self._skipped[skipped.reason] += 1
        return [skipped, *self._trip.on_skipped(skipped)]

    def _on_tick(self, tick: Tick) -> list[Event]:
        trip, self.last_tick = self._trip, tick
        events = [*self._on_health(self._health.on_tick(tick)), *trip.on_tick(tick)]
        if trip.is_over and (trip.has_begun or trip.now.named != self._driver):
            events.append(self._next_trip(tick.t))
        return events

    def _on_health(self, health: Health | None) -> list[Event]:
        return [health, *self._trip.on_health(health.t)] if health else []

    def _next_trip(self, t: float) -> StateChanged:
        return self._begin_trip(t, self.trips + 1, previous=self._trip.now.state)

    def _begin_trip(self, t: float, number: int, previous: State | None) -> StateChanged:
        evidence = Evidence(self.model, self._profiles)
        self._verifier = SpeakerVerifier(self._profiles, self.model.calibration.verification)
        self._trip: Trip = Trip(
            TripState(number, self._driver), evidence, self._health, self._config
        )
        self._trip.start_over(t)
        return self._trip.event(t, previous)

    def _enrolled(self, name: str) -> str:
        if name not in (names := sorted(profile.name for profile in self._profiles)):
            enrolled = ", ".join(names) or "nobody"
            raise ProfileError(f'there is no profile for "{name}". Enrolled: {enrolled}.')
        return name
