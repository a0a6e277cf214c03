"""Steps by minimum description length: the groups of the `jumpavg` package, for many series at once.

Lengths are in nats and values in units of the series' resolution. docs/detection.md derives the terms.
"""

import math
from functools import cache

import numpy as np
from numpy.typing import NDArray

from benchlake.models.arrays import Floats
from benchlake.models.detection.batches import Batch, find_steps_in_batches

_TOP = 2.0**13 - 1  # a series' largest value, in units of its resolution
_PRUNE_EVERY = 16


def find_steps(values: Floats, offsets: NDArray[np.int64]) -> NDArray[np.int64]:
    """The sorted positions in `values` of each first value at a new level.

    Series i is values[offsets[i]:offsets[i + 1]], of any length. Values must be finite.
    """
    return find_steps_in_batches(values, offsets, _partition)


def _partition(batch: Batch) -> NDArray[np.int64]:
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
    """Scale each series to end at _TOP. One with nothing above zero is mirrored; one that crosses zero is lifted."""
    scaled: Floats = values / np.abs(values).max(axis=0)
    scaled *= np.where(scaled.max(axis=0) > 0, 1.0, -1.0)
    scaled -= np.minimum(scaled.min(axis=0), 0)
    scaled *= _TOP / scaled.max(axis=0)
    return scaled


class _OpenGroups:
    """The candidates for each series' last group. Row s is the group that begins at time s and reaches the present."""

    def __init__(self, values: Floats) -> None:
        self.oldest = 0
        self.mean = values.copy(order="K")
        self._squares = np.zeros_like(values)  # summed squared deviations from the mean
        self._before = np.zeros_like(values)  # the part of the cost that is fixed when the group opens
        self._previous_mean = np.zeros_like(values)
        self._scratch = [np.empty_like(values) for _ in range(3)]
        size_costs = _size_costs(len(values).bit_length())[: len(values)]
        self._margin = _pruning_margin(size_costs)
        # Longest first, so that the last k entries line up with k candidates, oldest first.
        self._size_costs = size_costs[::-1, None].copy()
        self._sizes = np.arange(len(values), 0, -1.0)[:, None]
        self._shares = 1 / self._sizes
        self._before[0] = math.log(_TOP + 1)
        self.open(1, self._before[0] + size_costs[0] + math.log(2), values[0])

    def open(self, start: int, cost_so_far: Floats, previous_mean: Floats) -> None:
        """Add the candidate that begins at `start`, after the best description of all that precedes it."""
        if start < len(self.mean):
            normaliser = previous_mean * (previous_mean - _TOP) + (_TOP + _TOP**2 / 2)
            self._before[start] = cost_so_far + np.log(normaliser)
            self._previous_mean[start] = previous_mean

    def extend(self, value: Floats, now: int) -> Floats:
        """Add a value to every candidate. Returns the whole series' cost under each, valid until the next call."""
        live = slice(self.oldest, now + 1)
        count = now + 1 - self.oldest
        mean = self.mean[live]
        squares = self._squares[live]
        shares = self._shares[-count:]
        first, second, costs = (array[:count] for array in self._scratch)

        # Welford's update, which keeps a constant group's deviation at exactly zero.
        delta = np.subtract(value, mean, out=first)
        shift = np.multiply(delta, shares, out=second)
        mean += shift
        squares += np.multiply(delta, np.subtract(delta, shift, out=second), out=second)

        spread = np.sqrt(np.multiply(squares, shares, out=first), out=first)
        spread += 1
        np.log(spread, out=costs)
        costs *= self._sizes[-count:] - 1

        jump = np.abs(np.subtract(mean, self._previous_mean[live], out=second), out=second)
        jump += 1
        if self.oldest == 0:
            jump[0] = 1  # the first group follows no other
        spread += 1
        costs += np.log(np.divide(spread, jump, out=first), out=first)
        costs += self._size_costs[-count:]
        costs += self._before[live]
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
    freedom = size - 1
    unit_sphere = math.log(2) + freedom / 2 * math.log(math.pi) - math.lgamma(freedom / 2)
    return math.log(size * (size + 1)) + math.log1p(-1 / (_TOP + 2)) + unit_sphere + (size - 2) / 2 * math.log(size)


def _pruning_margin(size_costs: Floats) -> float:
    """A candidate that trails the best by more than this will always trail the one that opens next.

    Splitting a group never raises the sum of size * log(deviation + 1), which is concave in the variance.
    The margin is the most that a split can add to the other terms.
    """
    beyond_linear = size_costs - np.arange(1, len(size_costs) + 1) * math.log(2 * math.pi * math.e) / 2
    sizes = float(2 * beyond_linear.max() - beyond_linear.min())
    means = math.log(_TOP + _TOP**2 / 2) + math.log(_TOP + 1)
    deviations = 2 * math.log(2)
    return sizes + means + deviations
