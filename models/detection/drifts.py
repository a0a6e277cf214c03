"""Telling a slow drift from steps. A detector of steps sees a drift as a staircase."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from benchlake.models.arrays import Floats, Positions
from benchlake.models.detection.noise import CAP, Fit
from benchlake.models.detection.stretches import Stretches

SHORTEST_DRIFT = 8
SMALL_STEP = 5
"""In noise widths. A drift of this size can pass for one step."""
_KNOTS = 20
_WORTH_OF_A_STEP = 3  # in log-likelihood: each further step is two more numbers fitted to the noise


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
    """A ramp for each flight of steps that might be one. `noise` has an item for each step."""
    segments = fitted.segments
    after = fitted.segments.holding(steps)
    rise = (fitted.levels[after] - fitted.levels[after - 1]) / noise
    residuals = values - segments.spread(fitted.levels)
    tilt = np.sign(rise) * _tilts(residuals, segments, after) / noise
    is_gentle = (np.abs(rise) < SMALL_STEP) | (tilt > 2)
    follows = (np.diff(after) == 1) & (rise[1:] * rise[:-1] > 0) & is_gentle[1:] & is_gentle[:-1]
    flights = Stretches(np.flatnonzero(np.concatenate(([True], ~follows, [True]))))
    for first, size in zip(flights.starts.tolist(), flights.sizes.tolist(), strict=True):
        start, end = segments.offsets[[after[first] - 1, after[first + size - 1] + 1]]
        if (size > 1 or tilt[first] > 1.5) and end - start > SHORTEST_DRIFT:
            reach = 2 * CAP * noise[first]
            capped = np.clip(residuals[start:end], -reach, reach)
            onset, finish, squares = _best_ramp(values[start:end] - residuals[start:end] + capped)
            variance = max(min(noise[first] ** 2, squares / (end - start - 4)), 1e-14)
            advantage = (capped @ capped - squares) / (2 * variance) + _WORTH_OF_A_STEP * (size - 1) - 1
            yield Ramp(first, first + size, start + onset, start + finish, advantage)


def _tilts(residuals: Floats, segments: Stretches, after: Positions) -> Floats:
    """The slope that is left in the two segments around each step, in standard errors times the noise."""
    time = segments.ranks - segments.spread(segments.sizes - 1) / 2
    moment = segments.sum(residuals * time)
    spread = segments.sum(time**2)
    return np.asarray((moment[after - 1] + moment[after]) / np.sqrt(np.maximum(1, spread[after - 1] + spread[after])))


def _best_ramp(values: Floats) -> tuple[int, int, float]:
    knots = np.unique(np.linspace(0, len(values) - 1, _KNOTS).astype(np.int64))
    leaves, arrives = (knots[side] for side in np.nonzero(knots[None, :] - knots[:, None] >= SHORTEST_DRIFT))
    shapes = np.clip((np.arange(len(values)) - leaves[:, None]) / (arrives - leaves)[:, None], 0, 1)
    shapes -= shapes.mean(axis=1, keepdims=True)
    centred = values - values.mean()
    squares = centred @ centred - (shapes @ centred) ** 2 / (shapes**2).sum(axis=1)
    best = squares.argmin()
    return int(leaves[best]) + 1, int(arrives[best]), float(squares[best])
