"""The levels of a series between its steps, and the noise around them.

A *noise width* is the standard deviation of that noise, and a *score* is a distance in noise widths. All values here
are on the scale of `scaling.rescaled`. The constants were chosen on the simulated series of benchmarks/planted.py.
"""

from typing import NamedTuple

import numpy as np

from benchlake.models.arrays import Floats, Integers, Mask, Positions
from benchlake.models.detection.partitioning import OUTLIER_SCORE
from benchlake.models.detection.periods import History
from benchlake.models.detection.stretches import Stretches, gather_ranges

_CAPPED_VARIANCE = 0.995
"""The variance of standard normal noise that is capped at OUTLIER_SCORE."""
_LEAST_NOISE = 1e-7
"""In a series without noise, any difference above the rounding of `Stretches.sorted` is real."""

# The rough width comes from the deviation that a fifth exceed. Unlike the median, it counts a second band as noise.
_TAIL_SHARE = 0.2
_NORMAL_80TH = 1.2816  # the 80th percentile of the standard normal distribution
_FAR_BEYOND_CAP = 2
"""A deviation of this many times the cap is a spike, which says nothing about the noise."""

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
    """For each value: the standard deviation around the levels in its period, outliers capped."""
    inflation: Floats
    """For each value: how many times as much sums vary in its period as they would if runs were independent."""

    def around(self, after: Positions) -> tuple[Positions, Stretches]:
        """The positions in the two segments around each step, and the stretch that each such pair forms.

        Here and elsewhere, `after` has the number of the segment that starts at each step.
        """
        return gather_ranges(self.segments.offsets[after - 1], self.segments.offsets[after + 1])

    def scores(self, history: History) -> Floats:
        """How far each value lies from its level, in its noise or its rounding, whichever is larger."""
        residuals = history.values - self.segments.spread(self.levels)
        return np.asarray(residuals / np.maximum(self.noise, history.rounding))

    def rises(self, after: Positions) -> Floats:
        """The new level less the old one, for each step."""
        return np.asarray(self.levels[after] - self.levels[after - 1])


def continues_direction(after: Positions, rises: Floats) -> Mask:
    """For each step but the first: whether the step before it is in the same series and goes the same way."""
    return np.asarray((np.diff(after) == 1) & (rises[1:] * rises[:-1] > 0))


def fit(history: History, steps: Positions) -> Fit:
    """The levels between these steps, and the noise that is left around them."""
    values, _, series, periods = history
    segments = series.cut_at(steps)
    freedom = periods.sizes - np.bincount(periods.holding(segments.starts), minlength=len(periods.sizes))

    # Medians give first levels that outliers cannot move.
    medians = segments.median(values)
    residuals = values - segments.spread(medians)
    noise = periods.spread(np.maximum(noise_width(np.abs(residuals), periods, freedom), _flicker_noise(history)))

    # The mean of the values that are not outliers is more precise. Those of a quiet period count for more.
    cap = OUTLIER_SCORE * noise
    weights = (np.abs(residuals) <= cap) / noise**2
    levels = medians + segments.sum(residuals * weights) / np.maximum(_LEAST_NOISE, segments.sum(weights))
    capped = np.clip(values - segments.spread(levels), -cap, cap)
    return Fit(segments, levels, noise, periods.spread(variance_inflation(capped, periods, freedom)))


def noise_of_differences(history: History) -> Floats:
    """Each value's noise, from the differences of neighbours. It needs no levels: a step spoils only one difference."""
    periods = history.periods
    width = noise_width(periods.distances(history.values) / np.sqrt(2), periods, periods.sizes - 1)
    return periods.spread(np.maximum(width, _flicker_noise(history)))


def student_cost(scores: Floats, freedom: float = _TAIL_FREEDOM) -> Floats:
    """The negative log-likelihood of each score under Student's t, less a constant."""
    return np.asarray((freedom + 1) / 2 * np.log1p(scores**2 / freedom))


def lag_sums(residuals: Floats, series: Stretches, lags: int) -> Floats:
    """Indexed [lag, series]: the sum of products of residuals that are 0 to `lags` runs apart."""
    return np.array(
        [series.sum(residuals * np.roll(residuals, lag) * (series.ranks >= lag)) for lag in range(lags + 1)]
    )


def noise_width(deviations: Floats, series: Stretches, freedom: Integers) -> Floats:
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


def _flicker_noise(history: History) -> Floats:
    """Each period's noise if rounded values mostly repeat, from how often they move by their smallest difference."""
    series = history.series
    periods = history.periods
    distances = series.distances(history.values)
    smallest = series.reduce(np.minimum, np.where(distances > 0, distances, 1))
    is_smallest_move = (distances > 0) & (distances < 2 * series.spread(smallest))
    flickers = np.maximum(0, series.sum(is_smallest_move) - 1)  # one such move may be a real step
    # Values that flicker between two neighbours deviate by half their distance at most.
    noise = smallest * np.minimum(0.5, np.sqrt(2 * flickers / series.sizes))
    return np.asarray(noise[series.holding(periods.starts)])


def variance_inflation(residuals: Floats, series: Stretches, freedom: Integers) -> Floats:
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
