"""One trip's life: whom its state is about, when that changes and why, and when it is over."""

from collections import Counter
from collections.abc import Iterable, Mapping

from edge_intox import events, reasons
from edge_intox.config import Config
from edge_intox.events import Outage, Reason, Scored, Skip, Skipped, State, StateChanged
from edge_intox.frontend.segmenter import Tick
from edge_intox.profile.history import History, Lesson
from edge_intox.scoring.alarm import MIN_ALARM_WINDOWS, MIN_WINDOWS, next_state
from edge_intox.scoring.evidence import Evidence, SavedMean
from edge_intox.speaker.presence import has_got_in, has_taken_over, present_speakers, runs_after
from edge_intox.trip.health import InputHealth
from edge_intox.trip.saved import Alarm, CarriedAlarm, SavedTrip, TripState, Verdict

# Unlike an alarm, these hold only while the driver is heard.
GO_STALE = (State.BASELINE, State.SUSPECT)
LACK_OF_SPEECH = (events.TooLittleSpeech, events.NoRecentSpeech)
DOUBTS_OF_WHO = (events.SeveralDrivers, events.VoiceMismatch)
# One skipped window is no reason for `unknown`.
MIN_SKIPPED_WINDOWS = 2
# Half a minute of speech that is not the named driver's, and too little of their own for a state.
MIN_MISMATCHES = 8
# Speech after so long a silence is a remark of its own, and not the end of the last window's talk.
REMARK_GAP_S = 20
# Once speech has followed a silence of `stale_s` over this, a verdict lasts this many times longer.
SPARSE_TIMES = 6

Changes = list[StateChanged]


