import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge_intox.profile.baseline import Delta
from edge_intox.scoring.average import MAX_PARTS, parts_after, pooled


@given(st.integers(1, 300))
def test_a_trips_few_parts_keep_the_weighted_mean_of_all_its_windows(windows):
    rng, parts = np.random.default_rng(windows), []
    cues, weights = rng.normal(size=(windows, 3)), rng.random((windows, 3))
    for row, weight in zip(cues, weights, strict=True):
        parts = parts_after(parts, Delta(row, 0.0, weight))
    assert len(parts) <= MAX_PARTS
    assert sum(each.windows for each in parts) == windows
    assert pooled(parts).cues == pytest.approx(np.average(cues, axis=0, weights=weights))
