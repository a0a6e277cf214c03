"""The scale on which series are judged, and how coarsely their values are rounded."""

from typing import NamedTuple

import numpy as np

from benchlake.models.arrays import Floats
from benchlake.models.detection.stretches import Stretches, gather_ranges

_LINEAR_RANGE = 100
"""A series that is not positive stays linear up to this many times its typical size, which only wild values pass."""
_MOST_DIGITS = 5
"""Rounding is looked for in this many significant digits. Beyond them it is too fine to matter."""
_DIGIT_TOLERANCE = 1e-12  # relative; a decimal fraction is not exact in binary
_TINY = 1e-300  # keeps the logarithm of zero finite
# The logarithm of any float lies within 745 of zero, so this divisor brings it into the range of `Stretches.sorted`.
# It is a power of two, so the division is exact. The logarithm of zero is put below all the others.
_LOG_DIVISOR = 512
_LOG_OF_ZERO = -1.75


class Scaled(NamedTuple):
    """Values on the scale on which they are judged."""

    values: Floats
    """Each series within 0 and 1."""
    rounding: Floats
    """For each value: how far rounding to its series' last digit may have moved it."""


def rescaled(values: Floats, series: Stretches) -> Scaled:
    """Put each series on a scale from 0 to 1 on which its noise is about the same at every level.

    Benchmark noise grows with the level, so a positive series goes by its logarithm. Any other stays linear up to a
    knee far above its typical size and is logarithmic beyond, so that one wild value cannot flatten the rest.
    """
    sizes = np.abs(values)
    scaled = np.log(sizes, where=sizes > 0, out=np.full(len(values), -np.inf))
    log_slope = -scaled  # the slope of the scale at each value converts its rounding

    not_positive = np.flatnonzero(series.reduce(np.minimum, values) <= 0)
    rows, linear_series = gather_ranges(series.starts[not_positive], series.offsets[not_positive + 1])
    logs = scaled[rows]
    log_knee = linear_series.spread(_median_log(logs, linear_series) + np.log(_LINEAR_RANGE))
    scaled[rows] = np.sign(values[rows]) * np.logaddexp(0, logs - log_knee)
    log_slope[rows] = -np.logaddexp(log_knee, logs)

    low = series.reduce(np.minimum, scaled)
    high = series.reduce(np.maximum, scaled)
    span = series.spread(np.where(high > low, high - low, 1))
    rounding = np.exp(np.minimum(0, series.spread(log_last_digit(sizes, series)) + log_slope)) / 2
    return Scaled((scaled - series.spread(low)) / span, np.minimum(rounding, span) / span)


def _median_log(logs: Floats, series: Stretches) -> Floats:
    """The median of each series' finite logarithms, to the nearest whole number."""
    finite_counts = series.sum(np.isfinite(logs)).astype(np.int64)
    ordered = series.sorted(np.maximum(np.rint(logs) / _LOG_DIVISOR, _LOG_OF_ZERO))
    return np.asarray(ordered[series.offsets[1:] - 1 - finite_counts // 2] * _LOG_DIVISOR)


def log_last_digit(sizes: Floats, series: Stretches) -> Floats:
    """The logarithm of the power of ten, 1 at most, to which each series is rounded. Minus infinity if it is not."""
    leading_power = np.floor(np.log10(np.maximum(series.reduce(np.maximum, sizes), _TINY)))
    are_integers = series.sum(sizes != np.rint(sizes)) == 0
    last_power = np.where(are_integers, 0, -np.inf)
    digits = sizes / series.spread(10**leading_power)
    for place in range(_MOST_DIGITS):
        units = digits * 10**place
        is_whole = series.reduce(np.maximum, np.abs(units - np.rint(units)) - _DIGIT_TOLERANCE * units) <= 0
        last_power = np.where(is_whole, np.maximum(last_power, np.minimum(0, leading_power - place)), last_power)
    return np.asarray(last_power * np.log(10))
