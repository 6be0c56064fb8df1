"""A driver's profile: what their sober speech is like, to one model."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from edge_intox.model.analyzer import Observation
from edge_intox.model.folder import Model
from edge_intox.model.head import Floats, Head, unit
from edge_intox.model.normalization import sober_statistics
from edge_intox.speech.colour import colour_distance


@dataclass(frozen=True, eq=False)
class Profile:
    """It never changes by itself, or it would learn a drunk voice as normal."""

    name: str
    model: str  # the fingerprint of the model that these statistics are for
    windows: int
    days: float  # how many sessions of equal length these are worth
    noise_db: float
    narrowness: float
    voice: Floats
    colour: Floats
    embedding_mean: Floats
    embedding_deviation: Floats
    cue_mean: Floats
    cue_deviation: Floats

    @classmethod
    def of(cls, name: str, sessions: Sequence[Sequence[Observation]], model: Model) -> Self:
        heard = [observation for session in sessions for observation in session]
        head = model.head
        embeddings = np.array([each.embedding for each in heard])
        mean, deviation = sober_statistics(
            embeddings, head.population_mean, head.population_variance
        )
        scores = head.score((embeddings - mean) / deviation)
        colours = np.array([each.colour for each in heard])
        distances = colour_distance(colours, colours.mean(axis=0))
        cues = np.column_stack([scores, [each.cues for each in heard], distances])
        # A pitch is the driver's own, so here only the deviation is drawn to the population's.
        cue_mean, cue_deviation = sober_statistics(
            cues, cues.mean(axis=0), np.diag(model.calibration.sober.window)
        )
        return cls(
            name,
            model.fingerprint,
            windows=len(heard),
            days=len(heard) ** 2 / sum(len(session) ** 2 for session in sessions),
            noise_db=float(np.mean([each.noise_db for each in heard])),
            narrowness=float(np.mean([each.narrowness for each in heard])),
            voice=unit(np.sum([each.voice for each in heard], axis=0)),
            colour=colours.mean(axis=0),
            embedding_mean=mean,
            embedding_deviation=deviation,
            cue_mean=cue_mean,
            cue_deviation=cue_deviation,
        )

    def normalized(self, observation: Observation) -> Floats:
        return (observation.embedding - self.embedding_mean) / self.embedding_deviation

    def change(self, observation: Observation, head: Head) -> Floats:
        """How a window differs from the enrollment: each of `CUES`, then the noise in dB."""
        score = head.score(self.normalized(observation))
        distance = colour_distance(observation.colour, self.colour)
        cues = np.concatenate([[score], observation.cues, [distance]])
        return np.append(cues - self.cue_mean, observation.noise_db - self.noise_db)
