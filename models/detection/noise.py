"""The levels of a series between its steps, and the noise around them.

A *noise width* is the standard deviation of that noise, and a *score* is a distance in noise widths. All values here
are on the scale of `scaling.rescaled`. The constants were chosen on the simulated series of benchmarks/planted.py.
"""

from typing import NamedTuple

import numpy as np

from benchlake.models.arrays import Floats, Integers, Mask, Positions
from benchlake.models.detection.scaling import Scaled
from benchlake.models.detection.stretches import Stretches, gather_ranges

OUTLIER_SCORE = 3.0
"""A value further than this from its level is an outlier, and costs no more for being further. Normal noise goes
beyond it three times in a thousand."""
_CAPPED_VARIANCE = 0.995
"""The variance of standard normal noise that is capped at OUTLIER_SCORE."""
_LEAST_NOISE = 1e-7
"""In a series without noise, any difference above the rounding of `Stretches.sorted` is real."""

# The rough width comes from the deviation that a fifth exceed. Unlike the median, it counts a second band as noise.
_TAIL_SHARE = 0.2
_NORMAL_80TH = 1.2816  # the 80th percentile of the standard normal distribution
_FAR_BEYOND_CAP = 2
"""A deviation of this many times the cap is a spike, which says nothing about the noise."""

_NEARBY_RUNS = 12
"""On each side of a step: enough for an estimate of the noise, and few enough to lie within one noisy period."""
_CLEARLY_NOISIER = 1.3
"""The noise of so few runs is uncertain by about 15%, so it counts only as far as it exceeds twice that margin."""

_CORRELATION_LAGS = 4
"""Each further lag would add as much error to the sum of correlations as the first."""
_RUNS_FOR_HALF_TRUST = 10
"""A short series shows some correlation by chance, so that of a series this long counts by half."""
_MOST_CORRELATION = 0.8
"""The inflation is 9 here, and grows without limit towards 1, where it would hide any step."""

_TAIL_FREEDOM = 4
"""Student's t with so few degrees of freedom has heavy tails, so that no single value proves much."""


class Fit(NamedTuple):
    """Series that are cut into segments at their steps, with a level for each segment."""

    segments: Stretches
    levels: Floats
    """For each segment."""
    noise: Floats
    """For each series: the standard deviation around its levels, outliers capped."""
    inflation: Floats
    """For each series: how many times as much its sums vary as they would if runs were independent. The manual's w."""

    def around(self, after: Positions) -> tuple[Positions, Stretches]:
        """The positions in the two segments around each step, and the stretch that each such pair forms.

        Here and elsewhere, `after` has the number of the segment that starts at each step.
        """
        return gather_ranges(self.segments.offsets[after - 1], self.segments.offsets[after + 1])

    def rises(self, after: Positions) -> Floats:
        """The new level less the old one, for each step."""
        return np.asarray(self.levels[after] - self.levels[after - 1])


def continues_direction(after: Positions, rises: Floats) -> Mask:
    """For each step but the first: whether the step before it is in the same series and goes the same way."""
    return np.asarray((np.diff(after) == 1) & (rises[1:] * rises[:-1] > 0))


def fit(values: Floats, series: Stretches, steps: Positions) -> Fit:
    """The levels between these steps, and the noise that is left around them."""
    segments = series.cut_at(steps)
    freedom = series.sizes - np.bincount(series.holding(segments.starts), minlength=len(series.sizes))

    # Medians give first levels that outliers cannot move.
    medians = segments.median(values)
    residuals = values - segments.spread(medians)
    noise = np.maximum(
        _noise_width(np.abs(residuals), series, freedom), _flicker_noise(_differences(values, series), series)
    )

    # The mean of the values that are not outliers is more precise.
    cap = series.spread(OUTLIER_SCORE * noise)
    is_inlier = np.abs(residuals) <= cap
    levels = medians + segments.sum(residuals * is_inlier) / np.maximum(1, segments.sum(is_inlier))
    capped = np.clip(values - segments.spread(levels), -cap, cap)
    return Fit(segments, levels, noise, _variance_inflation(capped, series, freedom))


def noise_of_differences(values: Floats, series: Stretches) -> Floats:
    """Each series' noise, from the differences of neighbours. It needs no levels: a step spoils only one difference."""
    differences = _differences(values, series)
    width = _noise_width(differences / np.sqrt(2), series, series.sizes - 1)
    return np.maximum(width, _flicker_noise(differences, series))


