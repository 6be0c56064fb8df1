"""A driver's baseline: the statistics of their sober cues, fitted from sessions."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from edge_intox.features.cues import Cue, is_ltas
from edge_intox.kernels import Floats
from edge_intox.model.extractor import WindowFeatures
from edge_intox.model.folder import Model
from edge_intox.network.head import Head
from edge_intox.profile.session import StoredSession


class SoberSession(NamedTuple):
    """The features of one sitting."""

    time: datetime | None
    windows: Sequence[WindowFeatures]
    is_dated: bool = False  # `time` is when it was spoken, not when a recording was enrolled
    task: Sequence[WindowFeatures] = ()  # those of the windows that are the spoken check's task

    @classmethod
    def of(cls, stored: StoredSession, windows: Sequence[WindowFeatures | None]) -> Self:
        """`windows` has None for each that is of no use."""
        task = list(filter(None, windows[max(len(windows) - stored.task_windows, 0) :]))
        return cls(stored.enrolled_at, list(filter(None, windows)), stored.is_live, task)


class Delta(NamedTuple):
    """How a window differs from the baseline."""

    cues: Floats  # the last axis is over the model's cues
    noise_db: float
    weights: Floats | float = 1.0  # how much of each cue it holds
    ltas: Floats | float = 0.0
    masking: float = 0.0


@dataclass(frozen=True)
class SessionStatistics:
    """The sufficient statistics of one session. Vectors are over the model's cues."""

    time: datetime | None
    windows: int
    noise_db: float
    mean: Floats
    scatter: Floats  # the sum of squared deviations from `mean`
    weights: Floats  # of a window, on average. 0 where a cue could not be measured
    is_dated: bool = False
    masking: float = 0.0


@dataclass(frozen=True)
class Baseline:
    sessions: tuple[SessionStatistics, ...]
    references: dict[str, Floats]  # of each cue that has a `Comparison`

    @classmethod
    def fit(cls, sessions: Sequence[SoberSession], model: Model) -> Self:
        windows = [window for session in sessions for window in session.windows]
        references = {
            cue.name: _as_stored(cue.comparison.fit(_measurements(cue, windows), model.head))
            for cue in model.cues
            if cue.comparison
        }
        statistics = []
        for time, own, is_dated, _ in (session for session in sessions if session.windows):
            values = np.column_stack(
                [_value(cue, _measurements(cue, own), references, model.head) for cue in model.cues]
            )
            weights = np.array([window.weights for window in own])
            mean, residuals = weighted_residuals(values, weights)
            moments = mean, (residuals**2).sum(axis=0), weights.mean(axis=0)
            mean, scatter, weight = map(_as_stored, moments)
            noise_db, masking = np.mean([(w.noise_db, w.masking) for w in own], axis=0).tolist()
            statistics.append(
                SessionStatistics(
                    time, len(own), noise_db, mean, scatter, weight, is_dated, masking
                )
            )
        return cls(tuple(statistics), references)

    def delta(self, window: WindowFeatures, model: Model) -> Delta:
        values = [
            _value(cue, window.measurements[cue.name], self.references, model.head)
            for cue in model.cues
        ]
        noise_db, ltas = window.noise_db - self.noise_db, self.ltas_cue
        shape = window.measurements[ltas] - self.ltas if ltas else self.ltas
        masking = window.masking - self.masking
        return Delta(np.array(values) - self.mean, noise_db, window.weights, shape, masking)

    @cached_property
    def ltas_cue(self) -> str | None:
        return next(filter(is_ltas, self.references), None)

    @cached_property
    def ltas(self) -> Floats:
        return self.references[self.ltas_cue] if self.ltas_cue else np.zeros(1)

    def stored_ltas(self, by_cue: Mapping[str, Sequence[float]], default: Floats) -> Floats:
        """An LTAS that was stored under its cue's name, unless this model measures another."""
        stored = by_cue.get(self.ltas_cue or "", ())
        return np.array(stored) if len(stored) == len(self.ltas) else default

    @cached_property
    def windows(self) -> int:
        return sum(session.windows for session in self.sessions)

    @cached_property
    def effective_days(self) -> float:
        """How many days of equal length would give as good a mean (Kish's sample size).

        Sessions that were spoken on one date are one day. Each other session is a day of its own.
        """
        days: Counter[object] = Counter()
        for index, session in enumerate(self.sessions):
            days[session.time.date() if session.is_dated and session.time else index] += (
                session.windows
            )
        return self.windows**2 / sum(windows**2 for windows in days.values())

    @cached_property
    def mean(self) -> Floats:
        means = np.array([each.mean for each in self.sessions])
        return weighted_residuals(means, self._cue_counts)[0]

    @cached_property
    def weights(self) -> Floats:
        return np.asarray(self._cue_counts.sum(axis=0) / self.windows)

    @cached_property
    def noise_db(self) -> float:
        return float(self._counts @ [each.noise_db for each in self.sessions] / self.windows)

    @cached_property
    def masking(self) -> float:
        return float(self._counts @ [each.masking for each in self.sessions] / self.windows)

    @property
    def within_scatter(self) -> Floats:
        """Of windows about their own session's mean."""
        return np.asarray(np.sum([each.scatter for each in self.sessions], axis=0))

    @property
    def between_scatter(self) -> Floats:
        """Of the sessions' means about the driver's, counted once for each window."""
        squares = [(each.mean - self.mean) ** 2 * (each.weights > 0) for each in self.sessions]
        return np.asarray(self._counts @ squares)

    @property
    def scatter(self) -> Floats:
        """Of windows about the driver's mean. It includes the differences between sessions."""
        return self.within_scatter + self.between_scatter

    @property
    def _counts(self) -> Floats:
        return np.array([session.windows for session in self.sessions], float)

    @property
    def _cue_counts(self) -> Floats:
        return np.array([each.windows * each.weights for each in self.sessions], float)


def weighted_residuals(values: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Return each column's weighted mean, and residuals whose plain mean has the same variance."""
    shares = weights / np.maximum(weights.mean(axis=0), 1e-12)
    mean = (shares * values).mean(axis=0)
    return mean, shares * (values - mean)


def _measurements(cue: Cue, windows: Sequence[WindowFeatures]) -> Floats:
    return np.array([window.measurements[cue.name] for window in windows])


def _value(
    cue: Cue, measured: float | Floats, references: dict[str, Floats], head: Head
) -> float | Floats:
    if cue.comparison:
        return cue.comparison.apply(np.asarray(measured), references[cue.name], head)
    return measured


def _as_stored(values: Floats) -> Floats:
    """Profiles hold float32, and one that was just fitted must score as it will once loaded."""
    return values.astype(np.float32)
