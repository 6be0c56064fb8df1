"""The detector: samples in, events out. It does no I/O and reads no clock."""

from collections import Counter
from collections.abc import Iterable, Iterator

import msgspec
import numpy as np

from edge_intox.audio import Gap, Samples
from edge_intox.config import Config
from edge_intox.decision.alarm import next_state
from edge_intox.decision.evidence import Average, Scale
from edge_intox.decision.health import REASONS, InputHealth
from edge_intox.decision.reasons import describe
from edge_intox.decision.trip import Trip
from edge_intox.drivers.profile import Profile
from edge_intox.drivers.voices import Voices
from edge_intox.errors import ProfileError
from edge_intox.events import (
    Event,
    Health,
    Outage,
    Scored,
    Skip,
    Skipped,
    State,
    StateChanged,
    Summary,
)
from edge_intox.model.analyzer import Analyzer, Heard, Observation, Rejection
from edge_intox.model.folder import Model
from edge_intox.speech.windows import Tick

NO_PROFILE = "no driver is enrolled"
TOO_LITTLE = "too little of the driver's speech"
STALE = "no recent speech from the driver"
LIKE_ENROLLMENT = "sounds like this driver's enrollment"

ASSESSED = (State.BASELINE, State.SUSPECT)  # and, unlike an alarm, only while the driver is heard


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
        self._take_up(model, profiles, config)
        self._driver = self._enrolled(driver)
        self._analyzer = Analyzer(model)
        self._health = InputHealth()
        self._alarms = self._scored = 0
        self._skipped: Counter[Skip] = Counter()
        self._begin_trip(0.0, number=0)
        self._opening: list[Event] = [self._state_event(0.0, previous=None)]

    def feed(self, samples: Samples) -> list[Event]:
        """Consume 16 kHz mono audio of any length; return what it caused."""
        return self.judge(self._analyzer.feed(samples))

    def gap(self, seconds: float) -> list[Event]:
        """Say that audio was lost here, so that it becomes neither a pause nor a splice."""
        events = self.judge(self._analyzer.gap(Gap(seconds)))
        return [*events, Health.lost(self._analyzer.t, seconds)]

    def wait(self, seconds: float, status: Outage | None = None, detail: str = "") -> list[Event]:
        """Let time pass unheard. With a `status`, the state is `unknown` until sound arrives."""
        events = self.finish()
        if status and (health := self._health.on_outage(self._analyzer.t, status, detail)):
            events += self._on_health(health)
        self._analyzer.skip(seconds)
        return events

    def finish(self) -> list[Event]:
        """Judge the last second of audio, which `feed` holds back."""
        return self.judge(self._analyzer.finish())

    def run(self, source: Iterable[Samples | Gap]) -> Iterator[Event]:
        """Feed a whole recording or capture, and finish."""
        for block in source:
            yield from self.gap(block.seconds) if isinstance(block, Gap) else self.feed(block)
        yield from self.finish()

    def reset(self) -> list[Event]:
        """End the trip, with its evidence and its alarm. The next one starts `unknown`."""
        return [*self.finish(), *self._end_trip(self._analyzer.t)]

    def name_driver(self, name: str) -> list[Event]:
        """Say who drives, for the rest of this trip. The state is then about them alone."""
        events, trip = self.judge([]), self._trip
        trip.named = self._enrolled(name)
        return events if trip.driver == name else [*events, *self._start_over(self._analyzer.t)]

    def use(self, model: Model, *profiles: Profile, config: Config) -> list[Event]:
        """Go on with the trip, with new profiles, settings or a new model."""
        events, before, trip = self.judge([]), self._profiles, self._trip
        if model is not self._model:
            events += self.finish()
            self._analyzer = Analyzer(model, start_s=self._analyzer.t)
        self._take_up(model, profiles, config)
        # Evidence is relative to a profile. An alarm's is kept even so: only speech clears it.
        same = [each.name for each in profiles if each in before or trip.state is State.ALARM]
        return [*events, *self._keep_only(same)]

    @property
    def trips(self) -> int:
        """How many have ended."""
        return self._trip.number

    def summary(self, file: str | None = None) -> Summary:
        trip = self._trip
        evidence = self._evidence(trip.driver) if trip.driver in trip.averages else None
        return Summary(
            file,
            trip.driver,
            trip.state,
            self._alarms,
            evidence,
            self._scored,
            self._analyzer.t,
            self._model.manifest.basis,
            trip.reasons,
            dict(self._skipped.most_common()),
        )

    def save(self) -> bytes:
        """Return the trip's state, for `restore`. It holds no audio and no voiceprint."""
        return msgspec.json.encode((self._analyzer.t, self._trip))

    def restore(self, saved: bytes) -> None:
        """Go on with a saved trip, from the time at which it was saved."""
        t, self._trip = msgspec.json.decode(saved, type=tuple[float, Trip])
        self._analyzer = Analyzer(self._model, start_s=t)
        self._keep_only(list(self._scales))
        self._opening = [self._state_event(t, previous=None)]

    def judge(self, heard: Iterable[Heard]) -> list[Event]:
        """The half of `feed` after the `Analyzer`, whose output can serve several detectors."""
        events, self._opening = self._opening, []
        for each in heard:
            match each:
                case Observation():
                    events += self._on_speech(each)
                case Rejection():
                    events += self._skip(each.t, each.reason)
                case Tick():
                    events += self._on_tick(each)
        return events

    def _on_speech(self, observation: Observation) -> Iterator[Event]:
        t, trip = observation.t, self._trip
        if not self._profiles:
            yield from self._skip(t, Skip.NO_PROFILE)
            return
        speaker = self._voices.speaker(observation)
        if speaker is None or trip.named not in (None, speaker.name):
            yield from self._skip(t, Skip.ANOTHER_SPEAKER)
            return
        name, scale = speaker.name, self._scales[speaker.name]
        change = speaker.change(observation, self._model.head)
        trip.averages[name] = scale.add(trip.averages.get(name, Average()), change)
        trip.silent_s = 0.0
        self._scored += 1
        score, evidence = round(float(scale.weigh(change, 1)), 3), self._evidence(name)
        yield Scored(t, name, score, evidence, round(observation.snr_db, 1))
        yield from self._decide(t, name, evidence)

    def _decide(self, t: float, name: str, evidence: float) -> Iterator[Event]:
        trip, calibration = self._trip, self._model.calibration
        if trip.state is not State.ALARM:
            first, *others = talkers = trip.talkers()
            if others:
                reason = f"{' and '.join(sorted(talkers))} talk, and nobody has said who drives"
                trip.driver = None
                yield from self._enter(t, State.UNKNOWN, reason)
                return
            trip.driver = first
        if name != trip.driver:
            return
        trip.scored_t = t
        average, held = trip.averages[name], t - trip.since_t >= self._config.alarm.hold_s
        state = next_state(trip.state, evidence, average.windows, calibration.thresholds, held=held)
        if state is trip.state:
            return
        moved = describe(np.array(average.change), self._scales[name], calibration.gains)
        self._alarms += state is State.ALARM
        yield from self._enter(t, state, *([LIKE_ENROLLMENT] if state is State.BASELINE else moved))

    def _on_tick(self, tick: Tick) -> Iterator[Event]:
        trip = self._trip
        if health := self._health.on_tick(tick):
            yield from self._on_health(health)
        # A dead microphone is no sign that the trip is over, so it cannot end an alarm.
        trip.silent_s += 0 if tick.dead else tick.seconds
        has_begun = trip.averages or trip.state is State.ALARM or trip.named != self._driver
        if has_begun and trip.silent_s >= self._config.trip.end_silence_s:
            yield from self._end_trip(tick.t)
        elif tick.t - trip.scored_t >= self._config.alarm.stale_s and trip.state in ASSESSED:
            yield from self._enter(tick.t, State.UNKNOWN, STALE)

    def _on_health(self, health: Health) -> Iterator[Event]:
        yield health
        if self._trip.state is not State.ALARM:
            yield from self._enter(health.t, State.UNKNOWN, *self._why_unknown())

    def _skip(self, t: float, reason: Skip) -> Iterator[Event]:
        if reason is not Skip.NOT_SPEECH:
            self._trip.silent_s = 0.0
        self._skipped[reason] += 1
        yield Skipped(t, reason)

    def _enter(self, t: float, state: State, *reasons: str) -> Iterator[Event]:
        trip = self._trip
        if (state, reasons) != (trip.state, trip.reasons):
            previous, trip.state, trip.reasons, trip.since_t = trip.state, state, reasons, t
            yield self._state_event(t, previous)

    def _end_trip(self, t: float) -> Iterator[Event]:
        previous = self._trip.state
        self._begin_trip(t, self._trip.number + 1)
        yield self._state_event(t, previous)

    def _begin_trip(self, t: float, number: int) -> None:
        self._trip = Trip(number, named=self._driver)
        self._voices = Voices(self._profiles, self._model.calibration.gates)
        self._start_over(t)

    def _start_over(self, t: float) -> list[Event]:
        """Be `unknown` about whoever is now taken to drive."""
        trip = self._trip
        before = trip.driver, trip.state, trip.reasons
        trip.driver = trip.named or (self._profiles[0].name if len(self._profiles) == 1 else None)
        trip.state, trip.reasons, trip.since_t = State.UNKNOWN, self._why_unknown(), t
        is_same = before == (trip.driver, trip.state, trip.reasons)
        return [] if is_same else [self._state_event(t, previous=before[1])]

    def _keep_only(self, names: list[str]) -> list[Event]:
        """Forget the evidence on everybody else."""
        trip, before = self._trip, len(self._trip.averages)
        trip.averages = {name: each for name, each in trip.averages.items() if name in names}
        trip.named = trip.named if trip.named in self._scales else None
        self._voices = Voices(self._profiles, self._model.calibration.gates)
        if trip.state is State.ALARM or 0 < before == len(trip.averages):
            return []
        return [] if trip.driver in trip.averages else self._start_over(self._analyzer.t)

    def _why_unknown(self) -> tuple[str, ...]:
        reasons = [REASONS[self._health.outage.status]] if self._health.outage else []
        reasons += [] if self._profiles else [NO_PROFILE]
        return tuple(reasons or [STALE if self._trip.driver in self._trip.averages else TOO_LITTLE])

    def _take_up(self, model: Model, profiles: tuple[Profile, ...], config: Config) -> None:
        for profile in profiles:
            if profile.model != model.fingerprint:
                raise ProfileError(f'"{profile.name}" was loaded for another model. Load it again.')
        self._model, self._profiles, self._config = model, profiles, config
        self._scales = {each.name: Scale(model.calibration, each) for each in profiles}

    def _enrolled(self, name: str | None) -> str | None:
        if name is not None and name not in self._scales:
            enrolled = ", ".join(sorted(self._scales)) or "nobody"
            raise ProfileError(f'there is no profile for "{name}". Enrolled: {enrolled}.')
        return name

    def _evidence(self, name: str) -> float:
        average = self._trip.averages[name]
        return round(float(self._scales[name].weigh(np.array(average.change), average.windows)), 3)

    def _state_event(self, t: float, previous: State | None) -> StateChanged:
        trip, basis = self._trip, self._model.manifest.basis
        return StateChanged(t, trip.driver, trip.state, previous, trip.reasons, basis)
