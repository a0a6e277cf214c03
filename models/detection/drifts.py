"""Telling a slow drift from steps. A detector of steps sees a drift as a staircase: steps in one direction.

A *sharp* step is a jump from one run to the next, whatever the slope beside it. It is never a part of a drift, but a
drift may go on across it.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from benchlake.models.arrays import Floats, Mask, Positions
from benchlake.models.detection.noise import Fit, student_cost
from benchlake.models.detection.partitioning import OUTLIER_SCORE
from benchlake.models.detection.periods import History
from benchlake.models.detection.stretches import Stretches, gather_ranges

SMALL_STEP = 5
"""In noise widths. A drift of this size can pass for one step."""
SHARP_JUMP = 4.5
"""In standard errors. The stairs of a drift lie where noise made a jump, so theirs reach about 4."""
CLEAR_ADVANTAGE = 3
"""In log-likelihood: a ramp replaces steps if it is 20 times as likely."""
_JUMP_RUNS = 30
"""On each side of a step: the runs that a line is drawn through. More would show a bend in a drift as a jump."""
_SHORTEST_DRIFT = 8
"""In runs. A shorter ramp is hard to tell from a step with some noise beside it."""
# In standard errors: the slope within the segments around a step. A true step leaves them flat.
_CLEAR_TILT = 2  # even a large step may then be part of a drift
_SLIGHT_TILT = 1.5  # a lone small step is then worth trying as a ramp
_STRAY_SCORE = 1.2 * OUTLIER_SCORE
"""Values further from their level are left out, as a few can tilt a line. It is wider than for a level, because steps
leave a part of a drift in their residuals."""
_STRAY_WEIGHT = 1e-6  # not zero, as a short segment may have nothing else
_KNOTS = 20
"""A ramp's ends are tried at this many even places, so its cost is linear in its length."""
_RAMP_PARAMETERS = 4  # two levels and two ends
# In log-likelihood: what a model is charged for the numbers that it fits to the noise.
_CHARGE_PER_FURTHER_STEP = 3  # a place and a level
_CHARGE_FOR_RAMP = 1  # one place more than a single step has
_TINY = 1e-14  # a drift without noise fits exactly


class Ramp(NamedTuple):
    """A level, a straight line and another level, in place of some steps."""

    stairs: Positions
    """The numbers of the steps that it replaces."""
    crossed: Positions
    """The numbers of the sharp steps from `start` to `stop`."""
    start: int
    onset: int
    end: int
    stop: int
    """The first value on the old level, the first off it, the first on the new one, and the first beyond that."""
    slope: float
    """In noise widths a run."""
    advantage: float
    """Its log-likelihood over that of the steps."""


def jump_scores(steps: Positions, history: History, fitted: Fit) -> Floats:
    """For each step: the gap between lines through the runs on its two sides, in standard errors and its direction."""
    segments = fitted.segments
    after = segments.holding(steps)

    def line_at_step(starts: Positions, ends: Positions, levels: Floats) -> tuple[Floats, Floats]:
        """The height of each side's line between the two runs of the step, and its variance."""
        rows, sides = gather_ranges(starts, ends)
        noise = np.maximum(fitted.noise[rows], history.rounding[rows])
        scores, weights = _without_strays((history.values[rows] - sides.spread(levels)) / noise, noise)
        residuals = scores * noise
        total = sides.sum(weights)
        time = rows - sides.spread(steps) + 0.5
        middle = sides.sum(weights * time) / total
        time -= sides.spread(middle)
        spread = np.maximum(_TINY, sides.sum(weights * time**2))
        slope = sides.sum(weights * time * residuals) / spread
        return levels + sides.sum(weights * residuals) / total - slope * middle, 1 / total + middle**2 / spread

    old, old_variance = line_at_step(
        np.maximum(segments.offsets[after - 1], steps - _JUMP_RUNS), steps, fitted.levels[after - 1]
    )
    new, new_variance = line_at_step(
        steps, np.minimum(segments.offsets[after + 1], steps + _JUMP_RUNS), fitted.levels[after]
    )
    return np.asarray((new - old) * np.sign(fitted.rises(after)) / np.sqrt(old_variance + new_variance))


