"""Steps by minimum description length: the groups of the `jumpavg` package, for many series at once.

Lengths are in nats and values in units of the series' resolution. docs/detection.md derives the terms.
"""

import math
from functools import cache

import numpy as np

from benchlake.models.arrays import Floats, Positions
from benchlake.models.detection.batches import Batch, find_steps_in_batches

_LARGEST = 2.0**13 - 1  # a series' largest value, in units of its resolution
_PRUNE_EVERY = 16  # values; pruning takes a pass over all candidates, and never changes the result


def find_steps(values: Floats, offsets: Positions) -> Positions:
    """The sorted positions in `values` of each first value at a new level.

    Series i is values[offsets[i]:offsets[i + 1]], of any length. Values must be finite.
    """
    return find_steps_in_batches(values, offsets, _partition)


def _partition(batch: Batch) -> Positions:
    """For each time and series, when the last group begins in the shortest description so far."""
    values = _in_units(batch.values)
    series = np.arange(values.shape[1])
    groups = _OpenGroups(values)
    group_starts = np.zeros(values.shape, np.int64)
    for now in range(1, len(values)):
        costs = groups.extend(values[now], now)
        winner = costs.argmin(axis=0)
        shortest = costs[winner, series]
        group_starts[now] = groups.oldest + winner
        if now % _PRUNE_EVERY == 0:
            groups.prune(costs, shortest)
        groups.open(now + 1, shortest, groups.mean[group_starts[now], series])
    return group_starts


def _in_units(values: Floats) -> Floats:
    """Scale each series so that its largest value is _LARGEST.

    One with nothing above zero is mirrored first, and one that crosses zero is lifted.
    """
    scaled: Floats = values / np.abs(values).max(axis=0)
    scaled *= np.where(scaled.max(axis=0) > 0, 1.0, -1.0)
    scaled -= np.minimum(scaled.min(axis=0), 0)
    scaled *= _LARGEST / scaled.max(axis=0)
    return scaled


class _OpenGroups:
    """The candidates for each series' last group. Row s is the group that begins at time s and reaches the present."""

    def __init__(self, values: Floats) -> None:
        self.oldest = 0
        self.mean = values.copy(order="K")
        self._squares = np.zeros_like(values)  # summed squared deviations from the mean
        self._opening_cost = np.zeros_like(values)  # the part of the cost that is fixed when the group opens
        self._previous_mean = np.zeros_like(values)
        self._scratch = [np.empty_like(values) for _ in range(3)]
        size_costs = _size_costs(len(values).bit_length())[: len(values)]
        self._margin = _pruning_margin(size_costs)
        # Longest first, so that the last k entries line up with k candidates, oldest first.
        self._size_costs = size_costs[::-1, None].copy()
        self._sizes = np.arange(len(values), 0, -1.0)[:, None]
        self._shares = 1 / self._sizes
        # The first group pays for its mean alone. The second candidate follows a first group of one value.
        self._opening_cost[0] = math.log(_LARGEST + 1)
        self.open(1, self._opening_cost[0] + size_costs[0] + math.log(2), values[0])

    def open(self, start: int, cost_so_far: Floats, previous_mean: Floats) -> None:
        """Add the candidate that begins at `start`, after the best description of all that precedes it."""
        if start < len(self.mean):
            normaliser = previous_mean * (previous_mean - _LARGEST) + (_LARGEST + _LARGEST**2 / 2)
            self._opening_cost[start] = cost_so_far + np.log(normaliser)
            self._previous_mean[start] = previous_mean

    def extend(self, value: Floats, now: int) -> Floats:
        """Add a value to every candidate. Returns the whole series' cost under each, valid until the next call."""
        live = slice(self.oldest, now + 1)
        count = now + 1 - self.oldest
        mean = self.mean[live]
        squares = self._squares[live]
        shares = self._shares[-count:]
        # This is the inner loop, so every operation writes into one of three arrays instead of allocating.
        first, second, costs = (array[:count] for array in self._scratch)

        # Welford's update, which keeps a constant group's deviation at exactly zero.
        delta = np.subtract(value, mean, out=first)
        shift = np.multiply(delta, shares, out=second)
        mean += shift
        squares += np.multiply(delta, np.subtract(delta, shift, out=second), out=second)

        # The values: (size - 1) * log(deviation + 1). The rest of the sphere's area is in `_size_costs`.
        spread = np.sqrt(np.multiply(squares, shares, out=first), out=first)
        spread += 1
        np.log(spread, out=costs)
        costs *= self._sizes[-count:] - 1

        # The deviation and the mean, in one logarithm: log(deviation + 2) - log(jump from the previous mean + 1).
        jump = np.abs(np.subtract(mean, self._previous_mean[live], out=second), out=second)
        jump += 1
        if self.oldest == 0:
            jump[0] = 1  # the first group follows no other
        spread += 1
        costs += np.log(np.divide(spread, jump, out=first), out=first)
        costs += self._size_costs[-count:]
        costs += self._opening_cost[live]
        return costs

    def prune(self, costs: Floats, shortest: Floats) -> None:
        """Drop the oldest candidates, as far as they can never win again in any series."""
        self.oldest += int((costs <= shortest + self._margin).any(axis=1).argmax())


@cache
def _size_costs(bits: int) -> Floats:
    """The part of a group's cost that depends on its size alone, for the sizes 1 to 2**bits."""
    # A lone value pays log(1 * 2) for its size and nothing for a deviation, so it gets back the log(0 + 2) of `extend`.
    return np.array([0.0, *map(_size_cost, range(2, 2**bits + 1))])


def _size_cost(size: int) -> float:
    """What a group of this size pays for its size, and the constant factors of its deviation and its sphere."""
    freedom = size - 1
    unit_sphere = math.log(2) + freedom / 2 * math.log(math.pi) - math.lgamma(freedom / 2)
    return math.log(size * (size + 1)) + math.log1p(-1 / (_LARGEST + 2)) + unit_sphere + (size - 2) / 2 * math.log(size)


def _pruning_margin(size_costs: Floats) -> float:
    """How far a candidate may trail the best. Beyond that it will always trail the one that opens next.

    Splitting a group never raises the sum of size * log(deviation + 1), which is concave in the variance. The margin is
    the most that a split can add to the other terms.
    """
    beyond_linear = size_costs - np.arange(1, len(size_costs) + 1) * math.log(2 * math.pi * math.e) / 2
    sizes = float(2 * beyond_linear.max() - beyond_linear.min())
    means = math.log(_LARGEST + _LARGEST**2 / 2) + math.log(_LARGEST + 1)
    deviations = 2 * math.log(2)
    return sizes + means + deviations
