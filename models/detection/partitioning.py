"""The search itself: the steps that give each series its lowest cost.

A value costs its squared score, up to that of an outlier, and a step costs a penalty.
"""

import numpy as np
from numpy.typing import NDArray

from benchlake.models.arrays import Floats, Integers, Positions
from benchlake.models.detection.batches import Batch, find_steps_in_batches
from benchlake.models.detection.stretches import Stretches

OUTLIER_SCORE = 3.0
"""A value further than this from its level is an outlier, and costs no more for being further. Normal noise goes
beyond it three times in a thousand."""
_STEP_MARGIN = 7
"""What a step must gain beyond the best that chance offers. With it, one outlier can never pay for a step."""
_LEVELS_PER_NOISE_WIDTH = 3
"""The true level is then within a sixth of a width of a candidate, which adds under 3% to a value's mean cost."""
_MOST_LEVELS = 2048
"""Time grows with the number of candidates, so a series that would have more gets a coarser grid."""
_LEAST_BATCH_SERIES = 256
"""The fewest series in a batch. Long ones fit too: the work for each run grows with the levels, not the length."""


def step_penalty(sizes: Integers, margin: float = _STEP_MARGIN) -> Floats:
    """What a step must gain in a series of each size. The best step that chance offers gains up to about 2 log n."""
    return np.asarray(2 * np.log(sizes) + margin)


def cheapest_steps(values: Floats, series: Stretches, noise: Floats, penalty: Floats) -> Positions:
    """The sorted positions of the steps. `noise` and `penalty` have an item for each value."""

    def partition(batch: Batch) -> Positions:
        rows = batch.starts + np.minimum(np.arange(len(batch.values))[:, None], batch.lengths - 1)
        return _last_segment_starts(values[rows], noise[rows], penalty[rows].astype(np.float32))

    return find_steps_in_batches(values, series.offsets, partition, _LEAST_BATCH_SERIES)


def _last_segment_starts(values: Floats, noise: Floats, penalty: NDArray[np.float32]) -> Positions:
    """Indexed [time, series], like the arguments: when the last segment begins in the cheapest history up to that time.

    Each candidate level keeps the cost of the cheapest history that ends on it, less that of the cheapest of all.
    """
    levels = _candidate_levels(values, noise)
    precision = (1 / noise).astype(np.float32)[:, :, None]
    step_costs = penalty[:, :, None]
    cost = np.zeros(levels.shape, np.float32)
    start = np.zeros(levels.shape, np.int32)
    loss = np.empty_like(cost)
    all_series = np.arange(len(levels))
    best_starts = np.empty(values.shape, np.int64)
    for time, row in enumerate(values):
        # A level that trails by more than the penalty is reached more cheaply by a step from the best history.
        np.copyto(start, time, where=cost > step_costs[time])
        np.minimum(cost, step_costs[time], out=cost)
        # Every level pays for the new value.
        np.subtract(levels, row[:, None], out=loss, casting="same_kind")
        loss *= precision[time]
        cost += np.minimum(np.square(loss, out=loss), OUTLIER_SCORE**2, out=loss)
        best = cost.argmin(axis=1)
        best_starts[time] = start[all_series, best]
        cost -= cost[all_series, best][:, None]
    return best_starts


def _candidate_levels(values: Floats, noise: Floats) -> Floats:
    """Indexed [series, level]: the values on a grid as fine as their noise needs, padded with the highest."""
    spacing = noise / _LEVELS_PER_NOISE_WIDTH
    grid_points = np.sort((np.round(values / spacing) * spacing).T, axis=1)
    # Equal points get the same column. Where that would make too many columns, neighbours share one too.
    column = np.cumsum(np.diff(grid_points, axis=1, prepend=grid_points[:, :1]) > 0, axis=1)
    column = column * _MOST_LEVELS // np.maximum(_MOST_LEVELS, column[:, -1:] + 1)
    levels = np.repeat(grid_points[:, -1:], column.max() + 1, axis=1)
    np.put_along_axis(levels, column, grid_points, axis=1)
    return levels
