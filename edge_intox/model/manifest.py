"""manifest.json: what a model folder holds, and every number that the decision rests on."""

from typing import Annotated

import msgspec
from msgspec import Meta

from edge_intox.events import Basis
from edge_intox.speech.filterbank import FilterbankSettings

FORMAT = 1

# The order of every vector below.
CUES = ("network", "pitch", "pitch_range", "slowness", "pauses", "effort", "echo", "colour")
ALCOHOL_CUES = 5  # alcohol moves the first so many; the rest reveal what mimics it

Vector = list[float]
Matrix = list[list[float]]


class _Record(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    pass


class NetworkShape(_Record, frozen=True):
    stem_stride: int = 2
    widths: tuple[int, ...] = (16, 32, 64, 128)
    blocks: int = 1


RESNET18 = NetworkShape(stem_stride=1, blocks=2)  # the paper's, at seven times the cost


class Gates(_Record, frozen=True):
    """What a window must reach to be scored. All but `speech` are cosines between voices."""

    speech: float  # the network's logit
    driver: float  # the mean match to the profile, of the trip's windows in this voice
    window: float  # this window's own match
    part: float  # each utterance's match, scaled as if it filled the window
    same_voice: float  # between two windows of one trip
    doubt: float  # is added to `driver` for a voice's first window, and shrinks with more


class Explanation(_Record, frozen=True):
    """One reason why a trip's cues may differ from the enrollment: a Gaussian over `CUES`."""

    name: str
    intoxicated: bool
    prior: float
    shift: Vector
    spread: Matrix
    needs_noise_db: float = 0.0  # it counts in full only with this much more noise than enrolled in
    circumstance: bool = False  # it acts on an intoxicated driver too


class SoberVariation(_Record, frozen=True):
    """How the cues of sober speakers differ from their enrollment, measured on real speech."""

    bias: Vector
    bias_per_db: Vector  # of noise, beyond the enrollment's
    day: Matrix  # the covariance of one session about the speaker's own average
    window: Matrix  # the covariance of one window about its session


class Thresholds(_Record, frozen=True):
    """Levels of evidence. `alarm` was set so that `false_alarm_rate` of sober trips reach it."""

    clear: float
    suspect: float
    alarm: float
    false_alarm_rate: float

    def __post_init__(self) -> None:
        if not self.clear < self.suspect < self.alarm:
            raise ValueError("thresholds must rise from clear to suspect to alarm")


class Calibration(_Record, frozen=True):
    gates: Gates
    sober: SoberVariation
    explanations: Annotated[list[Explanation], Meta(min_length=2)]
    thresholds: Thresholds
    gains: Vector  # how far each cue moves for one unit of the change that it measures


class Manifest(_Record, frozen=True):
    format: int
    basis: Basis
    filterbank: FilterbankSettings
    shape: NetworkShape
    sha256: dict[str, str]
    known_answer: Vector  # the network's embedding of a fixed pattern
    calibration: Calibration
    provenance: dict[str, str | int | float]
    notes: list[str]  # what went unmeasured when it was made
