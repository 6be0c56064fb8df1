"""A replay as it runs: its events, its errors and, if it is long, how far it has come."""

import sys
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from edge_intox.audio.recording import stated_seconds
from edge_intox.errors import AudioError
from edge_intox.events import Event, Scored, Skipped
from edge_intox.replay.batch import Position, Result, Verdict
from edge_intox.replay.cases import Case
from edge_intox.views.events import show_event
from edge_intox.views.text import clock, is_terminal, note, print_error

IN_A_TERMINAL_S, IN_A_LOG_S = 0.5, 30
ERASE_LINE = "\r\x1b[K"


def show_batch(
    items: Iterable[Event | Position | Result],
    cases: Sequence[Case],
    as_json: bool,
    publish: Callable[[Event], None] | None,
) -> list[Result]:
    """`publish` gets each event too. Somebody is then watching, so every window is shown."""
    progress = _Progress(cases)
    results: list[Result] = []
    try:
        for item in items:
            if isinstance(item, Position):
                progress.show(len(results), item.t)
            elif isinstance(item, Result):
                results.append(item)
                if item.verdict is Verdict.ERROR:
                    progress.erase()
                    print_error(str(item.fault))
                progress.show(len(results))
            elif as_json or publish or not isinstance(item, Scored | Skipped):
                progress.erase()
                show_event(item, as_json)
                if publish:
                    publish(item)
    finally:
        progress.erase()
    return results


class _Progress:
    def __init__(self, cases: Sequence[Case]) -> None:
        self._cases = cases
        self._in_place = is_terminal(sys.stderr)
        self._every_s = IN_A_TERMINAL_S if self._in_place else IN_A_LOG_S
        self._started = self._shown = time.monotonic()
        self._is_showing = False

    def show(self, done: int, t: float = 0.0) -> None:
        """`done` recordings are finished, and `t` seconds of the next."""
        if (now := time.monotonic()) - self._shown < self._every_s or done == len(self._cases):
            return
        self._shown, self._is_showing = now, self._in_place
        line = f"Recording {done + 1} of {len(self._cases)}" + f", at {clock(t)}" * bool(t)
        if share := (done + _share(Path(self._cases[done].file), t)) / len(self._cases):
            line += f": {share:.0%}, about {clock((now - self._started) * (1 / share - 1))} left"
        if self._in_place:
            print(ERASE_LINE + line, end="", file=sys.stderr, flush=True)
        else:
            note(line)

    def erase(self) -> None:
        """Before anything else is printed."""
        if self._is_showing:
            print(ERASE_LINE, end="", file=sys.stderr, flush=True)
            self._is_showing = False


def _share(path: Path, t: float) -> float:
    """A pipe states no length, and nor does every file."""
    with suppress(AudioError, ZeroDivisionError):
        if t and path.is_file():
            return min(t / stated_seconds(path), 1)
    return 0.0
