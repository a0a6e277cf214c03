"""Steps by penalised optimal partitioning with a capped squared loss. docs/detection.md derives it."""

import numpy as np
from numpy.typing import NDArray

from benchlake.models.arrays import Floats, Positions
from benchlake.models.detection.batches import Batch, find_steps_in_batches
from benchlake.models.detection.memory import gains_over_memory
from benchlake.models.detection.noise import CAP, Fit, Scaled, fit, noise_at, noise_of_differences, rescaled, surprise
from benchlake.models.detection.stretches import Stretches, between

RUNS_TO_CONFIRM = 3
LEVELS_PER_NOISE_WIDTH = 3
MOST_LEVELS = 2048
_MOST_MOVED = 8
_SERIES_TOGETHER = 256  # however long they are: a step in time works on levels, not on the past
_MOST_FIRST_PENALTY = 20  # a smooth drift gains about 25 a step, and must show however long it is


def find_steps(values: Floats, offsets: Positions) -> Positions:
    """The sorted positions in `values` of each first value at a new level, in the series that `offsets` delimit."""
    if not np.isfinite(values).all():
        raise ValueError("series must hold finite values: leave out NaN and infinity first")
    series = Stretches(np.unique(offsets))
    scaled, rounding = rescaled(values, series)
    penalty = np.minimum(_penalty(series.sizes), _MOST_FIRST_PENALTY)
    steps = _partition(scaled, series, noise_of_differences(scaled, series), penalty)
    # That noise is on the low side, so a series that showed no step with it has none.
    stepped = np.unique(series.holding(steps))
    rows, own = between(series.starts[stepped], series.offsets[stepped + 1])
    scaled = scaled[rows]
    steps = _partition(scaled, own, *_widened(fit(scaled, own, np.searchsorted(rows, steps)), own))
    steps = _pruned(Scaled(scaled, rounding[rows]), own, steps)
    return rows[_centred(scaled, own, steps)]


def _penalty(sizes: Positions) -> Floats:
    return np.asarray(2 * np.log(sizes) + 7)


def _widened(fitted: Fit, series: Stretches) -> tuple[Floats, Floats]:
    """The noise and penalty for correlated runs. Both take half, so a large step needs few more runs to count."""
    return fitted.noise * fitted.widening**0.25, _penalty(series.sizes) * fitted.widening**0.5


def _partition(values: Floats, series: Stretches, noise: Floats, penalty: Floats) -> Positions:
    def partition(batch: Batch) -> Positions:
        own = series.holding(batch.starts)
        return _best_starts(np.ascontiguousarray(batch.values / noise[own]), penalty[own].astype(np.float32))

    return find_steps_in_batches(values, series.offsets, partition, _SERIES_TOGETHER)


def _best_starts(values: Floats, penalty: NDArray[np.float32]) -> Positions:
    """Each candidate level keeps the cheapest history that ends on it. A step to it costs the best plus the penalty."""
    levels = _candidate_levels(values)
    cost = np.zeros(levels.shape, np.float32)
    start = np.zeros(levels.shape, np.int32)
    loss = np.empty_like(cost)
    everyone = np.arange(len(levels))
    best_starts = np.empty(values.shape, np.int64)
    limit = penalty[:, None]
    for time, row in enumerate(values):
        np.copyto(start, time, where=cost > limit)
        np.minimum(cost, limit, out=cost)
        np.subtract(levels, row[:, None], out=loss, casting="same_kind")
        cost += np.minimum(np.square(loss, out=loss), CAP**2, out=loss)
        best = cost.argmin(axis=1)
        best_starts[time] = start[everyone, best]
        cost -= cost[everyone, best][:, None]
    return best_starts


def _candidate_levels(values: Floats) -> Floats:
    """Indexed [series, level]: a fine grid, but only where a series has values."""
    cells = np.sort(np.round(values.T * LEVELS_PER_NOISE_WIDTH), axis=1)
    place = np.cumsum(np.diff(cells, axis=1, prepend=cells[:, :1]) > 0, axis=1)
    place = place * MOST_LEVELS // np.maximum(MOST_LEVELS, place[:, -1:] + 1)
    levels = np.repeat(cells[:, -1:], place.max() + 1, axis=1)
    np.put_along_axis(levels, place, cells, axis=1)
    return np.asarray(levels / LEVELS_PER_NOISE_WIDTH)