def _without_strays(scores: Floats, noise: Floats) -> tuple[Floats, Floats]:
    """The scores, with zero for a stray, and the weight of each value in a regression."""
    is_stray = np.abs(scores) > _STRAY_SCORE
    return np.where(is_stray, 0, scores), np.where(is_stray, _STRAY_WEIGHT, 1) / noise**2


def is_small(steps: Positions, fitted: Fit) -> Mask:
    """Whether each step is below SMALL_STEP in the noise of its quieter side."""
    noise = np.minimum(fitted.noise[steps - 1], fitted.noise[steps])
    return np.asarray(np.abs(fitted.rises(fitted.segments.holding(steps))) < SMALL_STEP * noise)


class RampSearch:
    """Fits ramps to the staircases among some steps. Steps are named by their numbers in `steps`."""

    def __init__(self, values: Floats, fitted: Fit, steps: Positions, is_sharp: Mask) -> None:
        segments = fitted.segments
        self._fitted = fitted
        self._steps = steps
        self._is_sharp = is_sharp
        self._after = segments.holding(steps)
        self._directions = np.sign(fitted.rises(self._after))
        self._levels = segments.spread(fitted.levels)
        self._scores, self._weights = _without_strays((values - self._levels) / fitted.noise, fitted.noise)

        # The slope that is left in each segment is its products over its squares.
        time = segments.ranks - segments.spread(segments.sizes - 1) / 2
        self._products = segments.sum(self._scores * time)
        self._squares = np.maximum(1, segments.sum(time**2))
        pair = np.stack((self._after - 1, self._after))
        self._tilts = self._directions * self._products[pair].sum(axis=0) / np.sqrt(self._squares[pair].sum(axis=0))

    def ramps(self) -> Iterator[Ramp]:
        """The best ramp for each staircase that might be a drift."""
        for stairs in self._staircases():
            first = stairs[0] - self._goes_on(stairs[0], -1)
            last = stairs[-1] + self._goes_on(stairs[-1], 1)
            ramps = [self._ramp(stairs, first, last)]
            if self._is_sharp[first : last + 1].any() and not (ramps[0] and ramps[0].advantage > CLEAR_ADVANTAGE):
                # No one drift goes on across the sharp steps, but there may be one between them.
                flights = np.split(stairs, np.flatnonzero(np.diff(stairs) > 1) + 1)
                ramps = [self._ramp(flight, flight[0], flight[-1]) for flight in flights]
            yield from filter(None, ramps)

    def _staircases(self) -> list[Positions]:
        """Groups of steps that go the same way, are each small or tilted, and have only sharp steps between them."""
        others = np.flatnonzero(~self._is_sharp)
        is_stair = (is_small(self._steps, self._fitted) | (self._tilts > _CLEAR_TILT))[others]
        # Segments and steps are numbered alike within a series, as only a series' first segment has no step.
        is_same_series = np.diff(self._after[others]) == np.diff(others)
        continues = is_same_series & (np.diff(self._directions[others]) == 0) & is_stair[1:] & is_stair[:-1]
        groups = Stretches(np.unique([0, *np.flatnonzero(~continues) + 1, len(others)]))
        is_worth_trying = (groups.sizes > 1) | (self._tilts[others[groups.starts]] > _SLIGHT_TILT)
        return [
            others[groups.offsets[number] : groups.offsets[number + 1]] for number in np.flatnonzero(is_worth_trying)
        ]

    def _goes_on(self, stair: int, side: int) -> bool:
        """True if the step on this side (-1 or 1) of a stair is sharp, and the segment beyond tilts its way."""
        step = stair + side
        if (
            not 0 <= step < len(self._steps)
            or not self._is_sharp[step]
            or self._after[step] != self._after[stair] + side
        ):
            return False
        beyond = self._after[step] - (side < 0)
        return bool(self._directions[stair] * self._products[beyond] > _CLEAR_TILT * np.sqrt(self._squares[beyond]))

    def _ramp(self, stairs: Positions, first: int, last: int) -> Ramp | None:
        """The best ramp through the segments around the steps from `first` to `last`, if it goes the stairs' way."""
        start, stop = map(int, self._fitted.segments.offsets[[self._after[first] - 1, self._after[last] + 1]])
        if stop - start <= _SHORTEST_DRIFT:
            return None
        crossed = first + np.flatnonzero(self._is_sharp[first : last + 1])
        parts = Stretches(np.array([start, *self._steps[crossed], stop]) - start)
        scores = self._scores[start:stop]
        noise = self._fitted.noise[start:stop]
        values = self._levels[start:stop] + scores * noise
        onset, end, slope, residuals = _best_ramp(values, self._weights[start:stop], parts)
        # A ramp stands only for the stairs that lie on it, give or take the distance between two knots.
        margin = len(scores) // _KNOTS + 1
        places = self._steps[stairs] - start
        is_on_ramp = (onset - margin <= places) & (places <= end + margin)
        if slope * self._directions[stairs[0]] <= 0 or not is_on_ramp.any():
            return None
        if not is_on_ramp.all():
            stairs = stairs[is_on_ramp]
            return self._ramp(stairs, stairs[0], stairs[-1])

        # The noise around steps includes their misfit, so that around the ramp counts if it is lower.
        ramp_scores = residuals * np.sqrt(self._weights[start:stop])
        width = np.sqrt(np.clip(ramp_scores @ ramp_scores / (len(scores) - _RAMP_PARAMETERS), _TINY, 1))
        gain = float(np.sum(student_cost(scores / width) - student_cost(ramp_scores / width)))
        advantage = gain + _CHARGE_PER_FURTHER_STEP * (len(stairs) - 1) - _CHARGE_FOR_RAMP
        slope /= float(noise.mean() * width)
        onset = min(start + onset, int(self._steps[stairs[0]]))
        end = max(start + end, int(self._steps[stairs[-1]]))
        # Sharp steps beyond the ramp's ends only bound the levels there.
        places = self._steps[crossed]
        start = int(places[places < onset].max(initial=start))
        stop = int(places[places > end].min(initial=stop))
        return Ramp(stairs, crossed[(onset <= places) & (places <= end)], start, onset, end, stop, slope, advantage)


