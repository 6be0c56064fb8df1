"""All that one trip remembers. It is plain data, so that it can be saved."""

import msgspec

from edge_intox.decision.evidence import Average
from edge_intox.events import State

# Another enrolled voice is in the car once it has this many windows, and this share of the most.
PRESENT_WINDOWS = 2
PRESENT_SHARE = 0.05


class Trip(msgspec.Struct):
    number: int = 0
    named: str | None = None  # who was said to drive
    state: State = State.UNKNOWN
    reasons: tuple[str, ...] = ()
    driver: str | None = None  # whom the state is about
    since_t: float = 0.0
    scored_t: float = 0.0
    silent_s: float = 0.0  # of live audio without speech
    averages: dict[str, Average] = {}

    def talkers(self) -> list[str]:
        """The enrolled people who have talked, the one who talked most first."""
        if self.named:
            return [self.named]
        windows = {name: average.windows for name, average in self.averages.items()}
        ranked = sorted(windows, key=lambda name: -windows[name])
        least = max(PRESENT_WINDOWS, PRESENT_SHARE * max(windows.values(), default=0))
        return ranked[:1] + [name for name in ranked[1:] if windows[name] >= least]