def _pruned(scaled: Scaled, series: Stretches, steps: Positions) -> Positions:
    """Drop steps that too few runs support, or that do not pay their penalty at the exact levels; the weakest first."""
    values = scaled.values
    while len(steps):
        fitted = fit(values, series, steps)
        own = series.holding(steps)
        after = fitted.segments.holding(steps)
        widened, penalty = _widened(fitted, series)
        noise = noise_at(steps, scaled, series, fitted) * (widened / fitted.noise)[own]
        worth = _gains(values, fitted, after, noise) / penalty[own]
        over_memory = gains_over_memory(values, series, fitted, steps) / (2 * np.log(series.sizes[own]) + 3)
        worth = np.where(_in_flight(fitted, after), worth, np.minimum(worth, over_memory))
        is_short = np.minimum(fitted.segments.sizes[after - 1], fitted.segments.sizes[after]) < RUNS_TO_CONFIRM
        worth = np.where(is_short, -1 / (1 + np.abs(worth)), worth)
        is_neighbour = own[1:] == own[:-1]
        left = np.concatenate(([np.inf], np.where(is_neighbour, worth[:-1], np.inf)))
        right = np.concatenate((np.where(is_neighbour, worth[1:], np.inf), [np.inf]))
        is_dropped = (worth < 1) & (worth < left) & (worth <= right)
        if not is_dropped.any():
            break
        steps = steps[~is_dropped]
    return steps


def _gains(values: Floats, fitted: Fit, after: Positions, noise: Floats) -> Floats:
    """How much more the two segments around each step would cost at one level."""
    segments = fitted.segments
    levels = fitted.levels
    rows, pairs = between(segments.offsets[after - 1], segments.offsets[after + 1])
    own = values[rows]
    width = pairs.spread(noise)

    def cost(level: Floats) -> Floats:
        return pairs.sum(np.minimum(((own - level) / width) ** 2, CAP**2))

    common = (levels[after - 1] * segments.sizes[after - 1] + levels[after] * segments.sizes[after]) / pairs.sizes
    merged = np.min([cost(pairs.spread(level)) for level in (common, levels[after - 1], levels[after])], axis=0)
    return np.asarray(merged - cost(segments.spread(levels)[rows]))


def _in_flight(fitted: Fit, after: Positions) -> NDArray[np.bool_]:
    """Steps beside another in the same direction. They may be a drift, which memory must not explain away."""
    rise = fitted.levels[after] - fitted.levels[after - 1]
    follows = (np.diff(after) == 1) & (rise[1:] * rise[:-1] > 0)
    return np.asarray(np.append(follows, False) | np.append(False, follows))


def _centred(values: Floats, series: Stretches, steps: Positions) -> Positions:
    """Move each step to the median of where it may be, which errs less than the single likeliest place."""
    if not len(steps):
        return steps
    fitted = fit(values, series, steps)
    own = series.holding(steps)
    after = fitted.segments.holding(steps)
    room = (fitted.segments.sizes - RUNS_TO_CONFIRM) // 2
    shifts = np.arange(-_MOST_MOVED, _MOST_MOVED + 1)
    passed = values[np.clip(steps[:, None] + shifts - 1, 0, len(values) - 1)]
    old, new = (surprise((passed - fitted.levels[side, None]) / fitted.noise[own, None]) for side in (after - 1, after))
    is_allowed = (-room[after - 1, None] <= shifts) & (shifts <= room[after, None])
    cost = np.where(is_allowed, np.cumsum(old - new, axis=1), np.inf)
    belief = np.cumsum(np.exp(cost.min(axis=1, keepdims=True) - cost), axis=1)
    return np.asarray(steps + shifts[(belief >= belief[:, -1:] / 2).argmax(axis=1)])