def _best_ramp(values: Floats, weights: Floats, parts: Stretches) -> tuple[int, int, float, Floats]:
    """The onset, end, slope and residuals of the ramp that fits best. Each part has its own height."""
    knots = np.unique(np.linspace(0, len(values) - 1, _KNOTS).astype(np.int64))
    leaves, arrives = (knots[side] for side in np.nonzero(knots[None, :] - knots[:, None] >= _SHORTEST_DRIFT))
    # Each row is one candidate, rising from 0 to 1. The rest is a linear regression.
    shapes = (np.arange(len(values)) - leaves[:, None]) / (arrives - leaves)[:, None]
    np.clip(shapes, 0, 1, out=shapes)
    totals = parts.sum(weights)
    weighted = shapes * weights
    centred = values - parts.spread(parts.sum(values * weights) / totals)
    part_sums = np.add.reduceat(weighted, parts.starts, axis=1)
    variations = np.einsum("ij,ij->i", weighted, shapes) - (part_sums**2 / totals).sum(axis=1)
    products = weighted @ centred
    rises = products / np.maximum(_TINY, variations)
    best = (rises * products).argmax()
    residuals = centred - rises[best] * (shapes[best] - parts.spread(part_sums[best] / totals))
    return int(leaves[best]) + 1, int(arrives[best]), float(rises[best] / (arrives - leaves)[best]), residuals
