"""The `robust` method: penalised optimal partitioning with a capped squared loss. docs/detection.md derives it.

The constants were chosen on the simulated series of benchmarks/planted.py.
"""

import numpy as np

from benchlake.models.arrays import Floats, Integers, Mask, Positions
from benchlake.models.detection.batches import require_finite
from benchlake.models.detection.memory import gains_over_autoregression
from benchlake.models.detection.noise import (
    OUTLIER_SCORE,
    Fit,
    continues_direction,
    fit,
    noise_at,
    noise_of_differences,
    student_cost,
)
from benchlake.models.detection.partitioning import cheapest_steps
from benchlake.models.detection.scaling import Scaled, rescaled
from benchlake.models.detection.stretches import Stretches, gather_ranges

RUNS_TO_CONFIRM = 3
"""The fewest runs on each side of a step. One or two may be spikes."""
_STEP_MARGIN = 7
"""What a step must gain beyond the best that chance offers. With it, one outlier can never pay for a step."""
_AUTOREGRESSION_MARGIN = 3
"""The same against an autoregression. It is lower, as an autoregression explains a part of any real step too."""
_MOST_FIRST_PENALTY = 20
"""A smooth drift gains about 25 a step in the first search, and must show however long its series is."""
_MOST_SHIFT = 8
"""In runs: how far centring may move a step. It bounds the work for each step."""


def find_steps(values: Floats, offsets: Positions) -> Positions:
    """The sorted positions in `values` of each first value at a new level, in the series that `offsets` delimit."""
    require_finite(values)
    series = Stretches(np.unique(offsets))
    scaled = rescaled(values, series)
    rough_steps = _search_with_rough_noise(scaled.values, series)

    # The rough noise is on the low side, so a series that showed no step with it has none. Only the others go on.
    stepped = np.unique(series.holding(rough_steps))
    rows, series = gather_ranges(series.starts[stepped], series.offsets[stepped + 1])
    scaled = Scaled(scaled.values[rows], scaled.rounding[rows])

    steps = _search_with_fitted_noise(scaled.values, series, np.searchsorted(rows, rough_steps))
    steps = _prune(scaled, series, steps)
    return rows[_centre(scaled.values, series, steps)]


def _search_with_rough_noise(values: Floats, series: Stretches) -> Positions:
    """The first search, with the noise of the differences between neighbours."""
    penalty = np.minimum(_penalty(series.sizes), _MOST_FIRST_PENALTY)
    return cheapest_steps(values, series, noise_of_differences(values, series), penalty)


def _search_with_fitted_noise(values: Floats, series: Stretches, rough_steps: Positions) -> Positions:
    """The second search, with the noise around the levels that the first found."""
    noise, penalty = _allow_for_correlation(fit(values, series, rough_steps), series)
    return cheapest_steps(values, series, noise, penalty)


def _penalty(sizes: Integers, margin: float = _STEP_MARGIN) -> Floats:
    """What a step must gain in a series of each size. The best step that chance offers gains up to about 2 log n."""
    return np.asarray(2 * np.log(sizes) + margin)


def _allow_for_correlation(fitted: Fit, series: Stretches) -> tuple[Floats, Floats]:
    """Each series' noise and penalty, raised for the correlation of its runs.

    The variance and the penalty each take the root of the inflation, so a large step needs few more runs to count.
    """
    return fitted.noise * fitted.inflation**0.25, _penalty(series.sizes) * fitted.inflation**0.5


def _prune(scaled: Scaled, series: Stretches, steps: Positions) -> Positions:
    """Drop the steps that fail a test of `_strengths`, the weakest first."""
    while len(steps):
        strengths = _strengths(scaled, series, steps)
        # Dropping a step changes the levels of its neighbours, so they are judged again in the next round.
        is_dropped = (strengths < 1) & _is_weaker_than_neighbours(strengths, series.holding(steps))
        if not is_dropped.any():
            break
        steps = steps[~is_dropped]
    return steps


