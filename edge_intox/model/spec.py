"""A model's specification, which its folder holds as manifest.json."""

from typing import Literal

from edge_intox.events import Basis
from edge_intox.frontend.fbank import FilterbankSettings
from edge_intox.model.calibration import Calibration, Record
from edge_intox.network.head import Readout
from edge_intox.network.shape import NetworkShape

FORMAT = 2


Role = Literal["trained", "calibrated", "adapted"]


class Cohort(Record, frozen=True):
    """The speakers of one step in a model's making, as digests with spaces between them."""

    role: Role
    names: str
    identifiers: str  # of their recordings, and of their numbers in public corpora


class ModelSpec(Record, frozen=True):
    format: int
    basis: Basis
    filterbank: FilterbankSettings
    shape: NetworkShape
    readouts: tuple[Readout, ...]
    sha256: dict[str, str]  # of the other files
    known_answer: list[float]  # the network's embedding of a fixed pattern
    calibration: Calibration
    provenance: dict[str, str | int | float]
    notes: list[str]  # what went unmeasured when it was made
    cohorts: tuple[Cohort, ...] = ()  # with those of the model that it started from
