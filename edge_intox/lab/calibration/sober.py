"""Fits the two-covariance model of how sober trips differ from their enrollment."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from edge_intox.features.cues import NETWORK_SCORE
from edge_intox.kernels import Floats
from edge_intox.lab.calibration.deltas import TrialDeltas, TripDeltas
from edge_intox.model.calibration import Calibration, SoberVariation
from edge_intox.scoring.average import MeanDelta

# With fewer speakers recorded on two days, the variation between days cannot be measured.
MIN_TWO_DAY_SPEAKERS = 8
BORROWED_DAYS = (
    f"fewer than {MIN_TWO_DAY_SPEAKERS} held-out speakers have sober sessions on two days, so the "
    "variation between days went unmeasured, and is borrowed from the earlier model"
)
# With fewer, what they measure may make a model more careful than the earlier one, but not less.
ENOUGH_TWO_DAY_SPEAKERS = 25
# Even with more, the variance between days is at least this share of the earlier model's. A corpus
# that shows less has sessions that are too much alike to stand for a driver's days.
MIN_EARLIER_SHARE = 0.5
# A score that is refitted to a corpus's labels has not learned to ignore other days. Heads for
# three planted effects had about this many times the bundled one's variance between dev sessions.
REFITTED_SCORE_FACTOR = 3.0
# A few dozen speakers give noisy correlations, so those are shrunk this far towards zero.
SHRINKAGE = 0.1
# The ridge on what masking does, which a corpus with one level of noise cannot show.
MASKING_RIDGE = 1.0


class NoiseResponse(NamedTuple):
    """What noise beyond the enrollment's does to the cues. See `SoberVariation`."""

    per_db: Floats
    per_masking: Floats
    masking_covariance: Floats


def two_day_speakers(sober: Sequence[TripDeltas]) -> int:
    return len({each.trial.speaker for each in sober if not each.trial.same_day})


def speaker_weights(sober: Sequence[TripDeltas]) -> Floats:
    """Trials grow with the square of a speaker's sessions, and information with their number."""
    counts = Counter(each.trial.speaker for each in sober)
    return np.array([counts[each.trial.speaker] ** -0.5 for each in sober])


def scarcity_notes(sober: Sequence[TripDeltas]) -> list[str]:
    speakers = two_day_speakers(sober)
    kept = (
        f"{speakers} held-out speakers have sober sessions on two days, and it takes "
        f"{ENOUGH_TWO_DAY_SPEAKERS} to lower a threshold below the earlier model's"
    )
    notes = [BORROWED_DAYS] if speakers < MIN_TWO_DAY_SPEAKERS else []
    return [*notes, kept] if speakers < ENOUGH_TWO_DAY_SPEAKERS else notes


def fit_sober[Deltas: TripDeltas](
    sober: Sequence[Deltas],
    cues: Sequence[str],
    earlier: Calibration,
    fit_noise: Callable[[Sequence[Deltas]], NoiseResponse],
) -> SoberVariation:
    """The fewer speakers have other days, the more is kept of the variation that `earlier` has."""
    residuals = np.concatenate([each.residuals for each in sober])
    within = shrunk(covariance(residuals)) + 1e-8 * np.eye(len(cues))
    if (speakers := two_day_speakers(sober)) >= MIN_TWO_DAY_SPEAKERS:
        sober = [each for each in sober if not each.trial.same_day]
    means = np.array([each.mean.cues for each in sober])
    masking, weights = np.array([each.mean.masking for each in sober]), speaker_weights(sober)
    per_db, slope, error = fit_noise(sober)
    means -= np.outer(masking, slope) + np.outer([each.mean.noise_db for each in sober], per_db)
    # A trial's mean has the covariance B (1 + 1/D) + W (1/n + 1/N) + E m². Solve that for B.
    sampling = np.mean([1 / len(each.cues) + 1 / each.trial.baseline.windows for each in sober])
    total = shrunk(covariance(means, weights))
    between = nearest_psd(total - within * sampling - error * np.mean(masking**2))
    between /= 1 + np.mean([1 / each.trial.baseline.effective_days for each in sober])
    borrowed = _borrowed(within, cues, earlier)
    if speakers < MIN_TWO_DAY_SPEAKERS:
        between += borrowed
    elif speakers < ENOUGH_TWO_DAY_SPEAKERS:
        between += nearest_psd(borrowed - between)
    else:
        is_shared = np.isin(cues, earlier.cues)
        between += nearest_psd(
            MIN_EARLIER_SHARE * borrowed * np.outer(is_shared, is_shared) - between
        )
    zeros, bias = [0.0] * len(cues), means.mean(axis=0).tolist()
    return SoberVariation(
        bias,
        per_db.tolist(),
        between.tolist(),
        within.tolist(),
        zeros,
        slope.tolist(),
        error.tolist(),
    )