def _strengths(scaled: Scaled, series: Stretches, steps: Positions) -> Floats:
    """For each step: its gain over the gain that it needs, in the test where it does worst. Below 1, it fails."""
    fitted = fit(scaled.values, series, steps)
    owners = series.holding(steps)
    after = fitted.segments.holding(steps)

    # Noisy periods and rounded values: the step must pay its penalty with the noise around it.
    raised_noise, penalty = _allow_for_correlation(fitted, series)
    noise = noise_at(steps, scaled, series, fitted) * (raised_noise / fitted.noise)[owners]
    strengths = _gains(scaled.values, fitted, after, noise) / penalty[owners]

    # Waves: it must beat an autoregression. A staircase is spared, as it may be a drift, which would fail this test.
    wave_gains = gains_over_autoregression(scaled.values, series, fitted, steps)
    wave_strengths = wave_gains / _penalty(series.sizes[owners], _AUTOREGRESSION_MARGIN)
    strengths = np.where(_is_in_staircase(fitted, after), strengths, np.minimum(strengths, wave_strengths))

    # Spikes: both levels need enough runs. Steps that lack them get a negative strength, but keep their order.
    sizes = fitted.segments.sizes
    is_short = np.minimum(sizes[after - 1], sizes[after]) < RUNS_TO_CONFIRM
    return np.where(is_short, -1 / (1 + np.abs(strengths)), strengths)


def _is_weaker_than_neighbours(strengths: Floats, owners: Positions) -> Mask:
    """Whether each step is weaker than the steps beside it in its series. Of two equals, the earlier is."""
    is_same_series = owners[1:] == owners[:-1]
    previous = np.concatenate(([np.inf], np.where(is_same_series, strengths[:-1], np.inf)))
    following = np.concatenate((np.where(is_same_series, strengths[1:], np.inf), [np.inf]))
    return np.asarray((strengths < previous) & (strengths <= following))


def _gains(values: Floats, fitted: Fit, after: Positions, noise: Floats) -> Floats:
    """How much more the two segments around each step would cost at one level."""
    sizes = fitted.segments.sizes
    old = fitted.levels[after - 1]
    new = fitted.levels[after]
    rows, pairs = fitted.around(after)
    paired_values = values[rows]
    width = pairs.spread(noise)

    def cost(level: Floats) -> Floats:
        return pairs.sum(np.minimum(((paired_values - level) / width) ** 2, OUTLIER_SCORE**2))

    # With a capped cost, the best single level may be one segment's own, with the other's values as outliers.
    mean = (old * sizes[after - 1] + new * sizes[after]) / pairs.sizes
    at_one_level = np.min([cost(pairs.spread(level)) for level in (mean, old, new)], axis=0)
    return np.asarray(at_one_level - cost(fitted.segments.spread(fitted.levels)[rows]))


def _is_in_staircase(fitted: Fit, after: Positions) -> Mask:
    """Whether each step is beside another in the same direction."""
    continues = continues_direction(after, fitted.rises(after))
    return np.asarray(np.append(continues, False) | np.append(False, continues))


def _centre(values: Floats, series: Stretches, steps: Positions) -> Positions:
    """Move each step to the median of where it may be, which errs less than the single likeliest place."""
    if not len(steps):
        return steps
    fitted = fit(values, series, steps)
    noise = fitted.noise[series.holding(steps), None]
    after = fitted.segments.holding(steps)

    # The tables below are indexed [step, shift]. Each shift to the right puts one more value on the old level.
    shifts = np.arange(-_MOST_SHIFT, _MOST_SHIFT + 1)
    passed = values[np.clip(steps[:, None] + shifts - 1, 0, len(values) - 1)]
    at_old = student_cost((passed - fitted.levels[after - 1, None]) / noise)
    at_new = student_cost((passed - fitted.levels[after, None]) / noise)

    # A segment keeps enough runs even if the steps at both its ends move into it.
    spare_runs = (fitted.segments.sizes - RUNS_TO_CONFIRM) // 2
    is_allowed = (-spare_runs[after - 1, None] <= shifts) & (shifts <= spare_runs[after, None])
    cost = np.where(is_allowed, np.cumsum(at_old - at_new, axis=1), np.inf)

    cumulative_likelihood = np.cumsum(np.exp(cost.min(axis=1, keepdims=True) - cost), axis=1)
    median = (cumulative_likelihood >= cumulative_likelihood[:, -1:] / 2).argmax(axis=1)
    return np.asarray(steps + shifts[median])
