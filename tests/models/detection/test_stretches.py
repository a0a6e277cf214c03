import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from benchlake.models.detection.stretches import SORTABLE_LIMIT, Stretches

values = st.floats(-SORTABLE_LIMIT, SORTABLE_LIMIT)


@given(st.lists(st.lists(values, min_size=1, max_size=6), min_size=1, max_size=6))
def test_each_operation_agrees_with_a_loop_over_the_parts(parts):
    stretches = Stretches.of(np.array([len(part) for part in parts]))
    joined = np.concatenate(parts)
    np.testing.assert_allclose(stretches.mean(joined), [np.mean(part) for part in parts], atol=1e-12)
    np.testing.assert_allclose(stretches.median(joined), [np.median(part) for part in parts], atol=1e-12)
    assert stretches.ranks.tolist() == [rank for part in parts for rank in range(len(part))]
    assert stretches.holding(np.arange(len(joined))).tolist() == [i for i, part in enumerate(parts) for _ in part]
