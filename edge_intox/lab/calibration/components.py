"""The scorer's mixture components: what each cause of a changed voice does to the cues."""

from collections.abc import Callable, Sequence
from dataclasses import astuple, fields
from functools import partial

import numpy as np
from msgspec.structs import replace
from numpy.random import Generator

from edge_intox.features.cues import CUES, F0, LTAS_DISTANCE, NETWORK_SCORE
from edge_intox.kernels import Floats
from edge_intox.lab.calibration.deltas import TrialDeltas
from edge_intox.lab.calibration.sober import covariance, nearest_psd, shrunk
from edge_intox.lab.simulator import effects
from edge_intox.lab.simulator.effects import Effects
from edge_intox.model.calibration import Calibration, Cause, MixtureComponent, SoberVariation
from edge_intox.scoring.llr import LlrScorer, floored_between

Draw = Callable[[Generator], Effects]
Mixture = list[MixtureComponent]

# Weights are relative to an ordinary day's 1. All of them are assumed.
STYLES_AND_MOODS: dict[str, tuple[Cause, float, Draw]] = {
    "another speaking style": (Cause.STYLE, 0.1, effects.speaking_style),
    "excited": (Cause.MOOD, 0.05, effects.excitement),
    "dejected": (Cause.MOOD, 0.05, effects.dejection),
}
# Lombard speech, by its range of noise above the enrollment's, in dB.
LOMBARD_RANGES_DB, LOMBARD_WEIGHT = {"raised voice": (4, 10), "much raised voice": (10, 20)}, 0.5
# The heavy tail: an ordinary day with its standard deviations multiplied by this.
OUTLIER_WEIGHT, OUTLIER_SCALE = 0.03, 2.5
CHANNELS, CHANNEL_WEIGHT = ("another cabin", "a very different cabin"), 0.4
# Real cabins move the cues about this many times further than our synthesized ones. The network
# was trained to ignore the synthesized ones, so for its cues the factor is larger.
CHANNEL_SCALE, LEARNED_CHANNEL_SCALE = 2.0, 6.0
DOSE_WEIGHTS = {1: 1.0, 2: 1.0}
# Volunteers drink moderately, so a recorded effect also gets a component of twice its size.
DOUBLED_WEIGHT = 0.25
# These act on an intoxicated driver as they do on a sober one.
NUISANCES = {Cause.LOMBARD, Cause.CHANNEL}
DRAWS = 2000
MIN_GAIN = 0.2

EFFECTS = [field.name for field in fields(Effects)]


def fit_response(applied: Floats, moved: Floats) -> Floats:
    """Ridge regression of the cues' changes on the vocoder's effects. Returns (effect, cue)."""
    scale = np.sqrt((applied**2).mean(axis=0)) + 1e-9
    design = applied / scale
    ridge = np.linalg.solve(design.T @ design + np.eye(len(scale)), design.T @ moved)
    return np.asarray(ridge / scale[:, None])


def gains(response: Floats, cues: Sequence[str]) -> list[float]:
    return [
        max(float(column[EFFECTS.index(effect)]), MIN_GAIN) if (effect := CUES[cue].effect) else 1.0
        for cue, column in zip(cues, response.T, strict=True)
    ]


def sober_components(response: Floats, sober: SoberVariation, channels: Mixture) -> Mixture:
    zeros = np.zeros(len(sober.bias))
    lombard = [_lombard(name, *range_db, response) for name, range_db in LOMBARD_RANGES_DB.items()]
    return [
        MixtureComponent("ordinary day", (), 1.0, zeros.tolist(), np.diag(zeros).tolist()),
        odd_day(sober),
        *(_simulated(name, *each, response) for name, each in STYLES_AND_MOODS.items()),
        *lombard,
        *channels,
        *_convolved(lombard, channels),
    ]


def odd_day(sober: SoberVariation) -> MixtureComponent:
    # A trial already has the covariance 2 B.
    excess = 2 * floored_between(sober) * (OUTLIER_SCALE**2 - 1)
    zeros = [0.0] * len(excess)
    return MixtureComponent("odd day", (Cause.OUTLIER,), OUTLIER_WEIGHT, zeros, excess.tolist())


