"""The features of sessions as they were recorded. It needs only the base install."""

from collections.abc import Iterator, Sequence

import numpy as np

from edge_intox.audio import RATE_HZ, Block, main_samples
from edge_intox.lab.corpus.sessions import Session
from edge_intox.lab.features import ENROLLMENT, NATURAL, SessionFeatures, extract, extract_as_stored
from edge_intox.model.folder import Model


def as_recorded(
    model: Model, session: Session, order: int, blocks: Sequence[Block]
) -> Iterator[SessionFeatures]:
    """As a trip, and as an enrollment if it may be one. `blocks` are its recordings."""
    audio = np.concatenate([main_samples(block) for block in blocks])
    source, seconds = (session.occasion, order, session.time), len(audio) / RATE_HZ
    yield SessionFeatures(*source, NATURAL, np.nan, extract(model, *blocks), seconds=seconds)
    if session.occasion.can_enroll:
        yield SessionFeatures(*source, ENROLLMENT, np.nan, extract_as_stored(model, audio))
