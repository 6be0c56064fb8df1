"""From the outcomes of trips to figures with intervals."""

from collections.abc import Callable, Iterator, Sequence
from typing import Literal

import msgspec

from edge_intox.lab import statistics
from edge_intox.lab.outcomes import Outcome, final_evidence

Unit = Literal["share", "auc", "seconds", "number"]
Trips = Sequence[Outcome]


class Figure(msgspec.Struct, frozen=True):
    section: str
    condition: str
    simulated: bool  # the speech was changed by a simulator
    measure: str
    unit: Unit
    value: float
    low: float  # a 95% interval
    high: float
    count: int | None  # for a share of trips
    trips: int
    pairs: int  # of an enrollment and a session. Trips repeat them in other noise
    speakers: int


class Row:
    """The figures of one condition. With no trips, it has none."""

    def __init__(self, section: str, condition: str, trips: Trips, *, simulated: bool) -> None:
        self._labels = (section, condition, simulated)
        self._trips = trips

    def alarms(self) -> Iterator[Figure]:
        """A detector that abstains never alarms, so the share assessed is always given too."""
        yield from self.share("alarmed", lambda trip: trip.alarmed)
        yield from self.share("referred", lambda trip: trip.referred)
        yield from self.share("assessed", lambda trip: trip.assessed)

    def detection(self, sober: Trips) -> Iterator[Figure]:
        yield from self.alarms()
        yield from self.auc(sober)
        if self._trips and sober:
            recalls = [(t.speaker, w.score > 0) for t in self._trips for w in t.scored]
            rejections = [(t.speaker, w.score <= 0) for t in sober for w in t.scored]
            if recalls and rejections:
                yield self.figure("window UAR", "share", statistics.uar(recalls, rejections))
        if waits := [(t.speaker, t.alarm_after_s) for t in self._trips if t.alarm_after_s]:
            yield self.figure("median speech to alarm", "seconds", statistics.median(waits))

    def share(self, measure: str, test: Callable[[Outcome], bool]) -> Iterator[Figure]:
        if samples := [(trip.speaker, test(trip)) for trip in self._trips]:
            count = sum(passed for _, passed in samples)
            yield self.figure(measure, "share", statistics.share(samples), count)

    def mean(self, measure: str, value: Callable[[Outcome], float]) -> Iterator[Figure]:
        if samples := [(trip.speaker, value(trip)) for trip in self._trips]:
            yield self.figure(measure, "share", statistics.share(samples))

    def auc(self, sober: Trips) -> Iterator[Figure]:
        if self._trips and sober:
            resampled = statistics.resampled_auc(
                final_evidence(self._trips, sober), final_evidence(sober, sober)
            )
            yield self.figure("trip AUC", "auc", statistics.estimate(resampled))

    def figure(
        self, measure: str, unit: Unit, estimate: statistics.Estimate, count: int | None = None
    ) -> Figure:
        value, low, high = (round(number, 4) for number in estimate)
        pairs = len({trip.pair for trip in self._trips})
        speakers = len({trip.speaker for trip in self._trips})
        return Figure(
            *self._labels, measure, unit, value, low, high, count, len(self._trips), pairs, speakers
        )
