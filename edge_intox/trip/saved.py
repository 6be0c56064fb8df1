"""A trip as plain data, which `Detector.save` writes. It holds no audio and no voiceprint."""

from typing import Annotated, Any

import msgspec
from msgspec import Meta
from msgspec.structs import asdict

from edge_intox.events import Phrase, Reason, State
from edge_intox.model.migration import FORMAT_1_CUES

Count = Annotated[int, Meta(ge=1)]


class TripState(msgspec.Struct):
    number: int = 0  # of trips that ended before it
    named: str | None = None  # who was said to drive
    driver: str | None = None  # whom the state is about
    state: State = State.UNKNOWN
    reasons: tuple[Reason, ...] = ()
    since_t: float = 0.0  # when the state began
    scored_t: float = 0.0  # when the driver was last scored
    silent_s: float = 0.0  # of live audio without speech


class SavedMean(msgspec.Struct, frozen=True):
    windows: Count
    cues: dict[str, float]
    noise_db: float


class SavedTrip(msgspec.Struct, frozen=True):
    t: float
    trip: TripState
    evidence: dict[str, SavedMean]


class _MeanOf020(msgspec.Struct):
    windows: Count
    change: list[float]  # of `FORMAT_1_CUES`, and then of the noise


class _TripOf020(TripState):
    reasons: tuple[str, ...] = ()  # type: ignore[assignment]
    averages: dict[str, _MeanOf020] = {}


def read_saved(data: bytes) -> SavedTrip:
    """Release 0.2.0 wrote a pair, and an upgrade must not lose its alarm."""
    saved = msgspec.json.decode(data, type=SavedTrip | tuple[float, msgspec.Raw])
    if isinstance(saved, SavedTrip):
        return saved
    t, old = saved[0], msgspec.json.decode(saved[1], type=_TripOf020)
    fields: dict[str, Any] = asdict(old) | {"reasons": tuple(map(Phrase, old.reasons))}
    trip = TripState(*(fields[name] for name in TripState.__struct_fields__))
    evidence = {}
    for name, mean in old.averages.items():
        *cues, noise_db = mean.change
        evidence[name] = SavedMean(
            mean.windows, dict(zip(FORMAT_1_CUES, cues, strict=True)), noise_db
        )
    return SavedTrip(t, trip, evidence)
