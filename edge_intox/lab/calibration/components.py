"""The scorer's mixture components: what each cause of a changed voice does to the cues."""

from collections.abc import Callable, Sequence
from dataclasses import astuple, fields

import numpy as np
from msgspec.structs import replace
from numpy.random import Generator

from edge_intox.features.cues import CUES, NETWORK_SCORE, is_ltas
from edge_intox.kernels import Floats
from edge_intox.lab.calibration.deltas import TripDeltas
from edge_intox.lab.calibration.sober import covariance, nearest_psd, shrunk
from edge_intox.lab.simulator import effects
from edge_intox.lab.simulator.effects import Effects
from edge_intox.model.calibration import Calibration, Cause, MixtureComponent, SoberVariation
from edge_intox.scoring.llr import LlrScorer, floored_between

Draw = Callable[[Generator], Effects]
Mixture = list[MixtureComponent]

# Weights are relative to an ordinary day's 1. They are assumed, and on dev speakers the result
# hardly depends on them. The widths are measured, or else follow from the simulator's sizes.
STYLES_AND_MOODS: dict[str, tuple[Cause, float, Draw]] = {
    "another speaking style": (Cause.STYLE, 0.1, effects.speaking_style),
    "excited": (Cause.MOOD, 0.05, effects.excitement),
    "dejected": (Cause.MOOD, 0.05, effects.dejection),
}
# Lombard speech, by its range of noise above the enrollment's, in dB. In such noise most people do
# raise their voice. Its weight, and alcohol's share of that, were chosen on dev speakers.
LOMBARD_RANGES_DB, LOMBARD_WEIGHT = {"raised voice": (4, 10), "much raised voice": (10, 20)}, 2.0
# Noise is measured beside the voice, so a raised voice hides some of it, and a recording's own hiss
# blurs it. On dev speakers, one trip in twelve with 5 dB more noise seems to have no more. So these
# components keep this share of their weight in any trip.
LOMBARD_QUIET_SHARE = 0.2
# A real talker's effort rose twice as far for each semitone as the simulator's does (Lombard GRID,
# Alghamdi et al. 2018). So the simulator's tilt is multiplied by something in this range.
LOMBARD_TILTS = 0.8, 2.0
# The cues' response is fitted for the average voice, and each voice has its own. So the covariance
# is multiplied by this, which was chosen on dev speakers. It matters most with a learned baseline.
LOMBARD_DOUBT = 2.0
# Alcohol has this share of a Lombard component's weight. With all of it, raised voices would set
# the thresholds, and quiet trips would pay for them.
IMPAIRED_LOMBARD_SHARE = 0.02
# The heavy tail: an ordinary day with its standard deviations multiplied by this.
OUTLIER_WEIGHT, OUTLIER_SCALE = 0.6, 2.0
CHANNEL_WEIGHT, SECOND_SOURCE_WEIGHT = 0.5, 0.5
DOSES = 1.0, 2.2
# Volunteers drink moderately, so a recorded effect also gets a component of twice its size.
DOUBLED_WEIGHT = 0.25
# These act on an intoxicated driver as they do on a sober one.
NUISANCES = {Cause.LOMBARD, Cause.CHANNEL, Cause.SECOND_SOURCE}
# On dev speakers, a higher cap catches no more at dose 2, and refers more sober speaking styles.
NETWORK_CAP = 1.4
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


def sober_components(response: Floats, sober: SoberVariation, measured: Mixture) -> Mixture:
    """`measured` are the nuisances that change the recording, and not the voice."""
    zeros = np.zeros(len(sober.bias))
    lombard = [_lombard(name, *range_db, response) for name, range_db in LOMBARD_RANGES_DB.items()]
    return [
        MixtureComponent("ordinary day", (), 1.0, zeros.tolist(), np.diag(zeros).tolist()),
        odd_day(sober),
        *(_simulated(name, *each, response) for name, each in STYLES_AND_MOODS.items()),
        *lombard,
        *measured,
        *_convolved(lombard, measured),
    ]


def odd_day(sober: SoberVariation) -> MixtureComponent:
    # A trial already has the covariance 2 B.
    excess = 2 * floored_between(sober) * (OUTLIER_SCALE**2 - 1)
    zeros = [0.0] * len(excess)
    return MixtureComponent("odd day", (Cause.OUTLIER,), OUTLIER_WEIGHT, zeros, excess.tolist())


def channel_component(
    moved: Floats, cues: Sequence[str], alcohol: MixtureComponent
) -> MixtureComponent:
    """From the changes that cabins made in the same words.

    A distance can only grow, so that cue has a mean. The others have none, since the enrollment is
    as likely as the trip to be the more reverberant.

    The network has learned to ignore synthesized cabins, so they cannot show what a real one does
    to its score. It is assumed that one may move it as far as alcohol does, either way.
    """
    mean = moved.mean(axis=0) * list(map(is_ltas, cues))
    scatter = (moved - mean).T @ (moved - mean) / len(moved)
    scatter += np.diag(np.equal(cues, NETWORK_SCORE) * np.square(alcohol.mean))
    causes = (Cause.CHANNEL,)
    return MixtureComponent(
        "another cabin", causes, CHANNEL_WEIGHT, mean.tolist(), scatter.tolist()
    )


