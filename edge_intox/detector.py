"""The detector: samples in, events out. It does no I/O and reads no clock.

It joins four parts. The `FeatureExtractor` cuts speech into windows and measures them. The
`SpeakerVerifier` says whose each is. `Evidence` scores it against that speaker's baseline. The
`Trip` turns the scores into a state.
"""

from collections import deque
from collections.abc import Container, Iterable, Iterator
from typing import get_args

import msgspec

from edge_intox.audio import Block, Gap
from edge_intox.config import Config
from edge_intox.errors import AudioError, ConfigError, ProfileError, require_type
from edge_intox.events import (
    Event,
    Health,
    Outage,
    Reason,
    Scored,
    Skip,
    Skipped,
    State,
    StateChanged,
    Summary,
)
from edge_intox.features.cues import CUES
from edge_intox.frontend.segmenter import Tick
from edge_intox.model.calibration import Thresholds
from edge_intox.model.extractor import Extracted, FeatureExtractor, WindowFeatures
from edge_intox.model.folder import Model, require_model
from edge_intox.profile.history import Lesson
from edge_intox.profile.names import as_name, suggestion
from edge_intox.profile.profile import AnyProfile
from edge_intox.scoring.evidence import Evidence
from edge_intox.scoring.llr import CueChange
from edge_intox.speaker.channel import SpeakerChannels
from edge_intox.speaker.verification import SpeakerVerifier
from edge_intox.trip.health import InputHealth
from edge_intox.trip.life import Trip
from edge_intox.trip.saved import CarriedAlarm, Tally, TripState, Verdict, read_saved
from edge_intox.trip.summary import stream_summary, trip_summary

# A caller who never asks for them must not pay for them.
MAX_ENDED = 100


