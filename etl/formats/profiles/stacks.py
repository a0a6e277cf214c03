"""The shapes in which formats hold their stacks, and how each becomes FlatStacks."""

from collections.abc import Mapping, Sequence
from itertools import chain

import numpy as np

from benchlake.etl.formats.profiles import limits
from benchlake.models.arrays import Integers
from benchlake.models.profiles.profile import FlatStacks

NO_PARENT = -1


def ranges(starts: Integers, lengths: Integers) -> Integers:
    """The numbers of each range, one range after the other."""
    ends = np.cumsum(lengths)
    offsets: Integers = np.repeat(starts - (ends - lengths), lengths)
    return offsets + np.arange(len(offsets))


def listed_stacks(stacks: Sequence[Sequence[int]], weights: Sequence[float]) -> FlatStacks:
    """From a list of frames for each stack, root first."""
    depths = np.fromiter(map(len, stacks), np.int64, len(stacks))
    limits.require_room_for_frames(depths.sum())
    return FlatStacks(np.fromiter(chain.from_iterable(stacks), np.int64), depths, np.array(weights, np.float64))


class StackTree:
    """Stacks that share their callers. A node is a function below a parent node, and stands for one stack."""

    def __init__(self) -> None:
        self.nodes: dict[tuple[int, int], int] = {}
        self.parents: list[int] = []
        self.functions: list[int] = []
        self.depths: list[int] = []

    def node(self, parent: int, function: int) -> int:
        """The node of this function below `parent`, which may be NO_PARENT. It is added if it is new."""
        node = self.nodes.setdefault((parent, function), len(self.parents))
        if node == len(self.parents):
            self.parents.append(parent)
            self.functions.append(function)
            self.depths.append(1 if parent == NO_PARENT else self.depths[parent] + 1)
        return node

    def stacks(self, weights: Mapping[int, float]) -> FlatStacks:
        """The stacks of these nodes, with their weights."""
        limits.require_room_for_frames(sum(self.depths[node] for node in weights))
        return listed_stacks([self._path_to(node) for node in weights], list(weights.values()))

    def _path_to(self, node: int) -> list[int]:
        path = []
        while node != NO_PARENT:
            path.append(self.functions[node])
            node = self.parents[node]
        return path[::-1]
