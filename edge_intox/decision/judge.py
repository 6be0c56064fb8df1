"""From what the analyzer heard to events: whose voice, how much evidence, which state."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence

import numpy as np

from edge_intox.config import Config
from edge_intox.decision import reasons
from edge_intox.decision.alarm import next_state
from edge_intox.decision.evidence import Average, Cue, Scale
from edge_intox.decision.health import InputHealth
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
from edge_intox.model.analyzer import Heard, Observation, Rejection
from edge_intox.model.folder import Model
from edge_intox.speech.bandwidth import same_bandwidth
from edge_intox.speech.windows import Tick

# Unlike an alarm, these hold only while the driver is heard.
GO_STALE = (State.BASELINE, State.SUSPECT)


class Judge:
    def __init__(
        self, model: Model, profiles: Sequence[Profile], driver: str | None, config: Config
    ) -> None:
        self._take_up(model, profiles, config)
        self._driver = self._enrolled(driver) if driver is not None else None
        self._health = InputHealth()
        self._alarms = self._scored = 0
        self._skipped: Counter[Skip] = Counter()
        self.last_tick = Tick(0.0, 0.0, dead=False)
        self._begin_trip(0.0, number=0)

    def hear(self, heard: Heard) -> Iterator[Event]:
        match heard:
            case Observation():
                return self._on_speech(heard)
            case Rejection():
                return self._skip(heard.t, heard.reason)
            case Tick():
                return self._on_tick(heard)

    def go_deaf(self, t: float, status: Outage, detail: str) -> Iterator[Event]:
        return self._on_health(self._health.on_outage(t, status, detail))

    def name_driver(self, t: float, name: str) -> list[Event]:
        self.trip.named = self._enrolled(name)
        return [] if self.trip.driver == name else self._start_over(t)

    def end_trip(self, t: float) -> StateChanged:
        previous = self.trip.state
        self._begin_trip(t, self.trip.number + 1)
        return self.state_event(t, previous)

    def resume(self, t: float, trip: Trip) -> None:
        self.trip = trip
        self._keep_only(t, self._named)

    def use(
        self, t: float, model: Model, profiles: Sequence[Profile], config: Config
    ) -> list[Event]:
        # Evidence is relative to a profile. An alarm's is kept even so: only speech clears it.
        same = [p.name for p in profiles if p in self._profiles or self.trip.state is State.ALARM]
        self._take_up(model, profiles, config)
        return self._keep_only(t, same)

    def state_event(self, t: float, previous: State | None) -> StateChanged:
        trip, basis = self.trip, self.model.manifest.basis
        return StateChanged(t, trip.driver, trip.state, previous, trip.reasons, basis)

    def summary(self, t: float, file: str | None) -> Summary:
        trip = self.trip
        return Summary(
            file,
            trip.driver,
            trip.state,
            self._alarms,
            self._evidence(trip.driver) if trip.driver in trip.averages else None,
            self._scored,
            t,
            self.model.manifest.basis,
            trip.reasons,
            dict(self._skipped.most_common()),
        )

    def cues(self, name: str) -> dict[str, Cue]:
        average = self.trip.averages.get(name)
        return self._scale(name).cues(average) if average else {}

    def _on_speech(self, observation: Observation) -> Iterator[Event]:
        t, trip = observation.t, self.trip
        if not self._profiles:
            yield from self._skip(t, Skip.NO_PROFILE)
            return
        speaker = self._voices.speaker(observation, expected=trip.driver)
        # Across bandwidths a voice is seldom recognized, and its cues mean nothing if it is.
        candidates = [speaker] if speaker else self._profiles
        if not any(same_bandwidth(each.narrowness, observation.narrowness) for each in candidates):
            yield from self._skip(t, Skip.ANOTHER_BANDWIDTH)
            return
        if speaker is None or trip.named not in (None, speaker.name):
            yield from self._skip(t, Skip.ANOTHER_SPEAKER)
            return
        name, scale = speaker.name, self._scale(speaker.name)
        change = speaker.change(observation, self.model.head)
        trip.averages[name] = scale.add(trip.averages.get(name, Average()), change)
        trip.silent_s = 0.0
        self._scored += 1
        self._hindered.clear()
        score, evidence = round(float(scale.weigh(change, 1)), 3), self._evidence(name)
        yield Scored(t, name, score, evidence, round(observation.snr_db, 1))
        yield from self._decide(t, name, evidence)

    def _decide(self, t: float, name: str, evidence: float) -> Iterator[Event]:
        trip, calibration = self.trip, self.model.calibration
        if trip.state is not State.ALARM:
            first, *others = talkers = trip.talkers()
            trip.driver = None if others else first
            if others:
                yield from self._enter(t, State.UNKNOWN, reasons.several_talk(talkers))
        if name != trip.driver:
            return
        trip.scored_t = t
        average, held = trip.averages[name], t - trip.since_t >= self._config.alarm.hold_s
        state = next_state(trip.state, evidence, average.windows, calibration.thresholds, held=held)
        if state is trip.state:
            return
        moved = reasons.describe(np.array(average.change), self._scale(name), calibration.gains)
        why = [reasons.LIKE_ENROLLMENT] if state is State.BASELINE else moved
        self._alarms += state is State.ALARM
        yield from self._enter(t, state, *why)

    def _on_tick(self, tick: Tick) -> Iterator[Event]:
        trip, self.last_tick = self.trip, tick
        yield from self._on_health(self._health.on_tick(tick))
        # A dead microphone is no sign that the trip is over, so it cannot end an alarm.
        trip.silent_s += 0 if tick.dead else tick.seconds
        has_begun = trip.averages or trip.state is State.ALARM or trip.named != self._driver
        if has_begun and trip.silent_s >= self._config.trip.end_silence_s:
            yield self.end_trip(tick.t)
        elif trip.state in GO_STALE and tick.t - trip.scored_t >= self._config.alarm.stale_s:
            yield from self._enter(tick.t, State.UNKNOWN, *self._why_unknown())

    def _on_health(self, health: Health | None) -> Iterator[Event]:
        if health:
            yield health
            if self.trip.state is not State.ALARM:
                yield from self._enter(health.t, State.UNKNOWN, *self._why_unknown())

    def _skip(self, t: float, reason: Skip) -> Iterator[Event]:
        if reason is not Skip.NOT_SPEECH:
            self.trip.silent_s = 0.0
        self._skipped[reason] += 1
        self._hindered[reason] += 1
        yield Skipped(t, reason)
        lacks_speech = self.trip.reasons[:1] in ((reasons.TOO_LITTLE,), (reasons.STALE,))
        if lacks_speech and (hindrance := reasons.hindrance(self._hindered)):
            yield from self._enter(t, State.UNKNOWN, self.trip.reasons[0], *hindrance)

    def _enter(self, t: float, state: State, *why: str) -> Iterator[Event]:
        trip = self.trip
        if (state, why) != (trip.state, trip.reasons):
            previous, trip.state, trip.reasons, trip.since_t = trip.state, state, why, t
            yield self.state_event(t, previous)

    def _begin_trip(self, t: float, number: int) -> None:
        self.trip = Trip(number, named=self._driver)
        self._hindered: Counter[Skip] = Counter()  # since a window was last scored
        self._voices = Voices(self._profiles, self.model.calibration.gates)
        self._start_over(t)

    def _start_over(self, t: float) -> list[Event]:
        """Be `unknown` about whoever is now taken to drive."""
        trip, before, state = self.trip, self.trip.driver, self.trip.state
        trip.driver = trip.named or (self._profiles[0].name if len(self._profiles) == 1 else None)
        events = list(self._enter(t, State.UNKNOWN, *self._why_unknown()))
        return events if trip.driver == before else [self.state_event(t, previous=state)]

    def _keep_only(self, t: float, names: Collection[str]) -> list[Event]:
        """Forget the evidence on everybody else."""
        trip, before = self.trip, self.trip.averages
        trip.averages = {name: each for name, each in before.items() if name in names}
        trip.named = trip.named if trip.named in self._named else None
        self._voices = Voices(self._profiles, self.model.calibration.gates)
        is_undecided = trip.driver is None and before and trip.averages == before
        if trip.state is State.ALARM or trip.driver in trip.averages or is_undecided:
            return []
        return self._start_over(t)

    def _why_unknown(self) -> list[str]:
        why = [reasons.OUTAGES[self._health.outage.status]] if self._health.outage else []
        why += [] if self._profiles else [reasons.NO_PROFILE]
        was_heard = self.trip.driver in self.trip.averages
        lack = reasons.STALE if was_heard else reasons.TOO_LITTLE
        return why or [lack, *reasons.hindrance(self._hindered)]

    def _take_up(self, model: Model, profiles: Sequence[Profile], config: Config) -> None:
        for profile in profiles:
            if profile.model != model.fingerprint:
                raise ProfileError(f'"{profile.name}" was loaded for another model. Load it again.')
        self.model, self._profiles, self._config = model, profiles, config
        self._named = {each.name: each for each in profiles}
        self._scales: dict[str, Scale] = {}

    def _scale(self, name: str) -> Scale:
        """Made when it is first needed: most of a fleet's drivers are never heard."""
        if name not in self._scales:
            self._scales[name] = Scale(self.model.calibration, self._named[name])
        return self._scales[name]

    def _enrolled(self, name: str) -> str:
        if name not in self._named:
            enrolled = ", ".join(sorted(self._named)) or "nobody"
            raise ProfileError(f'there is no profile for "{name}". Enrolled: {enrolled}.')
        return name

    def _evidence(self, name: str) -> float:
        average = self.trip.averages[name]
        return round(float(self._scale(name).weigh(np.array(average.change), average.windows)), 3)
