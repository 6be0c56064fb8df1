"""The check before a trip: half a minute of speech, since a lone driver says little."""

from collections import Counter
from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from edge_intox.audio import Block
from edge_intox.config import Config
from edge_intox.detector import Detector
from edge_intox.events import (
    Event,
    LikeBaseline,
    Progress,
    Scored,
    Skipped,
    State,
    Summary,
    TooLittleSpeech,
)
from edge_intox.frontend.segmenter import WINDOW_S
from edge_intox.model.extractor import Extracted
from edge_intox.model.folder import Model
from edge_intox.profile.history import Lesson
from edge_intox.profile.monitor import PATIENCE_S, InputMonitor
from edge_intox.profile.profile import AnyProfile, Profile
from edge_intox.scoring.alarm import MIN_ALARM_WINDOWS
from edge_intox.trip.saved import Verdict
from edge_intox.trip.summary import with_verdict

CHECK_WINDOWS = 8
CHECK_SPEECH_S = CHECK_WINDOWS * WINDOW_S
# With its instruction, a spoken check then takes a minute at most.
READING_LIMIT_S, TASK_LIMIT_S = 90, 46


class Check:
    """The driver reads passages, or if it is `spoken`, does the task that they did to enroll."""

    def __init__(
        self,
        model: Model,
        *profiles: AnyProfile,
        driver: str | None = None,
        config: Config = Config(),  # noqa: B008 (frozen)
        spoken: bool = False,
    ) -> None:
        compared = [each.changed(Profile.for_the_task) if spoken else each for each in profiles]
        self._detector = Detector(model, *compared, driver=driver, config=config)
        self._profiles = {each.name: each for each in profiles}
        self._config, self.is_spoken = config, spoken
        self._windows: Counter[str] = Counter()
        self._scored_t = 0.0
        self._last_scored: Summary | None = None

    @property
    def speech_s(self) -> float:
        return max(self._windows.values(), default=0) * WINDOW_S

    def listen(self, source: Iterable[Block]) -> Iterator[Progress]:
        monitor = InputMonitor()
        for block in source:
            self._note(events := self._detector.feed(block))
            for event in events:
                if isinstance(event, Scored):
                    monitor.used(event.snr_db)
                elif isinstance(event, Skipped):
                    monitor.skipped(event.reason)
            yield monitor.progress(block, self.speech_s)
            if self._is_over(self._detector.t):
                return

    def process(self, extracted: Iterable[Extracted]) -> None:
        """As `listen` does, with stored features."""
        for item in extracted:
            self._note(self._detector.process([item]))
            if self._is_over(item.t):
                return

    def answer(self) -> Summary:
        """With fewer windows than an alarm needs, it is `unknown`: stopping early must not pass."""
        now = replace(self._detector.summary(), kind="check")
        if self._last_scored and self.speech_s >= MIN_ALARM_WINDOWS * WINDOW_S:
            answer = self._judged(self._last_scored)
            return replace(answer, kind="check", seconds=now.seconds, skipped=now.skipped)
        if now.state is State.UNKNOWN:
            return now
        return with_verdict(now, Verdict(State.UNKNOWN, (TooLittleSpeech(),)))

    def lessons(self) -> list[Lesson]:
        """What it adds to the earlier checks of a driver who has agreed to learning."""
        is_kept = self.is_spoken and self.answer().state in (State.BASELINE, State.SUSPECT)
        return self._detector.lessons() if is_kept else []

    def _note(self, events: Iterable[Event]) -> None:
        for event in events:
            if isinstance(event, Scored):
                self._windows[event.driver] += 1
                self._scored_t, self._last_scored = event.t, self._detector.summary()

    def _is_over(self, t: float) -> bool:
        limit_s = TASK_LIMIT_S if self.is_spoken else READING_LIMIT_S
        return self.speech_s >= CHECK_SPEECH_S or t >= min(self._scored_t + PATIENCE_S, limit_s)

    def _judged(self, summary: Summary) -> Summary:
        """A check is one decision, so it has no hysteresis, and thresholds of its own."""
        calibration, driver = self._detector.model.calibration, summary.driver
        if not driver or summary.evidence is None:
            return summary
        has_task = self.is_spoken and self._profiles[driver].whole().task
        if not (thresholds := calibration.task_check if has_task else calibration.check):
            return summary
        thresholds = thresholds.configured(self._config.alarm)
        is_alarm = summary.evidence >= thresholds.alarm
        verdict = Verdict(State.BASELINE, (LikeBaseline(),))
        if summary.evidence >= thresholds.suspect:
            state = State.ALARM if is_alarm else State.SUSPECT
            verdict = Verdict(state, tuple(self._detector.moved_cues(driver)))
        summary = replace(summary, alarms=int(is_alarm), alarmed_drivers=(driver,) * is_alarm)
        return with_verdict(summary, verdict)
