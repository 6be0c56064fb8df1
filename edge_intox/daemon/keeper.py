"""Decides when the trip is saved, in memory and on disk, and what a start finds of it."""

import dataclasses
import logging
import math
from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

from msgspec.structs import replace

from edge_intox import clock
from edge_intox.config import Config, PrivacyConfig
from edge_intox.daemon import trip_on_disk
from edge_intox.daemon.shift import PowerCut, Shift
from edge_intox.daemon.trip_file import TripFile, TripRecord
from edge_intox.daemon.trip_on_disk import DiskRecord, TripOnDisk
from edge_intox.events import Health, NotListening, Scored, State, StateChanged, Summary
from edge_intox.outputs.disclosure import shared
from edge_intox.outputs.envelope import Envelope
from edge_intox.outputs.outbox import profiles_of
from edge_intox.outputs.outbox_file import Record
from edge_intox.trip.saved import Verdict
from edge_intox.trip.summary import with_verdict

# Changes of state are saved at once, and the evidence between them this often.
SAVE_EVERY_S = 60
# The disk is written this often while the ignition is on, to tell when the power was cut.
MARK_EVERY_S = 300
# By then an ended trip's summary has been delivered, or is in the outbox.
OWED_FOR_S = 10
# Not every message is saved, so after a power cut the sequence goes on from this far ahead.
SEQUENCE_RESERVE = 1000

log = logging.getLogger(__name__)


class Found(NamedTuple):
    trip: TripRecord | None  # to go on with
    shift: Shift
    unheard_s: float | None = 0.0  # None if no clock tells
    after_power_cut: bool = False
    owed: Sequence[Envelope] = ()


class TripKeeper:
    def __init__(self, memory: TripFile, disk: TripOnDisk) -> None:
        self._memory, self._disk = memory, disk
        self._saved_at, self._written_at = clock.uptime_s(), -math.inf
        self._is_saved = self._is_written = True
        self._reserved = 0
        self._ended: dict[Envelope, float] = {}  # summaries, each with when it was published

    @property
    def faults(self) -> list[str]:
        return list(filter(None, [self._memory.fault, self._memory.on_disk, self._disk.fault]))

    def find(self, config: Config) -> Found:
        stored = self._disk.load()
        owed = [each.envelope() for each in stored.ended] if stored else []
        try:
            if saved := self._memory.load():
                return Found(saved, saved.shift, clock.uptime_s() - saved.uptime_s, owed=owed)
        except (OSError, ValueError) as error:
            log.warning('cannot read "%s", so a new trip begins: %s', self._memory.path, error)
        if not stored:
            return Found(None, Shift(check_is_due=True))
        off_s = stored.left.age_s()
        is_long = off_s is not None and off_s >= config.trip.long_stop_s
        trip = stored.trip if config.trip.keep_on_disk and not is_long else None
        shift = Shift(trip.shift.began if trip else None, check_is_due=is_long or not stored.draft)
        if off_s is None and (began := stored.left.utc()):
            shift.cut = PowerCut(began, clock.uptime_s(), is_in_trip=bool(trip))
        if stored.draft and not trip:
            owed.append(stored.draft.envelope())
        unheard_s = None if off_s is None else max(off_s, 0)
        return Found(trip, shift, unheard_s, True, owed)

    def note(
        self,
        messages: Sequence[Envelope],
        shift: Shift,
        sequence: int,
        config: Config,
        record: Callable[[], TripRecord],
        draft: Callable[[], Envelope],
        *,
        is_undelivered: Callable[[Envelope], bool],
        save: bool,
    ) -> None:
        """Call it before the messages are published, so that each alarm survives a crash."""
        now_s, events, record = clock.uptime_s(), [each.event for each in messages], cache(record)
        ended = {
            m: now_s for m in messages if isinstance(m.event, Summary) and m.event.kind == "trip"
        }
        self._is_saved &= not any(isinstance(event, Scored | Health) for event in events)
        self._is_written &= not any(isinstance(event, Scored) for event in events)
        is_due = not self._is_saved and now_s - self._saved_at >= SAVE_EVERY_S
        if save or is_due or any(each.is_retained for each in messages):
            self._memory.save(record())
            self._saved_at, self._is_saved = now_s, self._memory.fault is None

        if not trip_on_disk.is_wanted(config):
            if save:
                self._disk.remove()
            return
        before, age_s = self._ended, now_s - self._written_at
        # One that has been delivered is let go, or after a power cut it would be repeated.
        owed = (m for m, at_s in before.items() if now_s - at_s < OWED_FOR_S and is_undelivered(m))
        self._ended = {m: before[m] for m in owed} | ended
        is_due = save or self._ended != before or sequence >= self._reserved
        is_due |= not shift.stopped and age_s >= MARK_EVERY_S
        if config.trip.keep_on_disk:
            is_due |= not self._is_written and age_s >= SAVE_EVERY_S
            # A loose plug changes `unknown`'s reason every few seconds.
            changes = (e for e in events if isinstance(e, StateChanged) and e.state != e.previous)
            is_due |= any(each.state is not State.UNKNOWN for each in changes)
        if is_due:
            self._reserved = sequence + SEQUENCE_RESERVE
            self._disk.save(self._disk_record(record(), draft(), config))
            self._written_at, self._is_written = now_s, True

    def forget(self, name: str) -> None:
        self._ended = {left: at_s for m, at_s in self._ended.items() if (left := m.without(name))}

    def _disk_record(self, trip: TripRecord, draft: Envelope, config: Config) -> DiskRecord:
        def stored(summary: Envelope, *, is_whole: bool) -> Record:
            record = Record.of(summary if is_whole else _impersonal(summary), profiles)
            return replace(record, made_s=None)

        keeps, profiles, began = config.trip.keep_on_disk, profiles_of(config), trip.shift.began
        # What the outbox may hold, this may too: the outbox takes seconds to store a summary.
        keeps_ended = keeps or bool(config.outputs.mqtt and config.outputs.mqtt.keep_on_disk)
        draft = dataclasses.replace(draft, sequence=self._reserved)
        later = replace(
            trip, sequence=self._reserved, shift=Shift(began and began.for_another_boot())
        )
        return DiskRecord(
            trip.shift.last_moment().for_another_boot(),
            profiles,
            stored(draft, is_whole=keeps) if began else None,
            [stored(each, is_whole=keeps_ended) for each in self._ended],
            later if keeps and began else None,
        )


def _impersonal(message: Envelope) -> Envelope:
    """Its times and counts. Its trip's `state` messages have told the rest."""
    summary = message.event
    assert isinstance(summary, Summary)
    summary = with_verdict(summary, Verdict(State.UNKNOWN, (NotListening("stopped"),)))
    summary = replace(summary, driver=None, identified=None, alarmed_drivers=())
    return dataclasses.replace(message, event=shared(summary, PrivacyConfig(share_cues=False)))
