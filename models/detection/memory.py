"""Telling a step from correlated noise, in which each run depends on the runs before it."""

import numpy as np

from benchlake.models.arrays import Floats, Positions
from benchlake.models.detection.noise import OUTLIER_SCORE, Fit, lag_sums
from benchlake.models.detection.stretches import Stretches

_ORDER = 2  # the fewest that can describe a wave
_TINY = 1e-30  # keeps the ratios finite in a series without noise


def gains_over_autoregression(values: Floats, series: Stretches, fitted: Fit, steps: Positions) -> Floats:
    """For each step: twice the log-likelihood ratio of an autoregression with the step against one without.

    An autoregression explains a wave or a slow excursion as well as steps do. It cannot explain a real step, which is
    sudden and then stays.
    """
    segments = fitted.segments
    owners = series.holding(steps)
    after = fitted.segments.holding(steps)
    cap = series.spread(OUTLIER_SCORE * fitted.noise)
    residuals = np.clip(values - segments.spread(fitted.levels), -cap, cap)

    # Without the step, its two segments reflection one level. The rest of the series keeps its residuals.
    rows, pairs = fitted.around(after)
    levels = segments.spread(fitted.levels)[rows]
    merged = residuals[rows] + levels - pairs.spread(pairs.mean(levels))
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
