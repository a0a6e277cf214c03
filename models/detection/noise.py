"""The scale on which series are judged, and the size of their noise on it."""

from typing import NamedTuple

import numpy as np

from benchlake.models.arrays import Floats, Positions
from benchlake.models.detection.stretches import Stretches, between

CAP = 3.0
"""A value further than this many noise widths from its level is an outlier: it costs no more for being further."""
# In a series without noise, any difference above the rounding of `Stretches.sorted` is real.
_LEAST_NOISE = 1e-7
_KNEE = 100
_MOST_DIGITS = 5
_NEARBY = 12
_CLEARLY_NOISIER = 1.3
_LAGS = 4
_NORMAL_80TH = 1.2816
_CAPPED_VARIANCE = 0.995  # of a standard normal variable


class Fit(NamedTuple):
    segments: Stretches
    levels: Floats
    """For each segment."""
    noise: Floats
    """For each series: the standard deviation around its levels, outliers capped."""
    widening: Floats
    """For each series: how many times as much its sums vary as they would if runs were independent."""


class Scaled(NamedTuple):
    values: Floats
    """Each series within 0 and 1."""
    rounding: Floats
    """For each value: how far rounding to its series' last digit may have moved it."""


def rescaled(values: Floats, series: Stretches) -> Scaled:
    """Benchmark noise grows with the level, so a positive series goes by its logarithm.

    Any other stays linear up to a knee far above its typical size, so that one wild value cannot flatten the rest.
    """
    sizes = np.abs(values)
    scaled = np.log(sizes, where=sizes > 0, out=np.full(len(values), -np.inf))
    log_slope = -scaled
    signed = np.flatnonzero(series.reduce(np.minimum, values) <= 0)
    rows, own = between(series.starts[signed], series.offsets[signed + 1])
    logs = scaled[rows]
    knee = own.spread(_typical(logs, own) + np.log(_KNEE))
    scaled[rows] = np.sign(values[rows]) * np.logaddexp(0, logs - knee)
    log_slope[rows] = -np.logaddexp(knee, logs)
    low = series.reduce(np.minimum, scaled)
    high = series.reduce(np.maximum, scaled)
    span = series.spread(np.where(high > low, high - low, 1))
    rounding = np.exp(np.minimum(0, series.spread(log_last_digit(sizes, series)) + log_slope)) / 2
    return Scaled((scaled - series.spread(low)) / span, np.minimum(rounding, span) / span)


