"""Fits a head and a scorer to labelled trips. It works on arrays, so it can be repeated often."""

import dataclasses
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol, Self

import numpy as np
from msgspec.structs import replace

from edge_intox.features.comparisons import z_normalized
from edge_intox.features.cues import NETWORK_SCORE
from edge_intox.kernels import Floats
from edge_intox.lab.adaptation.transfer import transferred
from edge_intox.lab.calibration import components
from edge_intox.lab.calibration.deltas import TrialDeltas
from edge_intox.lab.calibration.sober import fit_sober, masking_response
from edge_intox.model.calibration import Calibration
from edge_intox.model.extractor import WindowFeatures
from edge_intox.model.folder import Model
from edge_intox.network.head import Head

FOLDS = 5
# The ridge on the new weights, beside features of unit variance. Windows of one trip are alike,
# so the data is worth far less than its count suggests.
RIDGE_SPEAKERS = 20.0


class Labelled(Protocol):
    @property
    def speaker(self) -> str: ...
    @property
    def intoxicated(self) -> bool: ...


@dataclass(frozen=True, eq=False)
class LabelledTrip:
    """The new score is linear in a window's inputs: the old score and the normalized embedding."""

    deltas: TrialDeltas
    intoxicated: bool
    inputs: Floats  # (window, input)
    enrolled_inputs: Floats
    column: int  # of the network's score, among the cues

    @classmethod
    def of(cls, deltas: TrialDeltas, model: Model) -> Self:
        trial, least = deltas.trial, model.calibration.verification.window

        def inputs(windows: Sequence[WindowFeatures]) -> Floats:
            embeddings = np.array([window.measurements[NETWORK_SCORE] for window in windows])
            normalized = z_normalized(embeddings, trial.profile.baseline.references[NETWORK_SCORE])
            return np.column_stack([model.head.score(normalized), normalized]).astype(float)

        speaker = trial.profile.speaker_embedding
        enrolled = [w for w in trial.enrollment.windows if w.speaker_embedding @ speaker >= least]
        column = model.calibration.cues.index(NETWORK_SCORE)
        return cls(deltas, trial.intoxicated, inputs(deltas.windows), inputs(enrolled), column)

    @property
    def speaker(self) -> str:
        return self.deltas.trial.speaker

    def rescored(self, weights: Floats) -> TrialDeltas:
        """Its deltas under a new head, with the baseline as that head would fit it."""
        trial, enrolled = self.deltas.trial, self.enrolled_inputs @ weights
        (session,) = trial.profile.baseline.sessions
        cues, scatter = self.deltas.cues.copy(), session.scatter.copy()
        cues[:, self.column] = self.inputs @ weights - enrolled.mean()
        scatter[self.column] = session.windows * enrolled.var()
        sessions = (dataclasses.replace(session, scatter=scatter),)
        baseline = dataclasses.replace(trial.profile.baseline, sessions=sessions)
        profile = dataclasses.replace(trial.profile, baseline=baseline)
        trial = dataclasses.replace(trial, profile=profile)
        return dataclasses.replace(self.deltas, trial=trial, cues=cues)


Trips = Sequence[LabelledTrip]


class Fit(NamedTuple):
    weights: Floats  # on a window's inputs
    calibration: Calibration  # its thresholds are still the parent's
    sober: list[TrialDeltas]  # each from a head that was fitted without its speaker

    def head(self, old: Head) -> Head:
        # A linear term is two hidden units: relu(x) - relu(-x).
        linear = self.weights[1:]
        return dataclasses.replace(
            old,
            hidden_weight=np.column_stack([old.hidden_weight, linear, -linear]),
            hidden_bias=np.append(old.hidden_bias, [0, 0]),
            output_weight=np.append(old.output_weight * self.weights[0], [1, -1]),
        )


def folds[Trip: Labelled](trips: Sequence[Trip]) -> Iterator[tuple[list[Trip], list[Trip]]]:
    """Yield the trips to fit on and those held out. Each fold gets its share of the drinkers."""
    drank = {trip.speaker for trip in trips if trip.intoxicated}
    names = sorted({trip.speaker for trip in trips}, key=lambda name: (name in drank, name))
    for fold in (set(names[start::FOLDS]) for start in range(FOLDS)):
        yield [t for t in trips if t.speaker not in fold], [t for t in trips if t.speaker in fold]


def fit(trips: Trips, old: Calibration, *, simulated: bool) -> Fit:
    """The scorer is fitted to out-of-fold deltas: a head is overconfident on its own speakers."""
    unseen: dict[LabelledTrip, TrialDeltas] = {}
    for known, held_out in folds(trips):
        weights = _fit_weights(known)
        unseen |= {trip: trip.rescored(weights) for trip in held_out}
    sober = [deltas for trip, deltas in unseen.items() if not trip.intoxicated]
    intoxicated = [deltas for trip, deltas in unseen.items() if trip.intoxicated]

    column = old.cues.index(NETWORK_SCORE)
    prior = transferred(
        old,
        np.concatenate([trip.deltas.cues for trip in unseen]),
        np.concatenate([deltas.cues[:, column] for deltas in unseen.values()]),
        np.concatenate([each.residuals[:, column] for each in sober]).var(),
    )
    variation = fit_sober(sober, old.cues, prior, masking_response)
    alcohol = components.recorded_alcohol(intoxicated, replace(prior, sober=variation))
    if simulated:
        variation = components.capping_the_network(variation, alcohol[0], old.cues)
    return Fit(_fit_weights(trips), components.refitted(prior, variation, alcohol), sober)


def _fit_weights(trips: Trips) -> Floats:
    """Ridge regression with the classes weighted equally, scaled like the old score."""
    inputs = np.concatenate([trip.inputs for trip in trips])
    labels = np.repeat([trip.intoxicated for trip in trips], [len(trip.inputs) for trip in trips])
    shares = np.where(labels, 0.5 / labels.sum(), 0.5 / (~labels).sum())
    centred = inputs - shares @ inputs
    ridge = np.full(inputs.shape[-1], RIDGE_SPEAKERS / len({trip.speaker for trip in trips}))
    ridge[0] *= inputs[:, 0].var()
    weighted = centred.T * shares
    weights = np.linalg.solve(weighted @ centred + np.diag(ridge), weighted @ (labels - 0.5))
    sober = inputs[~labels]
    return np.asarray(weights * sober[:, 0].std() / (sober @ weights).std())
