"""Finding points by bisection gives what looking at every point does."""

import numpy as np
import polars as pl
import pytest

from benchlake.etl.snapshot.points import masked_points
from benchlake.etl.snapshot.tables import Snapshot


@pytest.mark.parametrize("seed", range(40))
def test_masked_points_are_those_of_a_full_scan(seed):
    rng = np.random.default_rng(seed)
    owners = [np.sort(rng.choice(50, rng.integers(1, 50), replace=False)) for _ in range(8)]
    points = pl.DataFrame({"result_index": np.concatenate(owners).astype(np.uint32)})
    points = points.with_columns(value=rng.random(len(points)))
    snapshot = Snapshot(pl.DataFrame(), pl.DataFrame(), pl.DataFrame({"count": list(map(len, owners))}), points)
    first, beyond = np.sort(rng.integers(0, 51, 2))
    mask = (rng.random(50) < rng.choice([0, 0.3, 1, 1])) & (np.arange(50) >= first) & (np.arange(50) < beyond)
    series = rng.permutation(8)[: rng.integers(0, 9)]
    wanted = [
        (own, row, *points.row(row))
        for own in series
        for row in range(*snapshot.offsets[own : own + 2])
        if mask[points["result_index"][row]]
    ]
    assert masked_points(snapshot, mask, series).rows() == wanted
