"""An evaluation as tables and as JSON."""

import itertools
from collections.abc import Sequence
from pathlib import Path

import msgspec

from edge_intox.errors import EdgeIntoxError
from edge_intox.lab.evaluation.figures import Figure
from edge_intox.lab.evaluation.results import Results
from edge_intox.lab.markdown import markdown_table

OPENING = "# Evaluation\n\nWritten by `edge-intox evaluate`"


def json_lines(results: Results) -> str:
    common = {"basis": results.basis, "model": results.model, "split": results.split}
    rows = [msgspec.to_builtins(figure) | common for figure in results.figures]
    rows += [{"unmeasured": note} | common for note in results.unmeasured]
    return msgspec.json.Encoder().encode_lines(rows).decode()


def markdown(results: Results) -> str:
    lines = [
        f"{OPENING}, on {_speakers(results)}. The model is "
        f"{results.model}, and its basis is {results.basis}.",
        "Brackets hold 95% intervals, from resampling speakers. A trip is *referred* if it ends in "
        "`suspect` or `alarm`. An enrollment and a session may be paired again in other noise.",
        "Where the corpus gives no times, each of its sessions counts as another day. In "
        "LibriSpeech that is a chapter, which may have been read on the same day.",
    ]
    for section, figures in itertools.groupby(results.figures, lambda figure: figure.section):
        lines += ["", f"## {section}", "", _table(list(figures))]
    if results.unmeasured:
        lines += ["", "## Not measured", "", *(f"- {note}" for note in results.unmeasured)]
    return "\n".join(lines) + "\n"


def prepare(folder: Path) -> None:
    """An earlier evaluation may be overwritten, and nothing else."""
    page = folder / "README.md"
    if page.exists() and not page.read_text("utf-8", "replace").startswith(OPENING):
        raise EdgeIntoxError(f'"{page}" is no evaluation, and would be lost. Give another folder.')
    folder.mkdir(parents=True, exist_ok=True)


def write(results: Results, folder: Path, pictures: str = "") -> None:
    (folder / "README.md").write_text(markdown(results) + pictures, "utf-8")
    (folder / "figures.jsonl").write_text(json_lines(results), "utf-8")


def _speakers(results: Results) -> str:
    return (
        "every speaker, as recorded" if results.split == "all" else f"the {results.split} speakers"
    )


def _table(figures: Sequence[Figure]) -> str:
    measures = list(dict.fromkeys(figure.measure for figure in figures))
    rows = []
    for condition, group in itertools.groupby(figures, lambda figure: figure.condition):
        cells = {figure.measure: figure for figure in group}
        first = next(iter(cells.values()))
        label = condition + " (simulated)" * first.simulated
        values = [_cell(cells[measure]) if measure in cells else "" for measure in measures]
        rows.append([label, *map(str, (first.trips, first.pairs, first.speakers)), *values])
    return markdown_table(["condition", "trips", "pairs", "speakers", *measures], rows)


def _cell(figure: Figure) -> str:
    if figure.unit in ("auc", "number"):
        return f"{figure.value:.2f} [{figure.low:.2f}, {figure.high:.2f}]"
    if figure.unit == "seconds":
        return f"{figure.value:.0f} s [{figure.low:.0f}, {figure.high:.0f}]"
    count = "" if figure.count is None else f"{figure.count} = "
    return f"{count}{figure.value:.1%} [{100 * figure.low:.1f}, {100 * figure.high:.1f}]"
