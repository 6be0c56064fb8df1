import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from edge_intox.speech.spectra import Weights


@given(
    arrays(float, array_shapes(min_dims=2, max_dims=2, max_side=12), elements=st.integers(0, 2)),
    st.integers(1, 5),
)
def test_leaving_out_zeros_changes_no_product(matrix, columns_at_once):
    rows = np.arange(3 * len(matrix), dtype=np.float32).reshape(3, -1) + 1
    np.testing.assert_array_equal(Weights(matrix, columns_at_once)(rows), rows @ matrix)
