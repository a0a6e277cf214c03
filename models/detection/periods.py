"""Cutting series into periods that each have their own noise, as before and after a move to quieter runners."""

from typing import NamedTuple

import numpy as np

from benchlake.models.arrays import Floats, Positions
from benchlake.models.detection.partitioning import cheapest_steps, step_penalty
from benchlake.models.detection.stretches import Stretches

SHORTEST_PERIOD = 12
"""In runs. Fewer say too little about their noise."""
_UNIFORM_DEVIATION = 12**-0.5  # of ranks that are spread evenly from 0 to 1
_NEIGHBOUR_INFLATION = 1.5
"""Each value takes part in two differences, so that sums of their ranks vary this many times as much."""
_LEAST_RATIO = 1.7
"""Periods whose mean differences are closer than this are one period, whose noise is then known better."""
_MOST_SHIFT = SHORTEST_PERIOD // 2 - 1
"""In runs: how far a boundary may move from where the ranks put it. Two boundaries then cannot meet."""
_TYPICAL_SHARE = 0.8
"""A period's differences are capped at this quantile, so that its steps and spikes do not count as noise."""
_TINY = 1e-9  # keeps ratios finite where all values are equal


class History(NamedTuple):
    """Series on the scale of `scaling.rescaled`, with their periods of even noise."""

    values: Floats
    rounding: Floats
    series: Stretches
    periods: Stretches
    """They cut the series."""

    @staticmethod
    def of(values: Floats, rounding: Floats, series: Stretches) -> "History":
        """The history of these scaled values, whose periods are found here."""
        return History(values, rounding, series, series.cut_at(_period_starts(values, series)))

    def of_series(self, numbers: Positions) -> tuple[Positions, "History"]:
        """The positions of some series' values, and the history that has only them. `numbers` must rise."""
        rows, series = self.series.gather(numbers)
        is_start = np.zeros(len(self.values), bool)
        is_start[self.periods.starts] = True
        return rows, History(
            self.values[rows], self.rounding[rows], series, series.cut_at(np.flatnonzero(is_start[rows]))
        )


def _period_starts(values: Floats, series: Stretches) -> Positions:
    """Where the distances between neighbours change their size. Ranks are searched, as they suit any kind of noise."""
    rows, series = series.gather(np.flatnonzero(series.sizes >= 3 * SHORTEST_PERIOD))
    distances = series.distances(values[rows])
    distances[series.starts] = distances[series.starts + 1]
    noise = np.full(len(rows), _UNIFORM_DEVIATION)
    penalty = series.spread(step_penalty(series.sizes) * _NEIGHBOUR_INFLATION)
    starts = cheapest_steps(series.quantile_ranks(distances), series, noise, penalty)

    while len(starts):
        periods = series.cut_at(starts)
        after = periods.holding(starts)
        widths = _typical_distances(distances, periods)
        contrast = np.abs(np.log(widths[after] / widths[after - 1])) / np.log(_LEAST_RATIO)
        is_short = np.minimum(periods.sizes[after], periods.sizes[after - 1]) < SHORTEST_PERIOD
        is_dropped = series.weakest_failures(starts, np.where(is_short, -1 / (1 + contrast), contrast))
        if not is_dropped.any():
            return np.asarray(rows[_refined(distances, starts, widths[after - 1], widths[after])])
        starts = starts[~is_dropped]
    return starts


def _typical_distances(distances: Floats, periods: Stretches) -> Floats:
    cap = periods.sorted(distances)[periods.starts + (_TYPICAL_SHARE * periods.sizes).astype(np.int64)]
    return periods.mean(np.minimum(distances, periods.spread(cap))) + _TINY


def _refined(distances: Floats, starts: Positions, old: Floats, new: Floats) -> Positions:
    """Move each start to where the two periods' typical distances, `old` and `new`, fit best."""
    shifts = np.arange(-_MOST_SHIFT, _MOST_SHIFT + 1)
    passed = distances[starts[:, None] + shifts - 1]

    def cost(width: Floats) -> Floats:
        """The negative log-likelihood of Cauchy's distribution, under which a step or a spike weighs little."""
        return np.asarray(np.log(width[:, None] + passed**2 / width[:, None]))

    best = np.cumsum(cost(old) - cost(new), axis=1).argmin(axis=1)
    # The first quiet value is still far from the noisy one before it.
    return np.asarray(starts + shifts[best] - (new < old))