def second_source_component(moved: Floats) -> MixtureComponent:
    """From the changes that songs, sounds and talkers made under the same words."""
    return MixtureComponent(
        "a second source",
        (Cause.SECOND_SOURCE,),
        SECOND_SOURCE_WEIGHT,
        moved.mean(axis=0).tolist(),
        covariance(moved).tolist(),
    )


def simulated_alcohol(response: Floats) -> Mixture:
    """Each effect is drawn by itself, so a driver who is not slowed can show in the others."""

    def draw(rng: Generator) -> Effects:
        return effects.alcohol(rng.uniform(*DOSES), rng)

    return [_simulated("alcohol", Cause.ALCOHOL, 1.0, draw, response)]


def recorded_alcohol(
    intoxicated: Sequence[TripDeltas], calibration: Calibration, weights: Floats | None = None
) -> Mixture:
    """The labelled trips' mean change, and what their covariance has beyond a sober trip's."""
    changes, expected = [], []
    for deltas in intoxicated:
        scorer = LlrScorer(calibration, deltas.trial.baseline)
        changes.append(scorer.debiased(deltas.mean))
        expected.append(scorer.trip_covariance + scorer.error(deltas.mean, len(deltas.cues)))
    total = shrunk(covariance(np.array(changes), weights))
    # The median, since a trip with no pause at all has an endless variance in their length.
    excess = nearest_psd(total - np.median(expected, axis=0))
    return as_recorded(np.average(changes, axis=0, weights=weights), excess)


def as_recorded(mean: Floats, spread: Floats) -> Mixture:
    excess = spread.tolist()
    causes = (Cause.ALCOHOL,)
    return [
        MixtureComponent("as recorded", causes, 1.0, mean.tolist(), excess),
        MixtureComponent("twice as recorded", causes, DOUBLED_WEIGHT, (2 * mean).tolist(), excess),
    ]


def refitted(earlier: Calibration, sober: SoberVariation, alcohol: Mixture) -> Calibration:
    """It keeps the other sober components. A check's thresholds were set for another score."""
    mixture = [
        odd_day(sober) if each.causes == (Cause.OUTLIER,) else each
        for each in earlier.components
        if not each.intoxicated
    ]
    mixture = both_hypotheses(mixture, alcohol)
    return replace(earlier, sober=sober, components=mixture, check=None, task_check=None)


def both_hypotheses(sober: Mixture, alcohol: Mixture) -> Mixture:
    nuisances = [
        replace(each, weight=each.weight * IMPAIRED_LOMBARD_SHARE)
        if Cause.LOMBARD in each.causes
        else each
        for each in sober
        if each.causes and NUISANCES.issuperset(each.causes)
    ]
    return [*sober, *alcohol, *_convolved(alcohol, nuisances)]


def capping_the_network(
    sober: SoberVariation, alcohol: MixtureComponent, cues: Sequence[str]
) -> SoberVariation:
    """A network that learned from a simulator may have learned its assumptions.

    So its between-session variance gets a floor, at which its squared d' is no more than
    `NETWORK_CAP` times that of all the other cues together.
    """
    is_network, mean = np.equal(cues, NETWORK_SCORE), np.array(alcohol.mean)
    others = np.array(sober.between_session)[~is_network][:, ~is_network]
    separation = mean[~is_network] @ np.linalg.solve(others, mean[~is_network])
    return replace(
        sober, variance_floor=(is_network * mean**2 / (NETWORK_CAP * separation)).tolist()
    )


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
            max(one.quiet_share, other.quiet_share),
        )
        for one in first
        for other in second
    ]


def _lombard(name: str, low_db: float, high_db: float, response: Floats) -> MixtureComponent:
    def draw(rng: Generator) -> Effects:
        raised = effects.lombard(rng.uniform(low_db, high_db), rng)
        extra_tilt = raised.tilt_db_per_octave * (rng.uniform(*LOMBARD_TILTS) - 1)
        return raised + Effects(tilt_db_per_octave=extra_tilt)

    component = _simulated(name, Cause.LOMBARD, LOMBARD_WEIGHT, draw, response)
    widened = np.multiply(component.covariance, LOMBARD_DOUBT).tolist()
    return replace(
        component, covariance=widened, min_noise_db=low_db, quiet_share=LOMBARD_QUIET_SHARE
    )


def _simulated(
    name: str, cause: Cause, weight: float, draw: Draw, response: Floats
) -> MixtureComponent:
    rng = np.random.default_rng(0)
    moved = np.array([astuple(draw(rng)) for _ in range(DRAWS)]) @ response
    mean = moved.mean(axis=0).tolist()
    return MixtureComponent(name, (cause,), weight, mean, covariance(moved).tolist())