def channel_components(moved: Floats, cues: Sequence[str]) -> Mixture:
    """From the changes that cabins made in the same words, split at the median LTAS distance.

    A distance can only grow, so that cue has a mean. The others have none, since the enrollment is
    as likely as the trip to be the more reverberant.
    """
    is_distance = np.equal(cues, LTAS_DISTANCE)
    scales = np.array([LEARNED_CHANNEL_SCALE if CUES[c].learned else CHANNEL_SCALE for c in cues])
    scales[is_distance] = 1
    halves = np.array_split(moved[(moved @ is_distance).argsort()], 2)
    components = []
    for name, half in zip(CHANNELS, halves, strict=True):
        mean = half.mean(axis=0) * is_distance
        scatter = (half - mean).T @ (half - mean) / len(half) * np.outer(scales, scales)
        components.append(
            MixtureComponent(
                name, (Cause.CHANNEL,), CHANNEL_WEIGHT, mean.tolist(), scatter.tolist()
            )
        )
    return components


def simulated_alcohol(response: Floats) -> Mixture:
    return [
        _simulated(f"dose {dose}", Cause.ALCOHOL, weight, partial(effects.alcohol, dose), response)
        for dose, weight in DOSE_WEIGHTS.items()
    ]


def recorded_alcohol(intoxicated: Sequence[TrialDeltas], calibration: Calibration) -> Mixture:
    """The labelled trips' mean change, and what their covariance has beyond a sober trip's."""
    changes, expected = [], []
    for deltas in intoxicated:
        scorer = LlrScorer(calibration, deltas.trial.profile.baseline)
        changes.append(scorer.debiased(deltas.mean))
        expected.append(scorer.trip_covariance + scorer.within / len(deltas.cues))
    mean = np.mean(changes, axis=0)
    excess = nearest_psd(shrunk(covariance(np.array(changes))) - np.mean(expected, axis=0)).tolist()
    causes = (Cause.ALCOHOL,)
    return [
        MixtureComponent("as recorded", causes, 1.0, mean.tolist(), excess),
        MixtureComponent("twice as recorded", causes, DOUBLED_WEIGHT, (2 * mean).tolist(), excess),
    ]


def both_hypotheses(sober: Mixture, alcohol: Mixture) -> Mixture:
    nuisances = [each for each in sober if each.causes and NUISANCES.issuperset(each.causes)]
    return [*sober, *alcohol, *_convolved(alcohol, nuisances)]


def capping_the_network(
    sober: SoberVariation, alcohol: MixtureComponent, cues: Sequence[str]
) -> SoberVariation:
    """A network that learned from a simulator may have learned its assumptions.

    So its between-session variance gets a floor, at which its d' is no more than that of F0, the
    best attested cue.
    """
    network, f0 = cues.index(NETWORK_SCORE), cues.index(F0)
    floor = sober.between_session[f0][f0] * (alcohol.mean[network] / alcohol.mean[f0]) ** 2
    return replace(sober, variance_floor=[floor if c == NETWORK_SCORE else 0.0 for c in cues])


def _convolved(first: Mixture, second: Mixture) -> Mixture:
    """Each of the first together with each of the second. Independent changes add."""
    return [
        MixtureComponent(
            f"{one.name}, {other.name}",
            one.causes + other.causes,
            one.weight * other.weight,
            np.add(one.mean, other.mean).tolist(),
            np.add(one.covariance, other.covariance).tolist(),
            max(one.min_noise_db, other.min_noise_db),
        )
        for one in first
        for other in second
    ]


def _lombard(name: str, low_db: float, high_db: float, response: Floats) -> MixtureComponent:
    def draw(rng: Generator) -> Effects:
        return effects.lombard(rng.uniform(low_db, high_db), rng)

    component = _simulated(name, Cause.LOMBARD, LOMBARD_WEIGHT, draw, response)
    return replace(component, min_noise_db=low_db)


def _simulated(
    name: str, cause: Cause, weight: float, draw: Draw, response: Floats
) -> MixtureComponent:
    rng = np.random.default_rng(0)
    moved = np.array([astuple(draw(rng)) for _ in range(DRAWS)]) @ response
    mean = moved.mean(axis=0).tolist()
    return MixtureComponent(name, (cause,), weight, mean, covariance(moved).tolist())
