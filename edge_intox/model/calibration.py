"""Every number that a decision rests on. docs/how-it-works.md has the equations."""

from collections.abc import Sequence
from enum import StrEnum
from functools import cached_property
from typing import Annotated

import msgspec
import numpy as np
from msgspec import Meta
from numpy.typing import NDArray

from edge_intox.config import AlarmConfig
from edge_intox.errors import ConfigError

# Over `Calibration.cues`, in that order.
Vector = list[float]
Matrix = list[list[float]]


class Record(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    pass


class Verification(Record, frozen=True, dict=True):
    """Thresholds on cosines between speaker embeddings."""

    cluster: float  # a profile against the mean of the trip's windows in this voice
    window: float  # a profile against this window alone
    utterance: float  # a profile against each utterance, scaled as if it filled the window
    same_speaker: float  # two windows of one recording against each other
    score_std: float  # of one window's cosine, about its trip's mean
    # The directions in which a speaker's embedding varies between sessions, as rows. The
    # squared length of each is the share of it that `similarity.compensated` takes out.
    nuisance: list[list[float]] = []
    session: float = -1.0  # a profile against a whole session that is to be added to it
    # The mean cosine between a trip's windows, once compensated. A cluster's score is corrected
    # for its having more or less than this. With 0, it is not.
    coherence: Annotated[float, Meta(ge=0, le=1)] = 0.0
    # With more profiles than this, a stranger is likely to resemble one, so the threshold rises.
    few_profiles: Annotated[int, Meta(ge=1)] = 5

    @cached_property
    def nuisance_axes(self) -> NDArray[np.float32]:
        return np.array(self.nuisance, np.float32)


class Cause(StrEnum):
    """Why a trip's speech may differ from the enrollment, beyond an ordinary other day."""

    ALCOHOL = "alcohol"
    LOMBARD = "lombard"  # a voice that is raised over noise
    CHANNEL = "channel"  # another microphone or cabin
    SECOND_SOURCE = "second_source"  # a song, a cry or a talker under the voice
    MOOD = "mood"
    STYLE = "style"
    OUTLIER = "outlier"  # a heavy tail, for whatever the others leave out


class MixtureComponent(Record, frozen=True):
    """A Gaussian over the change that some causes, acting together, make in a trip's cues."""

    name: str  # for people
    causes: tuple[Cause, ...]
    weight: Annotated[float, Meta(gt=0)]
    mean: Vector
    covariance: Matrix
    # It has its full weight only in a trip with this much more noise than the enrollment.
    min_noise_db: float = 0.0
    # With less noise the weight falls in proportion, down to this share of it.
    quiet_share: Annotated[float, Meta(ge=0, le=1)] = 0.0

    @property
    def intoxicated(self) -> bool:
        return Cause.ALCOHOL in self.causes


class SoberVariation(Record, frozen=True):
    """How sober speakers' cues differ from their enrollment: a two-covariance model."""

    bias: Vector
    bias_per_db: Vector  # of noise, beyond the enrollment's
    between_session: Matrix  # the covariance of a session's mean about the speaker's
    within_session: Matrix  # the covariance of a window about its session's mean
    # Assumed, not measured: the scorer raises the diagonal of `between_session` to at least this.
    variance_floor: Vector
    # The error of measurement for each unit of masking beyond the enrollment's: its mean, and its
    # covariance between trips. Folders of format 1 have `bias_per_db` instead.
    bias_per_masking: Vector = []
    masking_covariance: Matrix = []


class OperatingPoint(Record, frozen=True):
    share: Annotated[float, Meta(gt=0, lt=1)]  # of sober trips
    level: float


class Thresholds(Record, frozen=True):
    """Levels of the LLR. `alarm` was set for `target_rate` of sober trips to reach it."""

    clear: float
    suspect: float
    alarm: float
    # What the data supports: a 95% upper bound on that share. It is 1 if the data shows nothing.
    false_alarm_rate: float
    target_rate: Annotated[float, Meta(gt=0, le=1)] = 0.01
    # The levels for other shares, from the lowest share to the highest that can be supported.
    referrals: tuple[OperatingPoint, ...] = ()
    alarms: tuple[OperatingPoint, ...] = ()

    def __post_init__(self) -> None:
        if not self.clear < self.suspect < self.alarm:
            raise ValueError("thresholds must rise from clear to suspect to alarm")

    def configured(self, config: AlarmConfig) -> Thresholds:
        """At the shares that a fleet has set."""
        suspect = _level(self.referrals, config.referral_share, "referral_share", self.suspect)
        alarm = _level(self.alarms, config.alarm_share, "alarm_share", self.alarm)
        if suspect >= alarm:
            raise ConfigError(
                "with these shares, an alarm would take no more evidence than a referral. Raise "
                "alarm.referral_share, or lower alarm.alarm_share."
            )
        clear = self.clear + (suspect - self.suspect)
        return msgspec.structs.replace(self, clear=clear, suspect=suspect, alarm=alarm)


def _level(
    points: Sequence[OperatingPoint], share: float | None, key: str, default: float
) -> float:
    if share is None:
        return default
    if not points:
        raise ConfigError(
            f"this model was calibrated for one share only. Leave out alarm.{key}, or run "
            "edge-intox calibrate."
        )
    if not points[0].share <= share <= points[-1].share:
        raise ConfigError(
            f"alarm.{key} is {share:g}, and this model's calibration supports only "
            f"{points[0].share:g} to {points[-1].share:g}. Set it within that."
        )
    shares, levels = np.log([each.share for each in points]), [each.level for each in points]
    return float(np.interp(np.log(share), shares, levels))


class Calibration(Record, frozen=True):
    cues: Annotated[tuple[str, ...], Meta(min_length=1)]  # names in features/cues.py
    gains: Vector  # how far each cue moves for one unit of the change that it measures
    min_speech_logit: float
    verification: Verification
    sober: SoberVariation
    components: list[MixtureComponent]
    thresholds: Thresholds
    # Their between-session variance may not be as measured, so no other model may borrow it.
    inflated_cues: tuple[str, ...] = ()
    # For a parked check's last LLR, against the whole enrollment and against its task alone.
    # Without them, a check is judged as a trip is.
    check: Thresholds | None = None
    task_check: Thresholds | None = None

    def __post_init__(self) -> None:
        sober, components = self.sober, self.components
        matrices = [sober.between_session, sober.within_session]
        matrices += [each.covariance for each in components]
        vectors = [sober.bias, sober.bias_per_db, sober.variance_floor, self.gains]
        if sober.bias_per_masking or sober.masking_covariance:
            matrices += [sober.masking_covariance]
            vectors += [sober.bias_per_masking]
        vectors += [each.mean for each in components]
        vectors += [row for matrix in matrices for row in matrix]
        if {*map(len, matrices), *map(len, vectors), len(set(self.cues))} != {len(self.cues)}:
            raise ValueError(f"the calibration does not have {len(self.cues)} cues throughout")
        if {each.intoxicated for each in components} != {False, True}:
            raise ValueError("the calibration needs a sober and an intoxicated component")
