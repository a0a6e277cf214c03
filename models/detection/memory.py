"""Telling a step from noise that remembers its last runs."""

import numpy as np

from benchlake.models.arrays import Floats, Positions
from benchlake.models.detection.noise import CAP, Fit, lag_sums
from benchlake.models.detection.stretches import Stretches, between

_LAGS = 2  # the fewest that can describe a wave
_TINY = 1e-30


def gains_over_memory(values: Floats, series: Stretches, fitted: Fit, steps: Positions) -> Floats:
    """Twice the log-likelihood ratio of each step against noise that remembers as much as it needs to.

    A wave or a slow excursion is explained as well by that memory. A step is not: it is sudden, and then it stays.
    """
    segments = fitted.segments
    own = series.holding(steps)
    after = fitted.segments.holding(steps)
    reach = series.spread(CAP * fitted.noise)
    residuals = np.clip(values - segments.spread(fitted.levels), -reach, reach)
    rows, pairs = between(segments.offsets[after - 1], segments.offsets[after + 1])
    levels = segments.spread(fitted.levels)[rows]
    merged = residuals[rows] + levels - pairs.spread(pairs.mean(levels))
    with_step = lag_sums(residuals, series, _LAGS)[:, own]
    without = with_step - lag_sums(residuals[rows], pairs, _LAGS) + lag_sums(merged, pairs, _LAGS)
    return np.asarray(series.sizes[own] * np.log(_unexplained(without) / _unexplained(with_step)))


def _unexplained(sums: Floats) -> Floats:
    """The sum of squares that the best autoregression leaves, from sums of lagged products: Schur's recursion."""
    forward = backward = sums
    while len(forward) > 1:
        share = np.clip(forward[1] / np.maximum(backward[0], _TINY), -1, 1)
        forward, backward = forward[1:] - share * backward[:-1], backward[:-1] - share * forward[1:]
    return np.asarray(np.maximum(backward[0], _TINY))
