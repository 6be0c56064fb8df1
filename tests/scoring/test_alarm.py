import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge_intox.events import State
from edge_intox.model.calibration import Thresholds
from edge_intox.scoring.alarm import next_state

THRESHOLDS = Thresholds(clear=0, suspect=1, alarm=2, false_alarm_rate=0.01)
HOLD_WINDOWS = 10


def changes(evidence):
    """Return each change as (window, old state, new state)."""
    state, since, seen = State.UNKNOWN, 0, []
    for window, value in enumerate(evidence, start=1):
        new = next_state(state, value, window, THRESHOLDS, held=window - since >= HOLD_WINDOWS)
        if new != state:
            seen.append((window, state, new))
            state, since = new, window
    return seen


@given(st.lists(st.floats(-2, 4), min_size=30, max_size=200))
def test_an_alarm_rises_high_falls_low_and_holds(evidence):
    evidence = [*evidence, 4, 4, *[-2] * HOLD_WINDOWS]  # so that at least one alarm comes and goes
    raised, seen = None, changes(evidence)
    assert State.ALARM in [old for _, old, _ in seen]
    for window, old, new in seen:
        if new == State.ALARM:
            assert old == State.SUSPECT
            assert evidence[window - 1] >= 2
            assert window >= 6
            raised = window
        if old == State.ALARM:
            assert evidence[window - 1] < 0
            assert window - raised >= HOLD_WINDOWS


@given(st.sampled_from([0, 1, 2]), st.lists(st.floats(-0.49, 0.49), min_size=30, max_size=200))
def test_evidence_that_hovers_at_a_threshold_never_flaps(threshold, wobble):
    visited = [new for _, _, new in changes([threshold + each for each in wobble])]
    assert 0 < len(visited) == len(set(visited))


@pytest.mark.parametrize(
    ("evidence", "expected"),
    [
        ([9] * 2, []),
        ([9] * 6, [(3, State.SUSPECT), (6, State.ALARM)]),
        ([9] * 6 + [-9] * 10, [(3, State.SUSPECT), (6, State.ALARM), (16, State.BASELINE)]),
        ([0] * 9 + [9, -1], [(3, State.BASELINE), (10, State.SUSPECT), (11, State.BASELINE)]),
    ],
)
def test_the_way_through_the_states(evidence, expected):
    assert [(window, new) for window, _, new in changes(evidence)] == expected
