"""Fills the page's template. Jinja escapes all that it is given, so names stay text."""

from collections.abc import Sequence
from pathlib import Path

import jinja2

from edge_intox.files.private import replacing
from edge_intox.replay.batch import Result
from edge_intox.views.events import alarms_in_words
from edge_intox.views.report import charts
from edge_intox.views.results import tally
from edge_intox.views.text import clock, counted, note, printable


def write_report(path: Path, results: Sequence[Result]) -> None:
    """Only its owner can read it: it says who may have been drinking."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"clock": clock, "counted": counted, "printable": printable}
    environment.filters["alarms"] = alarms_in_words
    page = environment.get_template("page.html").stream(
        results=results,
        is_test=any(result.case.expected for result in results),
        tally=tally(results),
        bases={result.summary.basis for result in results if result.summary},
        charts=charts,
    )
    with replacing(path) as file:
        page.dump(file, "utf-8")
    note(f"Wrote {printable(str(path))}.")
