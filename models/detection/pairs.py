"""The two segments around each step, which every test of a step compares."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from benchlake.models.arrays import Floats, Mask, Positions
from benchlake.models.detection.noise import Fit, noise_width
from benchlake.models.detection.periods import History
from benchlake.models.detection.stretches import Stretches, gather_ranges

_NEARBY_RUNS = 12
"""On each side of a step: enough for an estimate of the noise, and few enough to lie within one noisy period."""
_CLEARLY_NOISIER = 1.3
"""The noise of so few runs is uncertain by about 15%, so it counts only as far as it exceeds twice that margin."""
_WILD_SCORE = 1e4
"""Scores are divided by this and capped at 1, so that `Stretches.sorted` can take them."""


class Pairs(NamedTuple):
    """The two segments around each step, end to end. A segment between two steps is in two pairs."""

    stretches: Stretches
    rows: Positions
    values: Floats
    levels: Floats
    noise: Floats
    is_after: Mask
    """These five have an item for each value. `rows` has its position in the history."""
    old: Floats
    new: Floats
    inflation: Floats
    """These three have an item for each step."""

    def gains(self, cost: Callable[[Floats], Floats]) -> Floats:
        """How much more each pair would cost at one level than at two. `cost` prices scores.

        Where runs are correlated, the variance and the gain each take the root of the inflation. A small step so
        counts for as many times less, and a large one needs few more runs.
        """
        noise = self.noise * self.stretches.spread(self.inflation**0.25)

        def total(levels: Floats) -> Floats:
            return self.stretches.sum(cost((self.values - levels) / noise)) / self.inflation**0.5

        # With a cost that spares outliers, the best single level may be one segment's own.
        old_weight, new_weight = self.weights()
        mean = (self.old * old_weight + self.new * new_weight) / (old_weight + new_weight)
        at_one_level = np.min([total(self.stretches.spread(level)) for level in (mean, self.old, self.new)], axis=0)
        return np.asarray(at_one_level - total(self.levels))

    def weights(self) -> tuple[Floats, Floats]:
        """How precisely the old and the new level are known: the inverses of their variances."""
        weights = self.noise**-2
        return self.stretches.sum(weights * ~self.is_after), self.stretches.sum(weights * self.is_after)

    def standard_errors(self) -> Floats:
        """That of each step's size."""
        old_weight, new_weight = self.weights()
        return np.asarray(np.sqrt(self.inflation * (1 / old_weight + 1 / new_weight)))


def pairs_around(steps: Positions, history: History, fitted: Fit) -> Pairs:
    """The pairs of these steps. Their noise is raised if the runs near the step are clearly noisier, or rounded."""
    after = fitted.segments.holding(steps)
    rows, stretches = fitted.around(after)
    rounding = np.sqrt(history.rounding[steps - 1] * history.rounding[steps])
    noise = np.maximum(
        fitted.noise[rows] * stretches.spread(_nearby_excess(steps, history, fitted)), stretches.spread(rounding)
    )
    return Pairs(
        stretches,
        rows,
        history.values[rows],
        fitted.segments.spread(fitted.levels)[rows],
        noise,
        is_after=rows >= stretches.spread(steps),
        old=fitted.levels[after - 1],
        new=fitted.levels[after],
        inflation=stretches.mean(fitted.inflation[rows]),
    )


def _nearby_excess(steps: Positions, history: History, fitted: Fit) -> Floats:
    """For each step: how many times as noisy as their periods the runs around it clearly are; at least 1."""
    series = history.series
    owners = series.holding(steps)
    window_starts = np.maximum(series.starts[owners], steps - _NEARBY_RUNS)
    window_ends = np.minimum(series.offsets[owners + 1], steps + _NEARBY_RUNS)
    rows, windows = gather_ranges(window_starts, window_ends)
    scores = np.abs(history.values[rows] - fitted.levels[fitted.segments.holding(rows)]) / fitted.noise[rows]
    width = noise_width(np.minimum(scores / _WILD_SCORE, 1), windows, windows.sizes - 1) * _WILD_SCORE
    return np.asarray(np.maximum(1, width / _CLEARLY_NOISIER))