def _typical(logs: Floats, series: Stretches) -> Floats:
    """The median of each series' finite logarithms, to the nearest whole number."""
    finite = series.sum(np.isfinite(logs)).astype(np.int64)
    ordered = series.sorted(np.maximum(np.rint(logs) / 512, -1.75))
    return np.asarray(ordered[series.offsets[1:] - 1 - finite // 2] * 512)


def log_last_digit(sizes: Floats, series: Stretches) -> Floats:
    """The logarithm of the power of ten, 1 at most, to which each series is rounded; or minus infinity."""
    leading = np.floor(np.log10(np.maximum(series.reduce(np.maximum, sizes), 1e-300)))
    power = np.where(series.sum(sizes != np.rint(sizes)) == 0, 0, -np.inf)
    digits = sizes / series.spread(10**leading)
    for place in range(_MOST_DIGITS):
        units = digits * 10**place
        is_whole = series.reduce(np.maximum, np.abs(units - np.rint(units)) - 1e-12 * units) <= 0
        power = np.where(is_whole, np.maximum(power, np.minimum(0, leading - place)), power)
    return np.asarray(power * np.log(10))


def noise_at(steps: Positions, scaled: Scaled, series: Stretches, fitted: Fit) -> Floats:
    """The series' noise, or more where the runs around a step are clearly noisier or coarsely rounded."""
    own = series.holding(steps)
    starts = series.starts[own]
    ends = series.offsets[own + 1]
    rows, windows = between(np.maximum(starts, steps - _NEARBY), np.minimum(ends, steps + _NEARBY))
    residuals = scaled.values[rows] - fitted.levels[fitted.segments.holding(rows)]
    nearby = _width(np.abs(residuals), windows, windows.sizes - 1) / _CLEARLY_NOISIER
    rounding = np.sqrt(scaled.rounding[steps - 1] * scaled.rounding[steps])
    return np.asarray(np.max([fitted.noise[own], nearby, rounding], axis=0))


def noise_of_differences(values: Floats, series: Stretches) -> Floats:
    """A first estimate, which needs no levels: a step spoils only one difference."""
    differences = _differences(values, series)
    return np.maximum(_width(differences / np.sqrt(2), series, series.sizes - 1), _rounding(differences, series))


def fit(values: Floats, series: Stretches, steps: Positions) -> Fit:
    """The levels between these steps, and the noise that is left around them."""
    segments = series.cut_at(steps)
    freedom = series.sizes - np.bincount(series.holding(segments.starts), minlength=len(series.sizes))
    levels = segments.median(values)
    residuals = values - segments.spread(levels)
    noise = np.maximum(_width(np.abs(residuals), series, freedom), _rounding(_differences(values, series), series))
    reach = series.spread(CAP * noise)
    is_inlier = np.abs(residuals) <= reach
    levels = levels + segments.sum(residuals * is_inlier) / np.maximum(1, segments.sum(is_inlier))
    capped = np.clip(values - segments.spread(levels), -reach, reach)
    return Fit(segments, levels, noise, _widening(capped, series, freedom))


def _differences(values: Floats, series: Stretches) -> Floats:
    differences = np.abs(np.diff(values, prepend=0))
    differences[series.starts] = 0
    return differences


def _width(deviations: Floats, series: Stretches, freedom: Positions) -> Floats:
    """From a high quantile, so that a second band counts as noise; then from the capped squares, which vary less."""
    ordered = series.sorted(deviations)
    rough = ordered[series.offsets[1:] - 1 - np.ceil(0.2 * freedom).astype(np.int64).clip(0, series.sizes - 1)]
    capped = np.minimum(deviations, series.spread(CAP * np.maximum(rough, 0) / _NORMAL_80TH))
    # A value far beyond the cap says nothing about the noise, so it counts as a typical one.
    capped = np.where(deviations > 2 * capped, capped / CAP, capped)
    return np.maximum(np.sqrt(series.sum(capped**2) / np.maximum(1, freedom) / _CAPPED_VARIANCE), _LEAST_NOISE)


def _rounding(differences: Floats, series: Stretches) -> Floats:
    """Whole numbers that mostly repeat are as noisy as their flicker between neighbouring ones."""
    quantum = series.reduce(np.minimum, np.where(differences > 0, differences, 1))
    flickers = np.maximum(0, series.sum((differences > 0) & (differences < 2 * series.spread(quantum))) - 1)
    return np.asarray(quantum * np.minimum(0.5, np.sqrt(2 * flickers / series.sizes)))


def surprise(scores: Floats, freedom: float = 4) -> Floats:
    """The negative log-likelihood of Student's t, under which no single value proves much."""
    return np.asarray((freedom + 1) / 2 * np.log1p(scores**2 / freedom))


def lag_sums(residuals: Floats, series: Stretches, lags: int) -> Floats:
    """Indexed [lag, series]: the sum of products of residuals that are 0 to `lags` runs apart."""
    return np.array(
        [series.sum(residuals * np.roll(residuals, lag) * (series.ranks >= lag)) for lag in range(lags + 1)]
    )


def _widening(residuals: Floats, series: Stretches, freedom: Positions) -> Floats:
    """The first lag shows a short memory. A faint but long one shows only in the sum of several."""
    sums = lag_sums(residuals, series, _LAGS)
    correlations = sums[1:] / np.maximum(sums[0], _LEAST_NOISE**2)
    # Each fitted level takes correlation away; and a short series shows some by chance.
    taken = (series.sizes - freedom) / series.sizes
    trust = series.sizes / (series.sizes + 10)
    first = ((correlations[0] + taken * (1 + 3 * correlations[0].clip(0))) * trust).clip(0, 0.8)
    return np.asarray(np.maximum((1 + first) / (1 - first), 1 + 2 * trust * (correlations + taken).sum(axis=0)))
