"""The search of the `robust` method: the steps that give each series its lowest cost.

A value costs its squared score, up to that of an outlier, and a step costs a penalty.
"""

import numpy as np
from numpy.typing import NDArray

from benchlake.models.arrays import Floats, Positions
from benchlake.models.detection.batches import Batch, find_steps_in_batches
from benchlake.models.detection.noise import OUTLIER_SCORE
from benchlake.models.detection.stretches import Stretches

_LEVELS_PER_NOISE_WIDTH = 3
"""The true level is then within a sixth of a width of a candidate, which adds under 3% to a value's mean cost."""
_MOST_LEVELS = 2048
"""Time grows with the number of candidates, so a series that would have more gets a coarser grid."""
_LEAST_BATCH_SERIES = 256
"""The fewest series in a batch. Long ones fit too: the work for each run grows with the levels, not the length."""


def cheapest_steps(values: Floats, series: Stretches, noise: Floats, penalty: Floats) -> Positions:
    """The sorted positions of the steps. `noise` and `penalty` have an item for each series."""

    def partition(batch: Batch) -> Positions:
        members = series.holding(batch.starts)
        scores = np.ascontiguousarray(batch.values / noise[members])
        return _last_segment_starts(scores, penalty[members].astype(np.float32))

    return find_steps_in_batches(values, series.offsets, partition, _LEAST_BATCH_SERIES)


def _last_segment_starts(scores: Floats, penalty: NDArray[np.float32]) -> Positions:
    """Indexed [time, series], like `scores`: when the last segment begins in the cheapest history up to that time.

    Each candidate level keeps the cost of the cheapest history that ends on it, less that of the cheapest of all.
    """
    levels = _candidate_levels(scores)
    cost = np.zeros(levels.shape, np.float32)
    start = np.zeros(levels.shape, np.int32)
    loss = np.empty_like(cost)
    all_series = np.arange(len(levels))
    best_starts = np.empty(scores.shape, np.int64)
    step_cost = penalty[:, None]
    for time, row in enumerate(scores):
        # A level that trails by more than the penalty is reached more cheaply by a step from the best history.
        np.copyto(start, time, where=cost > step_cost)
        np.minimum(cost, step_cost, out=cost)
        # Every level pays for the new value.
        np.subtract(levels, row[:, None], out=loss, casting="same_kind")
        cost += np.minimum(np.square(loss, out=loss), OUTLIER_SCORE**2, out=loss)
        best = cost.argmin(axis=1)
        best_starts[time] = start[all_series, best]
        cost -= cost[all_series, best][:, None]
    return best_starts


def _candidate_levels(scores: Floats) -> Floats:
    """Indexed [series, level]: the points of a fine grid at which a series has values, padded with its highest."""
    grid_points = np.sort(np.round(scores.T * _LEVELS_PER_NOISE_WIDTH), axis=1)
    # Equal points get the same column. Where that would make too many columns, neighbours share one too.
    column = np.cumsum(np.diff(grid_points, axis=1, prepend=grid_points[:, :1]) > 0, axis=1)
    column = column * _MOST_LEVELS // np.maximum(_MOST_LEVELS, column[:, -1:] + 1)
    levels = np.repeat(grid_points[:, -1:], column.max() + 1, axis=1)
    np.put_along_axis(levels, column, grid_points, axis=1)
    return np.asarray(levels / _LEVELS_PER_NOISE_WIDTH)