def noise_at(steps: Positions, scaled: Scaled, series: Stretches, fitted: Fit) -> Floats:
    """For each step: its series' noise, or more where the runs around it are clearly noisier or coarsely rounded."""
    owners = series.holding(steps)
    window_starts = np.maximum(series.starts[owners], steps - _NEARBY_RUNS)
    window_ends = np.minimum(series.offsets[owners + 1], steps + _NEARBY_RUNS)
    rows, windows = gather_ranges(window_starts, window_ends)
    residuals = scaled.values[rows] - fitted.levels[fitted.segments.holding(rows)]
    nearby = _noise_width(np.abs(residuals), windows, windows.sizes - 1) / _CLEARLY_NOISIER
    rounding = np.sqrt(scaled.rounding[steps - 1] * scaled.rounding[steps])
    return np.asarray(np.max([fitted.noise[owners], nearby, rounding], axis=0))


def student_cost(scores: Floats, freedom: float = _TAIL_FREEDOM) -> Floats:
    """The negative log-likelihood of each score under Student's t, less a constant."""
    return np.asarray((freedom + 1) / 2 * np.log1p(scores**2 / freedom))


def lag_sums(residuals: Floats, series: Stretches, lags: int) -> Floats:
    """Indexed [lag, series]: the sum of products of residuals that are 0 to `lags` runs apart."""
    return np.array(
        [series.sum(residuals * np.roll(residuals, lag) * (series.ranks >= lag)) for lag in range(lags + 1)]
    )


def _differences(values: Floats, series: Stretches) -> Floats:
    """Each value's distance from the one before it; zero for the first of a series."""
    differences = np.abs(np.diff(values, prepend=0))
    differences[series.starts] = 0
    return differences


def _noise_width(deviations: Floats, series: Stretches, freedom: Integers) -> Floats:
    """Each series' standard deviation, from its absolute deviations.

    A high quantile gives a rough width. That caps the deviations, whose mean square then varies less than a quantile.
    """
    tail_sizes = np.ceil(_TAIL_SHARE * freedom).astype(np.int64).clip(0, series.sizes - 1)
    quantiles = series.sorted(deviations)[series.offsets[1:] - 1 - tail_sizes]
    capped = np.minimum(deviations, series.spread(OUTLIER_SCORE * np.maximum(quantiles, 0) / _NORMAL_80TH))
    # A spike counts as a typical deviation.
    capped = np.where(deviations > _FAR_BEYOND_CAP * capped, capped / OUTLIER_SCORE, capped)
    variance = series.sum(capped**2) / np.maximum(1, freedom) / _CAPPED_VARIANCE
    return np.maximum(np.sqrt(variance), _LEAST_NOISE)


def _flicker_noise(differences: Floats, series: Stretches) -> Floats:
    """The noise of rounded values that mostly repeat, from how often they move by their smallest difference."""
    smallest = series.reduce(np.minimum, np.where(differences > 0, differences, 1))
    is_smallest_move = (differences > 0) & (differences < 2 * series.spread(smallest))
    flickers = np.maximum(0, series.sum(is_smallest_move) - 1)  # one such move may be a real step
    # Values that flicker between two neighbours deviate by half their distance at most.
    return np.asarray(smallest * np.minimum(0.5, np.sqrt(2 * flickers / series.sizes)))


def _variance_inflation(residuals: Floats, series: Stretches, freedom: Integers) -> Floats:
    """`Fit.inflation`: the larger of two estimates from the correlation between runs.

    The first lag shows a short memory. A faint but long one shows only in the sum of several lags.
    """
    sums = lag_sums(residuals, series, _CORRELATION_LAGS)
    correlations = sums[1:] / np.maximum(sums[0], _LEAST_NOISE**2)
    # Each fitted level takes correlation away: about (1 + 3 r) / n of a first lag's r.
    bias = (series.sizes - freedom) / series.sizes
    trust = series.sizes / (series.sizes + _RUNS_FOR_HALF_TRUST)
    first_lag = ((correlations[0] + bias * (1 + 3 * correlations[0].clip(0))) * trust).clip(0, _MOST_CORRELATION)
    from_first_lag = (1 + first_lag) / (1 - first_lag)
    from_all_lags = 1 + 2 * trust * (correlations + bias).sum(axis=0)
    return np.asarray(np.maximum(from_first_lag, from_all_lags))