class Detector:
    """Follows one stream of audio. Its events are the same however that is cut into blocks.

    It scores the voices of the given profiles, and skips all others. `driver` names the one who
    drives; give their colleagues' profiles too, or one of those may pass for them. Without it, the
    driver is whichever of them talks, as long as only one does.
    """

    def __init__(
        self,
        model: Model,
        *profiles: AnyProfile,
        driver: str | None = None,
        config: Config = Config(),  # noqa: B008 (frozen)
    ) -> None:
        _require_parts(model, profiles, config)
        self.model, self._profiles, self._config = model, profiles, config
        self._driver = None if driver is None else self._enrolled(driver)
        self._extractor = FeatureExtractor(model)
        self._health = InputHealth()
        self._tally = Tally()
        self._ended_lessons: deque[Lesson] = deque(maxlen=MAX_ENDED)
        self._ended_summaries: deque[Summary] = deque(maxlen=MAX_ENDED)
        # The latest second: where it held speech, and how full the next window is.
        self.last_tick = Tick(0.0, 0.0, dead=False)
        self._opening: list[Event] = [self._begin_trip(0.0, previous=None)]

    def feed(self, samples: Block) -> list[Event]:
        """Consume 16 kHz audio of any length; return what it caused."""
        events = self.process(self._extractor.feed(samples))
        return (
            [*events, Health.lost(self.t, samples.seconds)] if isinstance(samples, Gap) else events
        )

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
        return self.feed(Gap(seconds))

    def wait(self, seconds: float, status: Outage | None = None, detail: str = "") -> list[Event]:
        """Let time pass unheard. With a `status`, the state is `unknown` until sound arrives."""
        if status and status not in (known := get_args(Outage)):
            raise AudioError(
                f"{status!r} is no status to wait in. Give one of: {', '.join(known)}."
            )
        require_type(detail, str, AudioError, "detail", "a str")
        events = self.finish()
        if status:
            events += self._on_health(self._health.on_outage(self.t, status, detail))
        self._extractor.skip(seconds)
        return events

    def finish(self) -> list[Event]:
        """Process the last second of audio, which `feed` holds back."""
        return self.process(self._extractor.finish())

    def run(self, source: Iterable[Block]) -> Iterator[Event]:
        """Feed a whole recording or capture, and finish."""
        require_type(source, Iterable, AudioError, "source", "what read_channels(path) yields")
        for block in source:
            yield from self.feed(block)
        yield from self.finish()

    def reset(self) -> list[Event]:
        """End the trip, with its evidence and its alarm. The next one starts `unknown`."""
        return [*self.finish(), self._next_trip(self.t)]

    def note_stop(self, *, may_be_long: bool = False) -> None:
        """Say that the vehicle has stopped, and then `wait`. The trip goes on, unless another
        driver is named or heard first. If it `may_be_long`, a verdict needs new speech."""
        self._trip.on_stop(may_be_long=may_be_long)

    def note_check(self) -> None:
        """Say that the driver talked because they were asked to, so silence is to be expected."""
        self._trip.now.is_sparse = True

    def name_driver(self, name: str) -> list[Event]:
        """Say who drives, for the rest of this trip. The state is then about them alone."""
        name, events = self._enrolled(name), self.process([])
        if self._trip.is_over_for(name):
            return [*events, self._next_trip(self.t, name, self._trip.alarms_to_carry(self.t))]
        return [*events, *self._trip.name_driver(self.t, name)]

    def use(self, model: Model, *profiles: AnyProfile, config: Config) -> list[Event]:
        """Go on with the trip, with new profiles, settings or a new model."""
        _require_parts(model, profiles, config)
        changes = self._trip.use(self.t, Evidence(model, profiles), config)
        earlier, is_same_model = self._verifier, model is self.model
        self.model, self._profiles, self._config = model, profiles, config
        self._begin_verifying()
        if is_same_model:
            self._verifier.take_over(earlier)
        else:
            self._extractor = FeatureExtractor(model, start_s=self.t)
        return [*self.process([]), *changes]

    def forget(self, name: str) -> list[Event]:
        """Erase a driver and their profile. If the state is about them, the trip ends, unless
        somebody else has alarmed in it."""
        name, events, now = as_name(name), self.process([]), self._trip.now
        was_about, ends_trip = now.driver, now.ends_with(name)
        others = [profile for profile in self._profiles if profile.name != name]
        self._driver = None if self._driver == name else self._driver
        self._tally = self._tally.without(name)
        changes = self.use(self.model, *others, config=self._config)
        if was_about == name:
            self._extractor.skip(0)
        if ends_trip:
            return [*events, self._next_trip(self.t, carried=now.without(name).carried_alarms)]
        changes += self._trip.forget(self.t, name)
        return [*events, *(e for e in changes if getattr(e, "driver", None) != name)]

    @property
    def t(self) -> float:
        """Seconds into the stream."""
        return self._extractor.t

    @property
    def thresholds(self) -> Thresholds:
        """The model's, at the shares that the configuration sets."""
        return self._trip.thresholds

    def lessons(self) -> list[Lesson]:
        """What the trip so far would add to the history of a driver who has agreed to learning."""
        return self._trip.lessons()

    def leave_out_of_learning(self, name: str) -> None:
        """If they have talked in this trip, it adds nothing to their history."""
        self._trip.now.agreed_at.pop(as_name(name), None)

    def ended_lessons(self) -> list[Lesson]:
        """The same of the trips that have ended since this was last called."""
        return _drained(self._ended_lessons)

    def ended_summaries(self) -> list[Summary]:
        """The `trip_summary` of each trip that has ended since this was last called."""
        return _drained(self._ended_summaries)

    def cues(self, driver: str) -> dict[str, CueChange]:
        """What that driver's evidence now rests on. Empty until they have been scored."""
        changes = self._trip.evidence.changes(as_name(driver))
        return {CUES[name].label: change for name, change in changes.items()}

    def moved_cues(self, driver: str) -> list[Reason]:
        """The reasons that a `suspect` would now have. Empty until they have been scored."""
        driver, evidence = as_name(driver), self._trip.evidence
        return evidence.moved_cues(driver) if driver in evidence else []

    def alarm_of(self, driver: str) -> Verdict | None:
        """The alarm that they have, even while the state is about somebody else."""
        return self._trip.now.alarm_of(as_name(driver), self.t)

    def summary(self, file: str | None = None) -> Summary:
        """The present state, with the counts of the whole stream."""
        require_type(file, str | None, AudioError, "file's name", "a str")
        return stream_summary(self._trip, self._tally, self.t, file)

    def trip_summary(self) -> Summary:
        """Of the present trip alone, if it were to end now."""
        return trip_summary(self._trip, self.t)

    def save(self) -> bytes:
        """Return the trip's state, for `restore`. It holds no audio and no voiceprint."""
        return msgspec.json.encode(self._trip.save(self.t))

    def restore(self, saved: bytes, *, enrolled: Container[str] | None = None) -> None:
        """Go on with a saved trip, from the time at which it was saved.

        If its driver is not among the `enrolled`, they may have been deleted. Their alarm is then
        held back until `use` brings their profile.
        """
        require_type(enrolled, Container | None, ProfileError, "list of drivers", "their names")
        trip = read_saved(saved)
        self._extractor = FeatureExtractor(self.model, start_s=trip.t)
        self._begin_trip(trip.t, previous=None)
        self._trip.restore(trip)
        if enrolled is not None and (driver := self._trip.now.driver) and driver not in enrolled:
            self._trip.start_over(trip.t)
        self._opening = [self._trip.event(trip.t, previous=None)]

    def _on_speech(self, window: WindowFeatures) -> list[Event]:
        trip, now = self._trip, self._trip.now
        # Only the driver may clear an alarm, so then they are verified as strictly as if named.
        is_claimed = now.named is not None or now.state is State.ALARM
        speaker = self._verifier.identify(window, now.driver, is_claimed=is_claimed)
        if isinstance(speaker, Skip):
            return self._on_skipped(Skipped(window.t, speaker))
        if now.named not in (None, speaker.name):
            return self._on_skipped(Skipped(window.t, Skip.ANOTHER_SPEAKER))
        if not trip.evidence.can_score(speaker.name):
            return self._on_skipped(Skipped(window.t, Skip.NO_PROFILE))
        if self._channels.is_duplicate(window, speaker):
            return []
        scored = trip.evidence.add(speaker.name, window)
        events = self._counted([scored, *trip.on_scored(scored)])
        return [*events, *self._hand_over(scored)] if trip.is_taken_over(scored) else events

    def _hand_over(self, scored: Scored) -> list[Event]:
        """End the trip, and begin this speaker's with the evidence that there is on them."""
        old = self._trip
        self._end_trip(scored.t)
        ending = old.hand_over(scored.t)
        opening = self._begin_trip(scored.t, State.UNKNOWN, carried=old.now.carried_alarms)
        self._trip.evidence.restore(old.evidence.save(), [scored.driver])
        if agreed_at := old.now.agreed_at.get(scored.driver):
            self._trip.now.agreed_at[scored.driver] = agreed_at
        self._trip.now.tally.windows = self._trip.evidence.windows()[scored.driver]
        return [*ending, opening, *self._trip.on_scored(scored)]

    def _on_skipped(self, skipped: Skipped) -> list[Event]:
        return self._counted([skipped, *self._trip.on_skipped(skipped)])

    def _counted(self, events: list[Event]) -> list[Event]:
        self._tally.count(events)
        self._trip.now.tally.count(events)
        return events

    def _on_tick(self, tick: Tick) -> list[Event]:
        trip, self.last_tick = self._trip, tick
        events = [*self._on_health(self._health.on_tick(tick)), *trip.on_tick(tick)]
        if trip.is_over and (trip.has_begun or trip.now.named != self._driver):
            events.append(self._next_trip(tick.t, carried=trip.now.carried_alarms))
        return events

    def _on_health(self, health: Health | None) -> list[Event]:
        return [health, *self._trip.on_health(health.t)] if health else []

    def _next_trip(
        self, t: float, named: str | None = None, carried: dict[str, CarriedAlarm] | None = None
    ) -> StateChanged:
        self._end_trip(t)
        return self._begin_trip(t, self._trip.now.state, named, carried)

    def _end_trip(self, t: float) -> None:
        self._ended_lessons += self._trip.lessons()
        self._ended_summaries.append(trip_summary(self._trip, t))

    def _begin_trip(
        self,
        t: float,
        previous: State | None,
        named: str | None = None,
        carried: dict[str, CarriedAlarm] | None = None,
    ) -> StateChanged:
        self._begin_verifying()
        evidence = Evidence(self.model, self._profiles)
        now = TripState(named or self._driver, began_t=t, carried_alarms=carried or {})
        self._trip: Trip = Trip(now, evidence, self._health, self._config)
        self._trip.start_over(t)
        return self._trip.event(t, previous, begins_trip=True)

    def _begin_verifying(self) -> None:
        thresholds = self.model.calibration.verification
        self._verifier: SpeakerVerifier = SpeakerVerifier(self._profiles, thresholds)
        self._channels = SpeakerChannels(lead=thresholds.score_std)

    def _enrolled(self, name: str) -> str:
        name = as_name(name)
        if name not in (names := sorted(profile.name for profile in self._profiles)):
            raise ProfileError(f'there is no profile for "{name}". {suggestion(name, names)}')
        return name


def _require_parts(model: object, profiles: Iterable[object], config: object) -> None:
    require_model(model)
    require_type(config, Config, ConfigError, "configuration", "a Config")
    cure = "what ProfileStore.load() returns, each as an argument of its own"
    for profile in profiles:
        require_type(profile, AnyProfile, ProfileError, "profile", cure)


def _drained[Item](items: deque[Item]) -> list[Item]:
    return [items.popleft() for _ in range(len(items))]
