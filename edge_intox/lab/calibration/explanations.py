"""Works out what each cause of a changed voice does to the cues."""

from collections.abc import Callable, Sequence
from dataclasses import astuple, fields
from functools import partial

import numpy as np
from msgspec.structs import replace
from numpy.random import Generator

from edge_intox.decision.evidence import Scale
from edge_intox.lab.calibration.sober import Drive, positive, shrunk
from edge_intox.lab.simulator import effects
from edge_intox.lab.simulator.effects import Effects
from edge_intox.model.head import Floats
from edge_intox.model.manifest import CUES, Calibration, Explanation, SoberVariation

Cause = Callable[[Generator], Effects]

# Each cause, and its weight beside an ordinary day's 1. The weights are assumed.
SOBER_CAUSES: dict[str, tuple[float, Cause]] = {
    "another speaking style": (0.1, effects.speaking_style),
    "excited": (0.05, effects.excitement),
    "dejected": (0.05, effects.dejection),
}
# A voice that is raised over this range of extra noise, in dB, and its weight.
RAISED_VOICES = {"raised voice": (4, 10, 0.5), "much raised voice": (10, 20, 0.5)}
# Whatever no cause explains falls to a day that is this much less usual, in deviations.
ODD_DAY_PRIOR, ODD_DAY_DEVIATIONS = 0.03, 2.5
CABINS, CABIN_PRIOR = ("another cabin", "a very different cabin"), 0.4
# Real cabins move the cues about this many times further than our synthesized ones. The network
# has learned to ignore those in particular, so for its cues they are a poorer guide still.
CABIN_CAUTION, LEARNED_CABIN_CAUTION = 2.0, 6.0
LEARNED_CUES = ("network", "slowness")
DOSE_PRIORS = {1: 1.0, 2: 1.0}
DRAWS = 2000

EFFECTS = [field.name for field in fields(Effects)]
# The effect that each cue is there to measure.
MEASURES = {"pitch": "pitch_semitones", "pitch_range": "pitch_range", "slowness": "speech_duration"}


def fit_response(applied: Floats, moved: Floats) -> Floats:
    """Regress what the cues did on what the vocoder was told to do. Returns (effect, cue)."""
    scale = np.sqrt((applied**2).mean(axis=0)) + 1e-9
    design = applied / scale
    ridge = np.linalg.solve(design.T @ design + np.eye(len(scale)), design.T @ moved)
    return np.asarray(ridge / scale[:, None])


def gains(response: Floats) -> list[float]:
    return [
        max(float(response[EFFECTS.index(MEASURES[cue]), index]), 0.2) if cue in MEASURES else 1.0
        for index, cue in enumerate(CUES)
    ]


def sober_explanations(response: Floats, sober: SoberVariation) -> list[Explanation]:
    nothing = np.zeros(len(CUES))
    odd = 2 * np.array(sober.day) * (ODD_DAY_DEVIATIONS**2 - 1)
    return [
        Explanation("ordinary day", False, 1.0, nothing.tolist(), np.diag(nothing).tolist()),
        Explanation("odd day", False, ODD_DAY_PRIOR, nothing.tolist(), odd.tolist()),
        *(_simulated(name, *cause, response) for name, cause in SOBER_CAUSES.items()),
        *(_raised_voice(name, *size, response) for name, size in RAISED_VOICES.items()),
    ]


def other_cabins(moved: Floats) -> list[Explanation]:
    """From how the cues of the same words moved, in the milder and the odder half of the cabins.

    Any change makes the colour differ. The other cues go either way, since it could as well be the
    enrollment that echoed.
    """
    colour, found = CUES.index("colour"), []
    caution = np.where(np.isin(CUES, LEARNED_CUES), LEARNED_CABIN_CAUTION, CABIN_CAUTION)
    halves = np.array_split(moved[moved[:, colour].argsort()], 2)
    for half, name in zip(halves, CABINS, strict=True):
        shift = np.eye(len(CUES))[colour] * half[:, colour].mean()
        widths = np.where(shift, 1, caution)
        spread = (half - shift).T @ (half - shift) / len(half) * np.outer(widths, widths)
        found.append(
            Explanation(
                name, False, CABIN_PRIOR, shift.tolist(), spread.tolist(), circumstance=True
            )
        )
    return found


def simulated_alcohol(response: Floats) -> list[Explanation]:
    return [
        replace(
            _simulated(f"dose {dose}", prior, partial(effects.alcohol, dose), response),
            intoxicated=True,
        )
        for dose, prior in DOSE_PRIORS.items()
    ]


def recorded_alcohol(trips: Sequence[Drive], calibration: Calibration) -> list[Explanation]:
    """Fit the labelled trips, and allow for twice their change: volunteers drink moderately."""
    changes, expected = [], []
    for trip in trips:
        scale = Scale(calibration, trip.pair.profile)
        changes.append(scale.unexplained(trip.changes.mean(axis=0)))
        expected.append(scale.offset + np.array(calibration.sober.window) / len(trip.changes))
    shift = np.mean(changes, axis=0)
    spread = positive(shrunk(np.cov(np.transpose(changes))) - np.mean(expected, axis=0)).tolist()
    return [
        Explanation("as recorded", True, 1.0, shift.tolist(), spread),
        Explanation("twice as recorded", True, 0.25, (2 * shift).tolist(), spread),
    ]


def combined(sober: list[Explanation], alcohol: list[Explanation]) -> list[Explanation]:
    """An intoxicated driver raises their voice in noise too, and may sit in another cabin."""
    return [*sober, *alcohol, *together(alcohol, [each for each in sober if each.circumstance])]


def together(causes: list[Explanation], others: list[Explanation]) -> list[Explanation]:
    """Each of the first along with each of the second."""
    return [
        replace(
            cause,
            name=f"{cause.name}, {other.name}",
            prior=cause.prior * other.prior,
            shift=np.add(cause.shift, other.shift).tolist(),
            spread=np.add(cause.spread, other.spread).tolist(),
            needs_noise_db=max(cause.needs_noise_db, other.needs_noise_db),
        )
        for cause in causes
        for other in others
    ]


def distrusting_the_network(sober: SoberVariation, alcohol: Explanation) -> SoberVariation:
    """A network that learned from a simulator may have learned its assumptions.

    So its sober variation is overstated until it tells no more than pitch, the best attested cue.
    """
    day, pitch = np.array(sober.day), CUES.index("pitch")
    day[0, 0] = max(day[0, 0], day[pitch, pitch] * (alcohol.shift[0] / alcohol.shift[pitch]) ** 2)
    return replace(sober, day=day.tolist())


def _raised_voice(
    name: str, low_db: float, high_db: float, prior: float, response: Floats
) -> Explanation:
    def cause(rng: Generator) -> Effects:
        return effects.lombard(rng.uniform(low_db, high_db), rng)

    return replace(
        _simulated(name, prior, cause, response), needs_noise_db=low_db, circumstance=True
    )


def _simulated(name: str, prior: float, cause: Cause, response: Floats) -> Explanation:
    rng = np.random.default_rng(0)
    moved = np.array([astuple(cause(rng)) for _ in range(DRAWS)]) @ response
    return Explanation(name, False, prior, moved.mean(axis=0).tolist(), np.cov(moved.T).tolist())
