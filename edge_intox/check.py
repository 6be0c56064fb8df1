"""The check before a trip: half a minute of reading, since a lone driver says little."""

from collections import Counter
from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from edge_intox import reasons
from edge_intox.audio import Block
from edge_intox.detector import Detector
from edge_intox.events import Event, Progress, Scored, Skipped, State, Summary, TooLittleSpeech
from edge_intox.frontend.segmenter import WINDOW_S
from edge_intox.profile.monitor import PATIENCE_S, InputMonitor
from edge_intox.scoring.alarm import MIN_ALARM_WINDOWS

CHECK_SPEECH_S = 8 * WINDOW_S
LIMIT_S = 90


class Check:
    def __init__(self, detector: Detector) -> None:
        self._detector = detector
        self._windows: Counter[str] = Counter()
        self._scored_t = 0.0
        self._answer: Summary | None = None

    @property
    def speech_s(self) -> float:
        return max(self._windows.values(), default=0) * WINDOW_S

    def listen(self, source: Iterable[Block]) -> Iterator[Progress]:
        monitor = InputMonitor()
        for block in source:
            self.note(events := self._detector.feed(block))
            for event in events:
                if isinstance(event, Scored):
                    monitor.used(event.snr_db)
                elif isinstance(event, Skipped):
                    monitor.skipped(event.reason)
            yield monitor.progress(block, self.speech_s)
            if self.is_over(self._detector.t):
                return

    def note(self, events: Iterable[Event]) -> None:
        for event in events:
            if isinstance(event, Scored):
                self._windows[event.driver] += 1
                self._scored_t, self._answer = event.t, self._detector.summary()

    def is_over(self, t: float) -> bool:
        return self.speech_s >= CHECK_SPEECH_S or t >= min(self._scored_t + PATIENCE_S, LIMIT_S)

    def answer(self) -> Summary:
        """With fewer windows than an alarm needs, it is `unknown`: stopping early must not pass."""
        now = self._detector.summary()
        if self._answer and self.speech_s >= MIN_ALARM_WINDOWS * WINDOW_S:
            return replace(self._answer, seconds=now.seconds, skipped=now.skipped)
        if now.state is State.UNKNOWN:
            return now
        why = (TooLittleSpeech(),)
        return replace(now, state=State.UNKNOWN, reasons=reasons.phrases(why), reason_codes=why)
