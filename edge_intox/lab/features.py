"""A session's features under one condition: what is cached, and all that a trial needs."""

from dataclasses import dataclass, field
from datetime import datetime
from itertools import chain

from edge_intox.audio import Block, Samples
from edge_intox.frontend.segmenter import Segmenter, Tick
from edge_intox.lab.corpus.sessions import Occasion
from edge_intox.model.extractor import Extracted, FeatureExtractor, WindowFeatures, stored_features
from edge_intox.model.folder import Model

# The conditions that calibration and evaluation share.
ENROLLMENT = "enrollment"
NATURAL = "natural"
OTHER_CABIN = "other cabin"


@dataclass(frozen=True, eq=False)
class SessionFeatures:
    occasion: Occasion
    order: int  # in time, among the speaker's sessions
    time: datetime | None
    condition: str
    snr_db: float
    stream: list[Extracted] = field(repr=False)
    # The length of the recordings, without the silences that were added between them.
    seconds: float = field(default=0.0, kw_only=True)

    @property
    def speaker(self) -> str:
        return self.occasion.speaker

    @property
    def windows(self) -> list[WindowFeatures]:
        return [each for each in self.stream if isinstance(each, WindowFeatures)]


def extract(model: Model, *blocks: Block) -> list[Extracted]:
    """As the detector does in a trip."""
    extractor = FeatureExtractor(model)
    return [*chain.from_iterable(map(extractor.feed, blocks)), *extractor.finish()]


def extract_as_stored(model: Model, audio: Samples) -> list[Extracted]:
    """As an enrollment does."""
    segmenter = Segmenter()
    segments = [*segmenter.feed(audio), *segmenter.finish()]
    return [each if isinstance(each, Tick) else stored_features(model, each) for each in segments]
