"""The scale on which series are judged, and the size of their noise on it."""

from typing import NamedTuple

import numpy as np

from models.detection.stretches import Floats, Positions, Stretches

CAP = 3.0
"""A value further than this many noise widths from its level is an outlier: it costs no more for being further."""
# In a series without noise, any difference above the rounding of `Stretches.sorted` is real.
_LEAST_NOISE = 1e-7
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


def rescaled(values: Floats, series: Stretches) -> Floats:
    """Each series within 0 and 1. Benchmark noise grows with the level, so a positive series goes by its logarithm."""
    is_positive = series.spread(series.reduce(np.minimum, values) > 0)
    scaled = np.log(values, where=is_positive, out=values / 4)
    low, high = series.reduce(np.minimum, scaled), series.reduce(np.maximum, scaled)
    return np.asarray((scaled - series.spread(low)) / series.spread(np.where(high > low, high - low, 1)))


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
    return np.maximum(np.sqrt(series.sum(capped**2) / np.maximum(1, freedom) / _CAPPED_VARIANCE), _LEAST_NOISE)


def _rounding(differences: Floats, series: Stretches) -> Floats:
    """Whole numbers that mostly repeat are as noisy as their flicker between neighbouring ones."""
    quantum = series.reduce(np.minimum, np.where(differences > 0, differences, 1))
    flickers = np.maximum(0, series.sum((differences > 0) & (differences < 2 * series.spread(quantum))) - 1)
    return np.asarray(quantum * np.minimum(0.5, np.sqrt(2 * flickers / series.sizes)))


def _widening(residuals: Floats, series: Stretches, freedom: Positions) -> Floats:
    products = residuals * np.roll(residuals, 1)
    products[series.starts] = 0
    correlation = series.sum(products) / np.maximum(series.sum(residuals**2), _LEAST_NOISE**2)
    # Each fitted level takes correlation away; and a short series shows some by chance.
    correlation += (series.sizes - freedom) * (1 + 3 * correlation.clip(0)) / series.sizes
    correlation = (correlation * series.sizes / (series.sizes + 10)).clip(0, 0.8)
    return np.asarray((1 + correlation) / (1 - correlation))
