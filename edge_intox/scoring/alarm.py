"""The alarm's hysteresis, as a table."""

from enum import Enum, auto

from edge_intox.events import State
from edge_intox.model.calibration import Thresholds

# Windows of the driver's speech before anything is said, and before an alarm.
MIN_WINDOWS = 3
MIN_ALARM_WINDOWS = 6


class Level(Enum):
    LOW = auto()  # below the `clear` threshold
    MIDDLE = auto()
    RAISED = auto()  # from `suspect`
    HIGH = auto()  # from `alarm`


# A pair that is not here leaves the state as it is. The only way to ALARM is through SUSPECT.
TRANSITIONS = {
    (State.UNKNOWN, Level.LOW): State.BASELINE,
    (State.UNKNOWN, Level.MIDDLE): State.BASELINE,
    (State.UNKNOWN, Level.RAISED): State.SUSPECT,
    (State.UNKNOWN, Level.HIGH): State.SUSPECT,
    (State.BASELINE, Level.RAISED): State.SUSPECT,
    (State.BASELINE, Level.HIGH): State.SUSPECT,
    (State.SUSPECT, Level.LOW): State.BASELINE,
    (State.SUSPECT, Level.HIGH): State.ALARM,
    (State.ALARM, Level.LOW): State.BASELINE,
}


def next_state(
    state: State, evidence: float, windows: int, thresholds: Thresholds, *, held: bool
) -> State:
    """`evidence` is the LLR. `held` says whether the state has lasted for `alarm.hold_s`."""
    if windows < MIN_WINDOWS or (state is State.ALARM and not held):
        return state
    if evidence >= thresholds.alarm and windows >= MIN_ALARM_WINDOWS:
        level = Level.HIGH
    elif evidence >= thresholds.suspect:
        level = Level.RAISED
    else:
        level = Level.MIDDLE if evidence >= thresholds.clear else Level.LOW
    return TRANSITIONS.get((state, level), state)
