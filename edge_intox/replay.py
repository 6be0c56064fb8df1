"""Recordings through the detector, each as one trip."""

import sys
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from edge_intox.audio.recording import read_recording
from edge_intox.detector import Detector
from edge_intox.errors import AudioError
from edge_intox.events import Event

# A fork starts at once, and shares the model's memory. A Mac's libraries do not survive one.
START = "fork" if sys.platform == "linux" else "spawn"


def replay_all(
    new_detector: Callable[[], Detector], files: Sequence[str], jobs: int
) -> Iterator[Event | AudioError]:
    """Each file's events end in its summary, or in its fault. `jobs` changes only the speed."""
    if min(jobs, len(files)) == 1:
        for file in files:
            yield from _replay(new_detector, file)
        return
    from edge_intox.workers import in_parallel  # multiprocessing is slow to import

    for events in in_parallel(partial(_whole_replay, new_detector), files, jobs, START):
        yield from events


def _replay(new_detector: Callable[[], Detector], file: str) -> Iterator[Event | AudioError]:
    detector = new_detector()
    try:
        yield from detector.run(read_recording(file))
        yield detector.summary(file.encode(errors="surrogateescape").decode(errors="replace"))
    except AudioError as error:
        yield error


def _whole_replay(new_detector: Callable[[], Detector], file: str) -> list[Event | AudioError]:
    return list(_replay(new_detector, file))