def masking_response(sober: Sequence[TrialDeltas]) -> NoiseResponse:
    """From the same sessions in other noise. Added noise raises no voice, so it only masks."""
    quietest: dict[object, MeanDelta] = {}
    for each in sorted(sober, key=lambda each: each.mean.masking):
        quietest.setdefault(each.trial.pair, each.mean)
    moved = np.array([each.mean.cues - quietest[each.trial.pair].cues for each in sober])
    masking = np.array([each.mean.masking - quietest[each.trial.pair].masking for each in sober])
    power = masking @ masking + MASKING_RIDGE
    slope = masking @ moved / power
    # Weighted towards the loudest noise, where the error that grows with it outweighs the rest.
    residuals = (moved - np.outer(masking, slope)) * masking[:, None]
    error = shrunk(residuals.T @ residuals / (masking**2 @ masking**2 + MASKING_RIDGE))
    return NoiseResponse(np.zeros_like(slope), slope, error)


def measured_between(calibration: Calibration) -> Floats:
    """Its between-session covariance, with a typical variance in place of any inflated one."""
    sober, inflated = calibration.sober, np.isin(calibration.cues, calibration.inflated_cues)
    typical = np.diag(sober.within_session) * _typical_ratio(calibration)
    kept = sober.between_session * np.outer(~inflated, ~inflated)
    return np.asarray(kept + np.diag(typical * inflated))


def with_refitted_score(earlier: Calibration) -> Calibration:
    """The prior for a network that goes on from the earlier one, and learns from labels."""
    between, is_score = measured_between(earlier), np.equal(earlier.cues, NETWORK_SCORE)
    between[is_score, is_score] *= REFITTED_SCORE_FACTOR
    sober = replace(earlier.sober, between_session=between.tolist())
    return replace(earlier, sober=sober, inflated_cues=())


def _typical_ratio(calibration: Calibration) -> float:
    """Of a cue's variance between sessions to that within them."""
    ratios = np.diag(calibration.sober.between_session) / np.diag(calibration.sober.within_session)
    return float(np.median(ratios[~np.isin(calibration.cues, calibration.inflated_cues)]))


def _borrowed(within: Floats, cues: Sequence[str], earlier: Calibration) -> Floats:
    """An earlier model's between-session covariance, over our cues.

    The network's score has no unit, so it is scaled by its within-session standard deviation. A
    cue that the earlier model lacks gets its typical ratio.
    """
    same = np.equal.outer(cues, earlier.cues).astype(float)
    ratios = np.sqrt(np.diag(within)[:, None] / np.diag(earlier.sober.within_session))
    convert = np.where(np.equal(cues, NETWORK_SCORE)[:, None], same * ratios, same)
    unknown = np.diag(np.diag(within) * _typical_ratio(earlier) * ~same.any(axis=1))
    return np.asarray(convert @ measured_between(earlier) @ convert.T + unknown)


def covariance(rows: Floats, weights: Floats | None = None) -> Floats:
    return np.atleast_2d(np.cov(rows, rowvar=False, aweights=weights))


def shrunk(matrix: Floats) -> Floats:
    return np.asarray((1 - SHRINKAGE) * matrix + SHRINKAGE * np.diag(np.diag(matrix)))


def nearest_psd(matrix: Floats) -> Floats:
    """The difference of two covariances may have negative eigenvalues. Raise those to zero."""
    scale = np.sqrt(np.abs(np.diag(matrix))) + 1e-12
    values, vectors = np.linalg.eigh(matrix / np.outer(scale, scale))
    return np.asarray((vectors * values.clip(0)) @ vectors.T * np.outer(scale, scale))
