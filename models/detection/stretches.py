"""Many stretches of one array, such as series or their segments, treated in single array operations."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from benchlake.models.arrays import Floats, Positions


@dataclass(frozen=True, eq=False)
class Stretches:
    """Stretch i is offsets[i]:offsets[i + 1]. None is empty."""

    offsets: Positions

    @staticmethod
    def of(sizes: NDArray[np.integer]) -> "Stretches":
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
        return Stretches(np.union1d(self.offsets, positions))

    def holding(self, positions: Positions) -> Positions:
        return np.searchsorted(self.offsets, positions, side="right") - 1

    def spread(self, each: NDArray[Any]) -> NDArray[Any]:
        """One value a stretch, repeated for its items."""
        return np.repeat(each, self.sizes)

    def reduce(self, operation: np.ufunc, values: NDArray[Any]) -> NDArray[Any]:
        reduced: NDArray[Any] = operation.reduceat(values, self.starts) if len(values) else values
        return reduced

    def sum(self, values: NDArray[Any]) -> Floats:
        return self.reduce(np.add, values.astype(np.float64, copy=False))

    def mean(self, values: NDArray[Any]) -> Floats:
        return self.sum(values) / self.sizes

    def sorted(self, values: Floats) -> Floats:
        """Each stretch in order. The values lie within -2 and 2, so adding a stretch's number keeps it apart."""
        lift = self.spread(np.arange(len(self.sizes)) * 4.0)
        return np.asarray(np.sort(values + lift) - lift)

    def median(self, values: Floats) -> Floats:
        ordered = self.sorted(values)
        return np.asarray((ordered[self.starts + (self.sizes - 1) // 2] + ordered[self.starts + self.sizes // 2]) / 2)


def between(starts: Positions, ends: Positions) -> tuple[Positions, Stretches]:
    """The positions of ranges that may overlap, end to end, and the stretches that they form there."""
    stretches = Stretches.of(ends - starts)
    return stretches.spread(starts) + stretches.ranks, stretches
