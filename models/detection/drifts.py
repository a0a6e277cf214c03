"""Telling a slow drift from steps. A detector of steps sees a drift as a staircase: steps in one direction."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from benchlake.models.arrays import Floats, Positions
from benchlake.models.detection.noise import OUTLIER_SCORE, Fit, continues_direction
from benchlake.models.detection.stretches import Stretches

SMALL_STEP = 5
"""In noise widths. A drift of this size can pass for one step."""
_SHORTEST_DRIFT = 8
"""In runs. A shorter ramp is hard to tell from a step with some noise beside it."""
# In standard errors: the slope within the segments around a step. A true step leaves them flat.
_CLEAR_TILT = 2  # even a large step may then be part of a drift
_SLIGHT_TILT = 1.5  # a lone small step is then worth trying as a ramp
_RESIDUAL_CAP = 2 * OUTLIER_SCORE
"""In noise widths. It is wider than for a level, because steps leave a part of a drift in their residuals."""
_KNOTS = 20
"""A ramp's ends are tried at this many even places, so its cost is linear in its length."""
_RAMP_PARAMETERS = 4  # two levels and two ends
# In log-likelihood: what a model is charged for the numbers that it fits to the noise.
_CHARGE_PER_FURTHER_STEP = 3  # a place and a level
_CHARGE_FOR_RAMP = 1  # one place more than a single step has
_LEAST_VARIANCE = 1e-14  # the square of the least noise; a drift without noise fits exactly


class Ramp(NamedTuple):
    """A level, a straight line and another level, in place of the steps first:last."""

    first: int
    last: int
    onset: int
    end: int
    """The positions of the first value off the old level and of the first on the new one."""
    advantage: float
    """Its log-likelihood over that of the steps."""


def find_ramps(values: Floats, fitted: Fit, steps: Positions, noise: Floats) -> Iterator[Ramp]:
    """The best ramp for each staircase that might be a drift. `noise` has an item for each step."""
    segments = fitted.segments
    after = segments.holding(steps)
    residuals = values - segments.spread(fitted.levels)
    rises = fitted.rises(after) / noise
    tilts = np.sign(rises) * _tilts(residuals, segments, after) / noise
    staircases = _staircases(after, rises, tilts)
    for first, size in zip(staircases.starts.tolist(), staircases.sizes.tolist(), strict=True):
        start = segments.offsets[after[first] - 1]
        stop = segments.offsets[after[first + size - 1] + 1]
        if (size > 1 or tilts[first] > _SLIGHT_TILT) and stop - start > _SHORTEST_DRIFT:
            onset, end, gain = _ramp_against_steps(values[start:stop], residuals[start:stop], noise[first])
            advantage = gain + _CHARGE_PER_FURTHER_STEP * (size - 1) - _CHARGE_FOR_RAMP
            yield Ramp(first, first + size, start + onset, start + end, advantage)


def _staircases(after: Positions, rises: Floats, tilts: Floats) -> Stretches:
    """Group neighbouring steps that go the same way and are each small or tilted. Any other step stands alone."""
    is_gentle = (np.abs(rises) < SMALL_STEP) | (tilts > _CLEAR_TILT)
    continues = continues_direction(after, rises) & is_gentle[1:] & is_gentle[:-1]
    return Stretches(np.flatnonzero(np.concatenate(([True], ~continues, [True]))))


def _tilts(residuals: Floats, segments: Stretches, after: Positions) -> Floats:
    """The slope that is left in the two segments around each step, in standard errors times the noise."""
    time = segments.ranks - segments.spread(segments.sizes - 1) / 2
    products = segments.sum(residuals * time)
    squares = segments.sum(time**2)
    pair_squares = np.maximum(1, squares[after - 1] + squares[after])
    return np.asarray((products[after - 1] + products[after]) / np.sqrt(pair_squares))


def _ramp_against_steps(values: Floats, residuals: Floats, noise: float) -> tuple[int, int, float]:
    """The best ramp's onset and end, and its log-likelihood over that of the steps which left these residuals."""
    cap = _RESIDUAL_CAP * noise
    capped = np.clip(residuals, -cap, cap)
    onset, end, squares = _best_ramp(values - residuals + capped)
    # The noise around steps includes their misfit, so that around the ramp counts if it is lower.
    variance = max(min(noise**2, squares / (len(values) - _RAMP_PARAMETERS)), _LEAST_VARIANCE)
    return onset, end, float((capped @ capped - squares) / (2 * variance))


def _best_ramp(values: Floats) -> tuple[int, int, float]:
    """The onset, the end and the sum of squared residuals of the ramp that fits best."""
    knots = np.unique(np.linspace(0, len(values) - 1, _KNOTS).astype(np.int64))
    leaves, arrives = (knots[side] for side in np.nonzero(knots[None, :] - knots[:, None] >= _SHORTEST_DRIFT))
    # Each row is one candidate, rising from 0 to 1. Its two levels come from a linear regression.
    shapes = np.clip((np.arange(len(values)) - leaves[:, None]) / (arrives - leaves)[:, None], 0, 1)
    shapes -= shapes.mean(axis=1, keepdims=True)
    centred = values - values.mean()
    squares = centred @ centred - (shapes @ centred) ** 2 / (shapes**2).sum(axis=1)
    best = squares.argmin()
    return int(leaves[best]) + 1, int(arrives[best]), float(squares[best])
