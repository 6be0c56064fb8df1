"""An evaluation's plots."""

from pathlib import Path

import matplotlib.figure
import numpy as np
from scipy.special import ndtri

from edge_intox.lab.evaluation.results import Results
from edge_intox.lab.outcomes import final_evidence

DET_TICKS = np.array([0.01, 0.02, 0.05, 0.1, 0.2, 0.4, 0.6, 0.8])


def write_plots(results: Results, folder: Path) -> str:
    """Return the Markdown that shows them."""
    plots = {"det.png": _det_curve(results), "alarms.png": _alarms_over_time(results)}
    for name, plot in plots.items():
        plot.savefig(folder / name, dpi=110, metadata={"Software": None})
    return "\n![DET curve](det.png)\n![Alarms against seconds of speech](alarms.png)\n"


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
