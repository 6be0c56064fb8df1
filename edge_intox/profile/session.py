"""What a profile records of each enrollment session, besides its speech."""

from datetime import UTC, datetime
from typing import Annotated, Self

import msgspec
from msgspec import Meta

from edge_intox.frontend.segmenter import WINDOW, WINDOW_S, Joins
from edge_intox.profile import ConsentMethod
from edge_intox.profile.selection import MAX_WINDOWS


class Consent(msgspec.Struct, frozen=True):
    at: datetime
    how: ConsentMethod

    @classmethod
    def now(cls, how: ConsentMethod) -> Self:
        return cls(datetime.now(UTC).replace(microsecond=0), how)


class StoredSession(msgspec.Struct, frozen=True):
    enrolled_at: datetime
    snr_db: Annotated[list[float], Meta(min_length=1, max_length=MAX_WINDOWS)]  # of each window
    is_live: bool = False
    joins: list[Joins] | None = None  # of each window
    task_windows: Annotated[int, Meta(ge=0, le=MAX_WINDOWS)] = 0  # the last ones
    consent: Consent | None = None
    network: str | None = None  # if its measurements are kept in place of its audio

    def __post_init__(self) -> None:
        joins = [join for window in self.joins or () for join in window or ()]
        is_inside = all(0 < sample < WINDOW and 0 <= cut_s < 1e9 for sample, cut_s in joins)
        if not is_inside or len(self.joins or self.snr_db) != len(self.snr_db):
            raise ValueError("its joins do not fit its windows")

    @property
    def speech_s(self) -> float:
        return len(self.snr_db) * WINDOW_S

    @property
    def has_audio(self) -> bool:
        return self.network is None
