"""Array operations on many consecutive parts of one array at once, such as series or their segments."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from benchlake.models.arrays import Floats, Mask, Positions

SORTABLE_LIMIT = 1.9
"""Clip values to plus and minus this before `Stretches.sorted` or `median`, which need them within -2 and 2."""
_SORT_SPACING = 4.0  # the width of that range


@dataclass(frozen=True, eq=False)
class Stretches:
    """The consecutive parts of an array. Stretch i is offsets[i]:offsets[i + 1], and is never empty.

    With offsets [0, 2, 5], `sum([1, 1, 2, 2, 2])` is [2, 6], and `spread([7, 8])` is [7, 7, 8, 8, 8].
    """

    offsets: Positions

    @staticmethod
    def of(sizes: NDArray[np.integer]) -> "Stretches":
        """The stretches that have these sizes."""
        return Stretches(np.concatenate(([0], np.cumsum(sizes, dtype=np.int64))))

    @property
    def starts(self) -> Positions:
        return self.offsets[:-1]

    @cached_property
    def sizes(self) -> Positions:
        return np.diff(self.offsets)

    @cached_property
    def ranks(self) -> Positions:
        """For each item, its place within its stretch."""
        return np.asarray(np.arange(self.offsets[-1]) - self.spread(self.starts))

    def cut_at(self, positions: Positions) -> "Stretches":
        """Smaller stretches: a new one also starts at each of these positions."""
        offsets = np.sort(np.concatenate((self.offsets, positions)))  # `np.union1d` takes many times as long
        return Stretches(offsets[np.diff(offsets, prepend=-1) > 0])

    def holding(self, positions: Positions) -> Positions:
        """For each position, the number of the stretch that holds it."""
        return np.searchsorted(self.offsets, positions, side="right") - 1

    def gather(self, numbers: Positions) -> tuple[Positions, "Stretches"]:
        """The positions in some of the stretches, and the stretches that they form end to end."""
        return gather_ranges(self.offsets[numbers], self.offsets[numbers + 1])

    def spread(self, each: NDArray[Any]) -> NDArray[Any]:
        """Repeat each stretch's one value for all its items."""
        return np.repeat(each, self.sizes)

    def reduce(self, operation: np.ufunc, values: NDArray[Any]) -> NDArray[Any]:
        """One value for each stretch, such as its least with `np.minimum`."""
        reduced: NDArray[Any] = operation.reduceat(values, self.starts) if len(values) else values
        return reduced

    def sum(self, values: NDArray[Any]) -> Floats:
        return self.reduce(np.add, values.astype(np.float64, copy=False))

    def mean(self, values: NDArray[Any]) -> Floats:
        return self.sum(values) / self.sizes

    def sorted(self, values: Floats) -> Floats:
        """The values, sorted within each stretch. They must lie within -2 and 2, and lose their last digits."""
        # Lifting each stretch above the one before lets a single sort do for all.
        lift = self.spread(np.arange(len(self.sizes)) * _SORT_SPACING)
        return np.asarray(np.sort(values + lift) - lift)

    def median(self, values: Floats) -> Floats:
        """Each stretch's median. The values must lie within -2 and 2."""
        ordered = self.sorted(values)
        return np.asarray((ordered[self.starts + (self.sizes - 1) // 2] + ordered[self.starts + self.sizes // 2]) / 2)

    def quantile_ranks(self, values: Floats) -> Floats:
        """For each value, the share of its stretch that is below it, with equal values counted by half.

        The values must lie within -2 and 2.
        """
        lifted = values + self.spread(np.arange(len(self.sizes)) * _SORT_SPACING)
        _, equals, counts = np.unique(lifted, return_inverse=True, return_counts=True)
        below = (np.cumsum(counts) - counts / 2)[equals]
        return np.asarray((below - self.spread(self.starts)) / self.spread(self.sizes))

    def distances(self, values: Floats) -> Floats:
        """Each value's distance from the one before it; zero for the first of a stretch."""
        distances = np.abs(np.diff(values, prepend=0))
        distances[self.starts] = 0
        return distances

    def weakest_failures(self, cuts: Positions, strengths: Floats) -> Mask:
        """Which of these sorted cuts have a strength below 1 and below that of their neighbours in the stretch.

        Of two equals, the earlier is the weaker. Dropping a cut changes its neighbours, so they wait a round.
        """
        is_same_stretch = np.diff(self.holding(cuts)) == 0
        previous = np.concatenate(([np.inf], np.where(is_same_stretch, strengths[:-1], np.inf)))
        following = np.concatenate((np.where(is_same_stretch, strengths[1:], np.inf), [np.inf]))
        return np.asarray((strengths < 1) & (strengths < previous) & (strengths <= following))


def gather_ranges(starts: Positions, ends: Positions) -> tuple[Positions, Stretches]:
    """Lay the ranges starts[i]:ends[i], which may overlap, end to end.

    Returns the positions to gather, and the stretches that the ranges form among the gathered values.
    """
    stretches = Stretches.of(ends - starts)
    return stretches.spread(starts) + stretches.ranks, stretches
