"""`replay --learn`: recordings in the order of their times, each scored and then learned from."""

import dataclasses
import hashlib
from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta

import msgspec
from msgspec.structs import replace

from edge_intox.events import Event
from edge_intox.profile.history import PastTrip
from edge_intox.profile.store import ProfileStore
from edge_intox.replay.batch import Position, Replayer, Result
from edge_intox.replay.cases import Case
from edge_intox.trip_ids import part_id, recording_id


def replay_and_learn(
    replayer: Replayer, cases: Iterable[Case], store: ProfileStore
) -> Iterator[Event | Position | Result]:
    for case in cases:
        detector = replayer.detector(case)
        for item in replayer.replay(case, detector):
            yield item
        if not (isinstance(item, Result) and (summary := item.summary)):
            continue
        recording = recording_id(summary.file, summary.driver, summary.began_utc)
        for name, trip in (*detector.ended_lessons(), *detector.lessons()):
            if trip:
                # The same recording, given again under any date, replaces itself.
                content = _content(trip)
                for earlier in history.trips if (history := store.history(name)) else ():
                    if earlier.id.endswith(content):
                        store.learn(name, earlier.id, None)
                store.learn(
                    name, part_id(recording, content), replace(trip, time=_local(case.time))
                )
                history = store.history(name)
                profiles = [
                    dataclasses.replace(each.whole(), history=history)
                    if each.name == name
                    else each
                    for each in replayer.profiles
                ]
                replayer = dataclasses.replace(replayer, profiles=profiles)


def _content(trip: PastTrip) -> str:
    """Of the means that do not depend on the enrollment."""
    means = trip.windows, trip.noise_db, trip.masking, trip.ltas
    return hashlib.sha256(msgspec.json.encode(means)).hexdigest()[:12]


def _local(time: datetime | None) -> datetime | None:
    """Days are local dates, and a time in UTC does not say where it was."""
    return time.astimezone() if time and time.utcoffset() == timedelta() else time
