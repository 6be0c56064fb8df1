"""The small layers after the trunk. They run in numpy, so they can be refitted without torch."""

import io
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Annotated, Any, Self

import msgspec
import numpy as np
from msgspec import Meta

from edge_intox import kernels
from edge_intox.kernels import Floats

# Keeps the standard deviation of a constant feature differentiable.
POOLING_EPSILON = 1e-4

SPEECH_LOGIT = "speech_logit"
LOG_DURATION = "log_duration"
SECOND_SOURCE = "second_source"  # its amplitude, as a share of the main voice's
SPEAKER_EMBEDDING = "speaker_embedding"


class Readout(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A named output of the linear layer on the pooled frame-level features."""

    name: str
    size: Annotated[int, Meta(ge=1)] = 1
    scale: float = 1.0  # the layer gives the value in units of this, so that it is near 1


def readout_columns(readouts: Sequence[Readout]) -> dict[str, slice]:
    """Where each lies in the layer's output."""
    columns, start = {}, 0
    for readout in readouts:
        columns[readout.name] = slice(start, start := start + readout.size)
    return columns


@dataclass(frozen=True)
class Head:
    population_mean: Floats  # of the embedding
    population_variance: Floats
    hidden_weight: Floats
    hidden_bias: Floats
    output_weight: Floats
    readout_weight: Floats
    readout_bias: Floats

    def score(self, normalized: Floats) -> Floats:
        """The paper's classifier, on embeddings that are z-normalized for the driver."""
        hidden = np.maximum(normalized @ self.hidden_weight + self.hidden_bias, 0)
        return np.asarray(hidden @ self.output_weight)

    def read(self, steps: Floats, readouts: Sequence[Readout]) -> dict[str, Floats]:
        """Statistics pooling over any stretch of (step, feature), and then the readout layer."""
        mean, variance = kernels.column_moments(steps)
        pooled = np.concatenate([mean, np.sqrt(variance + POOLING_EPSILON)])
        values = pooled @ self.readout_weight + self.readout_bias
        columns = readout_columns(readouts)
        return {each.name: values[columns[each.name]] * each.scale for each in readouts}

    def to_bytes(self) -> bytes:
        file = io.BytesIO()
        arrays: dict[str, Any] = {name: np.float32(array) for name, array in asdict(self).items()}
        np.savez(file, **arrays)
        return file.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        return cls(**np.load(io.BytesIO(data)))


def length_normalized(vector: Floats) -> Floats:
    return np.asarray(vector / (vector @ vector) ** 0.5)
