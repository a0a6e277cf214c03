"""Finding points by bisection gives what looking at every point does."""

import numpy as np
import polars as pl
import pytest

from benchlake.etl.snapshot.points import Points


@pytest.mark.parametrize("seed", range(40))
def test_the_points_of_results_are_those_of_a_full_scan(seed):
    rng = np.random.default_rng(seed)
    owners = [np.sort(rng.choice(50, rng.integers(1, 50), replace=False)) for _ in range(8)]
    points = pl.DataFrame({"result_index": np.concatenate(owners).astype(np.uint32)})
    points = points.with_columns(value=rng.random(len(points)))
    held = Points(points, np.array(list(map(len, owners))))
    first, beyond = np.sort(rng.integers(0, 51, 2))
    mask = (rng.random(50) < rng.choice([0, 0.3, 1, 1])) & (np.arange(50) >= first) & (np.arange(50) < beyond)
    series = rng.permutation(8)[: rng.integers(0, 9)]
    wanted = [
        (own, row, *points.row(row))
        for own in series
        for row in range(*held.bounds(own))
        if mask[points["result_index"][row]]
    ]
    assert held.of_results(mask, series).rows() == wanted
