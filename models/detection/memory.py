"""Telling a step from correlated noise, in which each run depends on the runs before it."""

import numpy as np

from benchlake.models.arrays import Floats, Positions
from benchlake.models.detection.noise import Fit, lag_sums
from benchlake.models.detection.partitioning import OUTLIER_SCORE
from benchlake.models.detection.periods import History

_ORDER = 2  # the fewest that can describe a wave
_TINY = 1e-30  # keeps the ratios finite in a series without noise


def gains_over_autoregression(history: History, fitted: Fit, steps: Positions) -> Floats:
    """For each step: twice the log-likelihood ratio of an autoregression with the step against one without.

    An autoregression explains a wave or a slow excursion as well as steps do. It cannot explain a real step, which is
    sudden and then stays.
    """
    series = history.series
    owners = series.holding(steps)
    levels = fitted.segments.spread(fitted.levels)
    residuals = np.clip((history.values - levels) / fitted.noise, -OUTLIER_SCORE, OUTLIER_SCORE)

    # Without the step, its two segments share one level. The rest of the series keeps its residuals.
    rows, pairs = fitted.around(fitted.segments.holding(steps))
    weights = fitted.noise[rows] ** -2
    shared_level = pairs.sum(levels[rows] * weights) / pairs.sum(weights)
    merged = residuals[rows] + (levels[rows] - pairs.spread(shared_level)) / fitted.noise[rows]
    with_step = lag_sums(residuals, series, _ORDER)[:, owners]
    without = with_step - lag_sums(residuals[rows], pairs, _ORDER) + lag_sums(merged, pairs, _ORDER)
    return np.asarray(series.sizes[owners] * np.log(_unexplained_squares(without) / _unexplained_squares(with_step)))


def _unexplained_squares(sums: Floats) -> Floats:
    """The sum of squares that the best autoregression leaves, from sums of lagged products: Schur's recursion."""
    forward = sums
    backward = sums
    while len(forward) > 1:
        reflection = np.clip(forward[1] / np.maximum(backward[0], _TINY), -1, 1)
        next_forward = forward[1:] - reflection * backward[:-1]
        backward = backward[:-1] - reflection * forward[1:]
        forward = next_forward
    return np.asarray(np.maximum(backward[0], _TINY))
