"""The steps in one view of a series, by penalised optimal partitioning with a capped squared loss.

docs/detection.md derives it, and `views` has the whole method.
The constants were chosen on the simulated series of benchmarks/planted.py.
"""

import numpy as np

from benchlake.models.arrays import Floats, Integers, Mask, Positions
from benchlake.models.detection.batches import require_finite
from benchlake.models.detection.memory import gains_over_autoregression
from benchlake.models.detection.noise import Fit, continues_direction, fit, noise_of_differences, student_cost
from benchlake.models.detection.pairs import pairs_around
from benchlake.models.detection.partitioning import OUTLIER_SCORE, cheapest_steps, step_penalty
from benchlake.models.detection.periods import History
from benchlake.models.detection.scaling import rescaled
from benchlake.models.detection.strays import gains_over_strays
from benchlake.models.detection.stretches import Stretches

RUNS_TO_CONFIRM = 3
"""The fewest runs on each side of a step. One or two may be spikes."""
_AUTOREGRESSION_MARGIN = 3
"""What a step must gain over an autoregression, beyond chance. It is low, as that explains a part of any step."""
_STRAY_MARGIN = 12
"""The same over stray runs. It is higher, as runners of one kind tend to come in a row."""
_MOST_FIRST_PENALTY = 20
"""A smooth drift gains about 25 a step in the first search, and must show however long its series is."""
_MOST_SHIFT = 8
"""In runs: how far centring may move a step. It bounds the work for each step."""


def find_steps(values: Floats, offsets: Positions) -> Positions:
    """The sorted positions in `values` of each first value at a new level, in the series that `offsets` delimit.

    Each series is taken alone and as measured. `judging.judge` also looks at its peers and its bands.
    """
    require_finite(values)
    series = Stretches(np.unique(offsets))
    return steps_in(History.of(*rescaled(values, series), series))


def steps_in(history: History) -> Positions:
    """`find_steps` for series that are scaled already."""
    rough_steps = _search_with_rough_noise(history)

    # The rough noise is on the low side, so a series that showed no step with it has none. Only the others go on.
    rows, history = history.of_series(np.unique(history.series.holding(rough_steps)))
    steps = _search_with_fitted_noise(history, np.searchsorted(rows, rough_steps))
    return np.asarray(rows[centred(history, _prune(history, steps))])


def _search_with_rough_noise(history: History) -> Positions:
    """The first search, with the noise of the differences between neighbours."""
    series = history.series
    penalty = np.minimum(step_penalty(series.sizes), _MOST_FIRST_PENALTY)
    return cheapest_steps(history.values, series, noise_of_differences(history), series.spread(penalty))


def _search_with_fitted_noise(history: History, rough_steps: Positions) -> Positions:
    """The second search, with the noise around the levels that the first found.

    The variance and the penalty each take the root of the inflation, so a large step needs few more runs to count.
    """
    series = history.series
    fitted = fit(history, rough_steps)
    penalty = series.spread(step_penalty(series.sizes)) * fitted.inflation**0.5
    return cheapest_steps(history.values, series, fitted.noise * fitted.inflation**0.25, penalty)


def _prune(history: History, steps: Positions) -> Positions:
    """Drop the steps that fail a test of `strengths`, the weakest first."""
    settled = []
    while len(steps):
        # Only the series that lost a step are judged again.
        owners = history.series.holding(steps)
        rows, part = history.of_series(np.unique(owners))
        is_dropped = history.series.weakest_failures(steps, strengths(part, np.searchsorted(rows, steps)))
        is_unsettled = np.isin(owners, owners[is_dropped])
        settled.append(steps[~is_unsettled])
        steps = steps[is_unsettled & ~is_dropped]
    return np.sort(np.concatenate([steps, *settled]))


def strengths(history: History, steps: Positions) -> Floats:
    """For each step: its gain over the gain that it needs, in the test where it does worst. Below 1, it fails."""
    fitted = fit(history, steps)
    lengths = history.series.sizes[history.series.holding(steps)]
    after = fitted.segments.holding(steps)

    # Noisy stretches and rounded values: the step must pay its penalty with the noise around it.
    pairs = pairs_around(steps, history, fitted)
    strength = pairs.gains(lambda scores: np.minimum(scores**2, OUTLIER_SCORE**2)) / step_penalty(lengths)

    # Waves: it must beat an autoregression. A staircase is spared, as it may be a drift, which would fail this test.
    wave_strength = gains_over_autoregression(history, fitted, steps) / step_penalty(lengths, _AUTOREGRESSION_MARGIN)
    strength = np.where(_is_in_staircase(fitted, after), strength, np.minimum(strength, wave_strength))

    # Rare bands: a few runs in a row at a level that stray runs have too may be chance.
    strength = np.minimum(strength, gains_over_strays(pairs, history.series) / step_penalty(lengths, _STRAY_MARGIN))

    # Spikes: both levels need enough runs. Steps that lack them get a negative strength, but keep their order.
    sizes = fitted.segments.sizes
    is_short = np.minimum(sizes[after - 1], sizes[after]) < RUNS_TO_CONFIRM
    return np.where(is_short, -1 / (1 + np.abs(strength)), strength)


def _is_in_staircase(fitted: Fit, after: Positions) -> Mask:
    """Whether each step is beside another in the same direction."""
    continues = continues_direction(after, fitted.rises(after))
    return np.asarray(np.append(continues, False) | np.append(False, continues))


def centred(history: History, steps: Positions, most_shift: int = _MOST_SHIFT) -> Positions:
    """Move each step to the median of where it may be, which errs less than the single likeliest place."""
    if not len(steps):
        return steps
    fitted = fit(history, steps)
    after = fitted.segments.holding(steps)

    # The tables below are indexed [step, shift]. A shift to the right puts one more value on the old level.
    shifts = np.arange(-most_shift, most_shift + 1)
    rows = np.clip(steps[:, None] + shifts, 1, len(history.values) - 1)
    old = fitted.levels[after - 1, None]
    new = fitted.levels[after, None]
    # Where runs are correlated, each is judged by what the one before it leads to expect. A step is then a jolt.
    inflation = fitted.inflation[steps, None]
    memory = (inflation - 1) / (inflation + 1)
    noise = fitted.noise[rows]

    def cost_at(previous_level: Floats, level: Floats) -> Floats:
        carried = np.clip(history.values[rows - 1] - previous_level, -OUTLIER_SCORE * noise, OUTLIER_SCORE * noise)
        return student_cost((history.values[rows] - level - memory * carried) / (noise * np.sqrt(1 - memory**2)))

    at_old = cost_at(old, old)
    total = np.cumsum(at_old - cost_at(new, new), axis=1) - at_old + cost_at(old, new)

    spare = spare_runs(fitted.segments)
    is_allowed = (-spare[after - 1, None] <= shifts) & (shifts <= spare[after, None])
    cost = np.where(is_allowed, total, np.inf)

    cumulative_likelihood = np.cumsum(np.exp(cost.min(axis=1, keepdims=True) - cost), axis=1)
    median = (cumulative_likelihood >= cumulative_likelihood[:, -1:] / 2).argmax(axis=1)
    return np.asarray(steps + shifts[median])


def spare_runs(segments: Stretches) -> Integers:
    """How far a step may move into each segment. It keeps enough runs even if the steps at both its ends do."""
    return np.asarray(np.maximum(0, segments.sizes - RUNS_TO_CONFIRM) // 2)