class Trip:
    """Each method that moves it on returns the changes of state that it caused."""

    def __init__(
        self, now: TripState, evidence: Evidence, health: InputHealth, config: Config
    ) -> None:
        self.now, self.evidence = now, evidence
        self._health, self._config = health, config
        self.thresholds = evidence.model.calibration.thresholds.configured(config.alarm)
        self._skipped: Counter[Skip] = Counter()  # since a window was last scored
        self._gathered_s = 0.0
        # Speakers whose evidence waits for their profile, which may only have been moved.
        self._missing: set[str] = set()

    def on_scored(self, scored: Scored) -> Changes:
        now, t, windows = self.now, scored.t, self.evidence.windows()
        now.silent_s = 0.0
        self._skipped.clear()
        if windows[scored.driver] == 1 and (history := self._history(scored.driver)):
            now.agreed_at[scored.driver] = history.agreed_at
        speakers = [now.named] if now.named else present_speakers(windows)
        is_present = scored.driver in (now.driver, *speakers)
        now.runs = runs_after(now.runs, scored.driver, t, is_present=is_present)
        if self._awaits_driver and scored.driver != now.driver:
            return []
        now.after_stop = False
        if now.state is not State.ALARM and now.driver not in self._missing:
            now.driver = speakers[0] if len(speakers) == 1 else None
            if now.driver is None:
                return self._enter(t, State.UNKNOWN, events.SeveralDrivers(tuple(sorted(speakers))))
        if scored.driver != now.driver:
            return []
        now.scored_t = t
        held = t - now.since_t >= self._config.alarm.hold_s
        state = next_state(
            now.state, scored.evidence, windows[scored.driver], self.thresholds, held=held
        )
        if state is now.state:
            return []
        if state is State.BASELINE:
            return self._enter(t, state, events.LikeBaseline())
        return self._enter(t, state, *self.evidence.moved_cues(scored.driver))

    def on_skipped(self, skipped: Skipped) -> Changes:
        if skipped.reason is not Skip.NOT_SPEECH:
            self.now.silent_s = 0.0
        self._skipped[skipped.reason] += 1
        is_verifiable = self.now.named in self.evidence.profiles
        self.now.mismatches += is_verifiable and skipped.reason is Skip.ANOTHER_SPEAKER
        lack = [each for each in self.now.reasons if isinstance(each, LACK_OF_SPEECH)]
        if self.now.state in GO_STALE and self._is_mismatch:
            return self._become_unknown(skipped.t)
        if lack and (cause := self._why_unscored()):
            return self._enter(skipped.t, State.UNKNOWN, *lack, *cause)
        return []

    def on_tick(self, tick: Tick) -> Changes:
        now = self.now
        # A dead microphone is no sign that the trip is over, so it cannot end an alarm.
        now.silent_s += 0 if tick.dead else tick.seconds
        # A lone driver's remarks may take an hour to fill a window. Until then they are taken for
        # the driver's, unless a window has shown that something else is heard.
        if tick.gathered_s > self._gathered_s and now.silent_s >= REMARK_GAP_S:
            now.is_sparse |= now.silent_s >= self._config.alarm.stale_s / SPARSE_TIMES
            now.silent_s *= Skip.NOT_SPEECH in self._skipped
            now.scored_t = now.scored_t if self._skipped or self._is_stale(tick.t) else tick.t
        self._gathered_s = tick.gathered_s
        is_stale = now.state in GO_STALE and self._is_stale(tick.t)
        return self._become_unknown(tick.t) if is_stale and not self.is_over else []

    def on_health(self, t: float) -> Changes:
        if self.now.state is State.ALARM:
            return []
        return self._resume_verdict(t) if self.now.after_stop else self._become_unknown(t)

    def on_stop(self, *, may_be_long: bool) -> None:
        """Somebody else may get in."""
        now = self.now
        now.after_stop, now.is_sparse, now.runs, now.mismatches = True, True, {}, 0
        now.scored_t -= self._stale_s * may_be_long

    def last_verdict(self) -> Verdict:
        now = self.now
        if now.state is not State.UNKNOWN:
            return Verdict(now.state, now.reasons)
        if verdict := now.verdict or now.held_verdicts.get(now.driver or ""):
            return verdict
        if self._health.outage in (None, "no_audio"):
            return Verdict(now.state, now.reasons)
        return Verdict(now.state, tuple(self._why_unknown(outage=None)))

    @property
    def is_over(self) -> bool:
        return self.now.silent_s >= self._config.trip.end_silence_s

    @property
    def has_begun(self) -> bool:
        return bool(self.evidence.means or self._missing or self._alarmed())

    def lessons(self) -> list[Lesson]:
        """For those who agreed to learning before they talked, and have said enough."""
        now, evidence = self.now, self.evidence
        alarmed = now.has_alarmed or self._alarmed()
        return [
            Lesson(name, None if alarmed else evidence.past_trip(name))
            for name, windows in evidence.windows().items()
            if (history := self._history(name)) and windows >= MIN_ALARM_WINDOWS
            if alarmed or (name == now.driver and now.agreed_at.get(name) == history.agreed_at)
        ]

    def is_taken_over(self, scored: Scored) -> bool:
        """Whether this speaker has talked alone for so long that the trip is somebody else's."""
        now = self.now
        if scored.driver == now.driver:
            return False
        if self._awaits_driver:
            return has_got_in(now.runs[scored.driver], is_alarm=now.state is State.ALARM)
        return has_taken_over(now.runs[scored.driver], scored.t)

    def is_over_for(self, name: str) -> bool:
        """Whether naming this driver begins another trip."""
        return self._awaits_driver and name != self.now.driver

    def hand_over(self, t: float) -> Changes:
        """The last word on this trip, under its own driver's name."""
        return self._enter(t, State.UNKNOWN, events.DriverChanged())

    def name_driver(self, t: float, name: str) -> Changes:
        self.now.mismatches *= self.now.named == name
        self.now.named, self.now.silent_s = name, 0.0
        is_same = self.now.driver == name and name not in self.now.carried_alarms
        return [] if is_same else self.start_over(t)

    def alarms_to_carry(self, t: float) -> dict[str, CarriedAlarm]:
        """For the next trip. Each lasts as long as it would have over a stop."""
        now, evidence = self.now, self.evidence.save()
        alarms, until_t = dict(now.held_alarms), t + self._config.trip.long_stop_s
        if now.state is State.ALARM and now.driver:
            alarms[now.driver] = Alarm(now.since_t, now.reasons)
        return now.carried_alarms | {
            name: CarriedAlarm(alarm, {name: evidence[name]} if name in evidence else {}, until_t)
            for name, alarm in alarms.items()
        }

    def start_over(self, t: float) -> Changes:
        """Take up whoever is now thought to drive: as `unknown`, unless they have an alarm."""
        now, profiles = self.now, self.evidence.profiles
        driver, state = now.driver, now.state
        if state is State.ALARM and driver:
            now.held_alarms[driver] = Alarm(now.since_t, now.reasons)
        verdicts = now.held_verdicts | ({driver: now.verdict} if driver and now.verdict else {})
        now.held_verdicts = {
            name: each for name, each in verdicts.items() if self._has_talked(name)
        }
        now.verdict = None
        only = next(iter(profiles)) if len(profiles) == 1 else None
        returned = self._returned(now.held_alarms) or self._returned(now.held_verdicts)
        now.driver = now.named or returned or only
        self._take_up_carried_alarm(t)
        if now.driver in profiles and (alarm := now.held_alarms.pop(now.driver, None)):
            now.state, now.reasons, now.since_t = State.ALARM, alarm.reasons, alarm.since_t
            return [self.event(t, previous=state)]
        changes = self._become_unknown(t)
        return changes if now.driver == driver else [self.event(t, previous=state)]

    def use(self, t: float, evidence: Evidence, config: Config) -> Changes:
        """Go on with other profiles or another model. `evidence` holds nothing yet."""
        self.thresholds = evidence.model.calibration.thresholds.configured(config.alarm)
        old, self.evidence, self._config = self.evidence, evidence, config
        self._take_up(old.save())
        return self._settle(t, len(old.means))

    def forget(self, t: float, name: str) -> Changes:
        """Erase somebody whose profile has gone. The trip goes on."""
        speakers = len(self.evidence.means)
        self.evidence.forget(name)
        self._missing.discard(name)
        self.now = self.now.without(name)
        if self.now.driver != name:
            return self._settle(t, speakers)
        changes = self.start_over(t)
        self.now.held_alarms.pop(name, None)
        return changes

    def save(self, t: float) -> SavedTrip:
        self._drop_expired_alarms(t)
        return SavedTrip(t, self.now, self.evidence.save())

    def restore(self, saved: SavedTrip) -> None:
        self.now = saved.trip
        self._take_up(saved.evidence)
        self._settle(saved.t, len(saved.evidence))

    def event(self, t: float, previous: State | None, *, begins_trip: bool = False) -> StateChanged:
        now, basis = self.now, self.evidence.model.basis
        phrases = reasons.phrases(now.reasons)
        return StateChanged(
            t, now.driver, now.state, previous, phrases, basis, now.reasons, begins_trip
        )

    @property
    def _awaits_driver(self) -> bool:
        """It was somebody's before a stop, and they have not been heard since."""
        now = self.now
        is_known = now.named or self._has_talked(now.driver) or now.state is State.ALARM
        return now.after_stop and bool(is_known)

    @property
    def _is_mismatch(self) -> bool:
        now = self.now
        is_unheard = now.after_stop or self.evidence.windows().get(now.named or "", 0) < MIN_WINDOWS
        return bool(now.named) and now.mismatches >= MIN_MISMATCHES and is_unheard

    def _history(self, name: str) -> History | None:
        return self.evidence.profiles[name].whole().history

    def _is_stale(self, t: float) -> bool:
        return t - self.now.scored_t >= self._stale_s

    @property
    def _stale_s(self) -> float:
        return self._config.alarm.stale_s * (SPARSE_TIMES if self.now.is_sparse else 1)

    def _alarmed(self) -> list[str | None]:
        return [*self.now.held_alarms, *[self.now.driver] * (self.now.state is State.ALARM)]

    def _has_talked(self, name: str | None) -> bool:
        return name in self.evidence or name in self._missing

    def _returned(self, names: Iterable[str]) -> str | None:
        return next((name for name in names if name in self.evidence.profiles), None)

    def _take_up(self, saved: Mapping[str, SavedMean]) -> None:
        """Evidence is relative to an enrollment, and ends when that is replaced. An alarm's is
        kept even so: only speech clears it."""
        evidence = self.evidence
        self._missing = {name for name in saved if not evidence.can_score(name)}
        current = (name for name in saved if not evidence.is_outdated(name, saved[name]))
        evidence.restore(saved, {*current, *self._alarmed()})

    def _take_up_carried_alarm(self, t: float) -> None:
        """If the driver has one, it becomes an alarm of this trip."""
        self._drop_expired_alarms(t)
        now, name = self.now, self.now.driver
        if name and (carried := now.carried_alarms.pop(name, None)) and name not in now.held_alarms:
            self.evidence.restore(carried.evidence, [name])
            now.held_alarms[name], now.has_alarmed = carried.alarm, True
            now.tally.alarmed.append(name)

    def _drop_expired_alarms(self, t: float) -> None:
        carried = self.now.carried_alarms.items()
        self.now.carried_alarms = {name: each for name, each in carried if t < each.until_t}

    def _settle(self, t: float, speakers_before: int) -> Changes:
        """A profile that matters to the state may have gone, changed, or come back."""
        now, evidence = self.now, self.evidence
        if now.state is State.ALARM:
            return []
        if (name := self._returned(now.held_alarms)) and now.named in (None, name):
            return self.start_over(t)
        if now.driver in self._missing:  # a warning stands, but no `baseline` that cannot change
            return [] if now.state is State.SUSPECT else self._become_unknown(t)
        if now.driver in evidence:
            was_missing = events.NoProfile(now.driver) in now.reasons
            return self._resume_verdict(t) if was_missing else []
        is_still_undecided = now.driver is None and 0 < speakers_before == len(evidence.means)
        return [] if is_still_undecided else self.start_over(t)

    def _resume_verdict(self, t: float) -> Changes:
        """Go back to the driver's last one, if it is recent and they can be heard."""
        now = self.now
        is_deaf = self._health.outage or now.driver in self._missing
        if not now.verdict or is_deaf or self._is_stale(t):
            return self._become_unknown(t)
        return self._enter(t, now.verdict.state, *now.verdict.reasons)

    def _become_unknown(self, t: float) -> Changes:
        return self._enter(t, State.UNKNOWN, *self._why_unknown(self._health.outage))

    def _why_unknown(self, outage: Outage | None) -> list[Reason]:
        why: list[Reason] = [events.NotListening(outage)] if outage else []
        driver = self.now.driver
        if driver and (driver in self._missing or driver not in self.evidence.profiles):
            why.append(events.NoProfile(driver))
        elif not self.evidence.profiles:
            why.append(events.NoProfile())
        if not why:
            was_scored = driver in self.evidence
            why.append(events.NoRecentSpeech() if was_scored else events.TooLittleSpeech())
            why += self._why_unscored()
        return why

    def _why_unscored(self) -> list[Reason]:
        if self._is_mismatch and (named := self.now.named):
            return [events.WindowsSkipped(Skip.ANOTHER_SPEAKER), events.VoiceMismatch(named)]
        for cause, count in self._skipped.most_common():
            if count >= MIN_SKIPPED_WINDOWS and cause in reasons.SKIPS:
                return [events.WindowsSkipped(cause)]
        return []

    def _enter(self, t: float, state: State, *why: Reason) -> Changes:
        now = self.now
        if (state, why) == (now.state, now.reasons):
            return []
        now.has_alarmed |= state is State.ALARM
        if state in GO_STALE:
            now.verdict = Verdict(state, why)
        elif state is State.ALARM or any(isinstance(each, DOUBTS_OF_WHO) for each in why):
            now.verdict = None
            now.held_verdicts.pop(now.driver or "", None)
        previous, now.state, now.reasons, now.since_t = now.state, state, why, t
        return [self.event(t, previous)]
