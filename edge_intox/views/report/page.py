"""The page of `replay --report`."""

from collections.abc import Sequence
from pathlib import Path

from edge_intox.replay.batch import Result
from edge_intox.views.events import alarms_in_words
from edge_intox.views.report import charts
from edge_intox.views.report.template import write_page
from edge_intox.views.results import tally
from edge_intox.views.text import clock


def write_report(path: Path, results: Sequence[Result]) -> None:
    write_page(
        path,
        "page.html",
        {"clock": clock, "alarms": alarms_in_words},
        results=results,
        is_test=any(result.case.expected for result in results),
        tally=tally(results),
        bases={result.summary.basis for result in results if result.summary},
        charts=charts,
    )
