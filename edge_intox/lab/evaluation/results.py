"""What an evaluation gives."""

from dataclasses import dataclass

from edge_intox.events import Basis
from edge_intox.lab.evaluation.figures import Figure
from edge_intox.lab.outcomes import Outcome

LABELLED = "labelled recordings"  # in the name of every condition that uses them


@dataclass(frozen=True)
class Results:
    basis: Basis
    model: str  # its version
    split: str
    figures: list[Figure]
    unmeasured: list[str]
    sober: list[Outcome]
    impaired: dict[str, list[Outcome]]  # for the plots
