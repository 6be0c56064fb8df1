"""An evaluation as tables, as JSON and as plots."""

import itertools
from collections.abc import Sequence
from pathlib import Path

import matplotlib.figure
import msgspec
import numpy as np
from scipy.special import ndtri

from edge_intox.lab.evaluation.figures import Figure
from edge_intox.lab.evaluation.protocol import Results
from edge_intox.lab.markdown import markdown_table
from edge_intox.lab.outcomes import final_evidence

DET_TICKS = np.array([0.01, 0.02, 0.05, 0.1, 0.2, 0.4, 0.6, 0.8])


def json_lines(results: Results) -> str:
    common = {"basis": results.basis, "model": results.model, "split": results.split}
    rows = [msgspec.to_builtins(figure) | common for figure in results.figures]
    rows += [{"unmeasured": note} | common for note in results.unmeasured]
    return msgspec.json.Encoder().encode_lines(rows).decode()


def markdown(results: Results) -> str:
    lines = [
        "# Evaluation",
        "",
        f"Written by `edge-intox evaluate`, on the {results.split} speakers. The model is "
        f"{results.model}, and its basis is {results.basis}.",
        "Brackets hold 95% intervals, from resampling speakers. Trips repeat each pair of an "
        "enrollment and a session in other noise.",
        "Where the corpus gives no times, each of its sessions counts as another day. In "
        "LibriSpeech that is a chapter, which may have been read on the same day.",
    ]
    for section, figures in itertools.groupby(results.figures, lambda figure: figure.section):
        lines += ["", f"## {section}", "", _table(list(figures))]
    if results.unmeasured:
        lines += ["", "## Not measured", "", *(f"- {note}" for note in results.unmeasured)]
    return "\n".join(lines) + "\n"


def write(results: Results, folder: Path) -> None:
    plots = {"det.png": _det_curve(results), "alarms.png": _alarms_over_time(results)}
    for name, plot in plots.items():
        plot.savefig(folder / name, dpi=110, metadata={"Software": None})
    pictures = "\n![DET curve](det.png)\n![Alarms against seconds of speech](alarms.png)\n"
    (folder / "README.md").write_text(markdown(results) + pictures, "utf-8")
    (folder / "figures.jsonl").write_text(json_lines(results), "utf-8")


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
    if figure.unit == "auc":
        return f"{figure.value:.2f} [{figure.low:.2f}, {figure.high:.2f}]"
    if figure.unit == "seconds":
        return f"{figure.value:.0f} s [{figure.low:.0f}, {figure.high:.0f}]"
    count = "" if figure.count is None else f"{figure.count} = "
    return f"{count}{figure.value:.1%} [{100 * figure.low:.1f}, {100 * figure.high:.1f}]"


def _det_curve(results: Results) -> matplotlib.figure.Figure:
    plot = matplotlib.figure.Figure(figsize=(5.5, 4.5), layout="constrained")
    axes = plot.subplots()
    sober = np.sort([value for _, value in final_evidence(results.sober, results.sober)])
    for name, trips in results.impaired.items():
        if trips:
            impaired = np.sort([value for _, value in final_evidence(trips, results.sober)])
            levels = np.union1d(sober, impaired)
            false_alarms = 1 - np.searchsorted(sober, levels) / len(sober)
            misses = np.searchsorted(impaired, levels) / len(impaired)
            axes.plot(*ndtri(np.clip([false_alarms, misses], 0.001, 0.999)), label=name)
    labels, limits = [f"{tick:.0%}" for tick in DET_TICKS], ndtri([0.005, 0.9])
    axes.set(
        xticks=ndtri(DET_TICKS), xticklabels=labels, xlim=limits, xlabel="sober trips above a level"
    )
    axes.set(
        yticks=ndtri(DET_TICKS), yticklabels=labels, ylim=limits, ylabel="impaired trips below it"
    )
    axes.set_title("Evidence at the end of a trip")
    axes.grid(alpha=0.3)
    axes.legend()
    return plot


def _alarms_over_time(results: Results) -> matplotlib.figure.Figure:
    plot = matplotlib.figure.Figure(figsize=(5.5, 4.5), layout="constrained")
    axes = plot.subplots()
    seconds = np.arange(181)
    for name, trips in (results.impaired | {"sober": results.sober}).items():
        if trips:
            waits = np.array([trip.alarm_after_s or np.inf for trip in trips])
            axes.step(seconds, 100 * (waits <= seconds[:, None]).mean(axis=1), label=name)
    axes.set(xlabel="seconds of scored speech", ylabel="trips that have alarmed (%)", ylim=(0, 100))
    axes.set_title("How soon an alarm comes")
    axes.grid(alpha=0.3)
    axes.legend()
    return plot
