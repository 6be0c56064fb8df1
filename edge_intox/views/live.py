"""What moves in a terminal: the panel of a trip, and the meter of a guided talk."""

from types import TracebackType
from typing import IO, Self

from rich.console import Console, ConsoleOptions, Group, RenderableType, RenderResult
from rich.live import Live
from rich.panel import Panel
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from edge_intox.detector import Detector
from edge_intox.events import Progress, Scored, Skip, Skipped, State
from edge_intox.frontend.segmenter import WINDOW_S
from edge_intox.model.calibration import Thresholds
from edge_intox.views.events import COLOURS
from edge_intox.views.scripts import Script
from edge_intox.views.text import clock, printable

WIDTH = 80
METER_RANGE_DB = 70
# The scale of the evidence reaches this far beyond its two thresholds.
EVIDENCE_MARGIN = 3.0
CAUTIONS = {
    "simulated": "learned from simulation; it clears nobody to drive",
    "recorded": "it clears nobody to drive",
}


class Screen:
    """A part of the terminal that is drawn over and over, and gone at the end."""

    def __init__(self, file: IO[str]) -> None:
        self._console = Console(file=file, force_terminal=True)
        self._live = Live(console=self._console, auto_refresh=False, transient=True)

    def __enter__(self) -> Self:
        self._live.start()
        return self

    def __exit__(
        self, kind: type[BaseException] | None, _: object, __: TracebackType | None
    ) -> None:
        self._live.stop()

    def draw(self, picture: RenderableType) -> None:
        # On a last line of its own, the ^C that the terminal echoes cannot wrap and shift the rest.
        self._live.update(Group(picture, ""), refresh=True)

    def say(self, text: str) -> None:
        """Print above it, for good."""
        self._console.print(Text.from_ansi(text))


def trip_panel(
    title: str, detector: Detector, level_dbfs: float, window: Scored | Skipped | None
) -> Panel:
    """`window` is the latest."""
    summary, tick = detector.summary(), detector.last_tick
    thresholds = detector.thresholds
    is_speech = any(tick.is_speech[len(tick.is_speech) // 2 :])
    rows = _grid()
    rows.add_column(style="dim", width=8)
    rows.add_column(ratio=1)
    rows.add_column(width=24, no_wrap=True)
    rows.add_row(
        "Input",
        _level(level_dbfs, "cyan" if is_speech else "bright_black"),
        Text.assemble(f"{level_dbfs:4.0f} dBFS  ", "speech" if is_speech else ("no speech", "dim")),
    )
    gathering = _bar(tick.gathered_s / WINDOW_S, "blue")
    rows.add_row("Window", gathering, f"{tick.gathered_s:4.1f} of {WINDOW_S} s")
    counts = f"{summary.windows:4} scored, {sum(summary.skipped.values())} skipped"
    rows.add_row("Speaker", _speaker(window), counts)
    evidence = "none yet" if summary.evidence is None else f"{summary.evidence:+4.1f}"
    rows.add_row("Evidence", _Gauge(summary.evidence, thresholds, summary.state), evidence)

    state = _grid()
    state.add_column(style="dim", width=8)
    state.add_column(width=10)
    state.add_column(ratio=1)
    badge = Text(f" {summary.state} ", f"bold reverse {COLOURS[summary.state] or ''}")
    state.add_row("State", Text.assemble(badge), Text(", ".join(summary.reasons)))
    return Panel(
        Group(rows, state),
        title=Text(f"{printable(title)}  {clock(summary.seconds)}"),
        title_align="left",
        subtitle=CAUTIONS[summary.basis],
        subtitle_align="right",
        border_style=COLOURS[summary.state] or "none",
        width=WIDTH,
    )


def talk_meter(now: Progress, aim_s: float, script: Script) -> RenderableType:
    row = _grid(expand=False)
    speech = script.speech.format(min(now.speech_s, aim_s), aim_s)
    level = f"{now.level_dbfs:4.0f} dBFS"
    row.add_row(
        _bar(now.speech_s / aim_s, "blue", 24), speech, _level(now.level_dbfs, "cyan", 12), level
    )
    return Group("", row, Text(script.advice[now.trouble] if now.trouble else "", "bold yellow"))


class _Gauge:
    """The evidence on a line, with both thresholds named beneath it."""

    def __init__(self, evidence: float | None, thresholds: Thresholds, state: State) -> None:
        self._evidence, self._thresholds, self._state = evidence, thresholds, state

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        last = options.max_width - 1
        low, high = (
            self._thresholds.suspect - EVIDENCE_MARGIN,
            self._thresholds.alarm + EVIDENCE_MARGIN,
        )

        def place(evidence: float) -> int:
            return min(max(round((evidence - low) / (high - low) * last), 0), last)

        rule, notch, dot = "-|O" if options.ascii_only else "─┼●"
        line, names = [(rule, "dim")] * (last + 1), Text(no_wrap=True)
        for state in (State.SUSPECT, State.ALARM):
            at, colour = place(getattr(self._thresholds, state)), COLOURS[state] or ""
            line[at:] = [(notch, colour)] + [(rule, colour)] * (last - at)
            names.append(" " * max(at - len(names), 1) + state, colour)
        if self._evidence is not None:
            line[place(self._evidence)] = dot, "bold"
        yield Text.assemble(*line)
        yield names


def _speaker(window: Scored | Skipped | None) -> Text:
    if isinstance(window, Scored):
        return Text(window.driver, "bold")
    if window and window.reason is Skip.ANOTHER_SPEAKER:
        return Text("not recognized")
    return Text(f"cannot tell: {window.reason}" if window else "nobody yet", "dim")


def _level(level_dbfs: float, colour: str, width: int | None = None) -> ProgressBar:
    return _bar(1 + level_dbfs / METER_RANGE_DB, colour, width)


def _bar(share: float, colour: str, width: int | None = None) -> ProgressBar:
    return ProgressBar(1, share, width, complete_style=colour, finished_style=colour)


def _grid(*, expand: bool = True) -> Table:
    return Table.grid(padding=(0, 2), expand=expand)
