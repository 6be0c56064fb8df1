"""A trip as it happens: a live panel in a terminal, and plain lines anywhere else."""

import sys
from collections.abc import Iterable, Iterator

from edge_intox.audio import Block, main_samples
from edge_intox.audio.level import level_dbfs
from edge_intox.detector import Detector
from edge_intox.errors import MicrophoneError
from edge_intox.events import Scored, Skipped, Summary
from edge_intox.views.events import in_words, show_event
from edge_intox.views.text import is_terminal


def is_live(as_json: bool = False) -> bool:
    return is_terminal(sys.stdout) and not as_json


def show_trip(
    title: str, detector: Detector, source: Iterable[Block], as_json: bool = False
) -> Summary:
    """It ends with the summary, also when Ctrl-C or the microphone cuts it short."""
    try:
        if is_live(as_json):
            _in_a_panel(title, detector, source)
        else:
            for event in detector.run(source):
                show_event(event, as_json)
    except KeyboardInterrupt, MicrophoneError:
        show_event(detector.summary().ending_now(), as_json)
        raise
    show_event(summary := detector.summary().ending_now(), as_json)
    return summary


def _in_a_panel(title: str, detector: Detector, source: Iterable[Block]) -> None:
    from edge_intox.views.live import Screen, trip_panel

    window: Scored | Skipped | None = None

    def drawn() -> Iterator[Block]:
        for block in source:
            yield block
            level = level_dbfs(main_samples(block))
            screen.draw(trip_panel(title, detector, level, window))

    with Screen(sys.stdout) as screen:
        for event in detector.run(drawn()):
            if isinstance(event, Scored | Skipped):
                window = event
            else:
                screen.say(in_words(event))
