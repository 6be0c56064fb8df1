"""When the trip began and the ignition went off, over restarts and power cuts."""

from datetime import datetime, timedelta
from typing import Self

import msgspec
from msgspec.structs import replace

from edge_intox import clock
from edge_intox.events import Summary


class Moment(msgspec.Struct, frozen=True):
    uptime_s: float | None  # None if it was in an earlier boot
    stored_utc: datetime | None = None

    @classmethod
    def now(cls) -> Self:
        return cls(clock.uptime_s())

    def utc(self) -> datetime | None:
        """Worked out now, since the clock may have been set in the meantime."""
        return self.stored_utc or (None if self.uptime_s is None else clock.utc_at(self.uptime_s))

    def age_s(self) -> float | None:
        if self.uptime_s is not None:
            return clock.uptime_s() - self.uptime_s
        now = Moment.now().utc()
        return (now - self.stored_utc).total_seconds() if now and self.stored_utc else None

    def for_another_boot(self) -> Moment:
        return Moment(None, self.utc())


class PowerCut(msgspec.Struct, frozen=True):
    """One whose length only a clock can tell."""

    began: datetime
    ended_s: float  # an uptime
    is_in_trip: bool  # which went on after it

    def length_s(self) -> float | None:
        ended = clock.utc_at(self.ended_s)
        return (ended - self.began).total_seconds() if ended else None


class Shift(msgspec.Struct):
    began: Moment | None = None  # of the trip. None while the ignition has not been on in it
    stopped: Moment | None = None  # None while the ignition is on
    cut: PowerCut | None = None
    check_is_due: bool = False
    badged: Moment | None = None  # during this stop. Somebody was then about to drive

    def stop(self) -> None:
        self.stopped = Moment.now()

    def start(self) -> None:
        self.check_is_due |= not self.began
        self.stopped = self.badged = None

    def note_badge(self) -> None:
        self.badged = Moment.now() if self.stopped else None

    def is_long_stop(self, long_s: float) -> bool:
        since = self.badged or self.stopped
        return since is not None and (since.age_s() or 0) >= long_s

    def take_long_cut(self, long_s: float) -> PowerCut | None:
        """Once a clock tells a power cut's length, it is forgotten. Return it if it was long."""
        if not (cut := self.cut) or (off_s := cut.length_s()) is None:
            return None
        self.cut = None
        self.check_is_due |= off_s >= long_s
        return cut if off_s >= long_s else None

    def begin_trip(self, *, follows_another: bool) -> None:
        if follows_another and self.cut:
            self.cut = replace(self.cut, is_in_trip=False)
        self.began = None if self.stopped else Moment.now()

    def last_moment(self) -> Moment:
        """That the van was in use. With no clock since a power cut, it is the earliest possible."""
        moment = self.badged or self.stopped or Moment.now()
        if self.cut and moment.uptime_s is not None and not moment.utc():
            since_s = moment.uptime_s - self.cut.ended_s
            return Moment(moment.uptime_s, self.cut.began + timedelta(seconds=since_s))
        return moment

    def dated(self, summary: Summary, ended: Moment | None = None) -> Summary:
        """The detector's own `seconds` go on through the stops before and after a trip."""
        began, ended = self.began or Moment(None), ended or self.stopped or Moment.now()
        ages_s = began.age_s(), ended.age_s()
        if ages_s[0] is not None and ages_s[1] is not None:
            summary = replace(summary, seconds=round(max(ages_s[0] - ages_s[1], 0), 1))
        began_utc, ended_utc = (clock.as_text(each.utc()) for each in (began, ended))
        return replace(summary, began_utc=began_utc, ended_utc=ended_utc)
