"""The features of sessions as they were recorded. It needs only the base install."""

from collections.abc import Iterable, Iterator

import numpy as np

from edge_intox.audio import RATE_HZ, Block, Samples
from edge_intox.lab.corpus.sessions import Session
from edge_intox.lab.features import ENROLLMENT, NATURAL, SessionFeatures, extract, extract_as_stored
from edge_intox.model.folder import Model


def as_recorded(
    model: Model, session: Session, order: int, audio: Samples, trip: Iterable[Block]
) -> Iterator[SessionFeatures]:
    """As a trip, and as an enrollment if it may be one. `audio` is its recordings, end to end.

    `trip` is the same sound as the detector is to hear it.
    """
    source, seconds = (session.occasion, order, session.time), len(audio) / RATE_HZ
    yield SessionFeatures(*source, NATURAL, np.nan, extract(model, *trip), seconds=seconds)
    if session.occasion.can_enroll:
        yield SessionFeatures(*source, ENROLLMENT, np.nan, extract_as_stored(model, audio))
