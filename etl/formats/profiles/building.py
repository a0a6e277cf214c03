"""The last step of every reader: from stacks and names as the profiler wrote them to a Profile."""

from collections.abc import Mapping, Sequence
from itertools import chain

import numpy as np
import polars as pl

from benchlake.etl.formats.profiles import limits
from benchlake.models.errors import UnreadableFileError
from benchlake.models.profiles.names import UNKNOWN, stable_function
from benchlake.models.profiles.profile import FUNCTIONS, FlatStacks, Function, Integers, Profile

WrittenFunction = tuple[str, str | None]
"""A name and a file as the profiler wrote them."""

NO_PARENT = -1


def build_profile(
    written: Sequence[WrittenFunction],
    stacks: FlatStacks,
    unit: str,
    samples: int | None,
    format: str,
    calls: Sequence[float | None] | None = None,
) -> Profile:
    """The profile of these stacks, whose frames are places in `written` and in `calls`."""
    limits.require_at_most(limits.MAX_FUNCTIONS, len(written), "functions")
    require_within(stacks.frames, len(written), "function")
    require_weights(stacks)
    stable = [stable_function(name, file) for name, file in written]
    stacks = _cut_to_depth(_without_odd_frames(stacks, stable))
    named = [function or Function(UNKNOWN) for function in stable]
    columns = {
        "name": [function.name for function in named],
        "file": [function.file for function in named],
        "calls": calls or [None] * len(named),
    }
    profile = Profile.from_frames(pl.DataFrame(columns, FUNCTIONS), stacks, unit, samples, format)
    if profile.stacks.is_empty():
        raise no_samples()
    return profile


def no_samples() -> UnreadableFileError:
    return UnreadableFileError("the profile has no samples; let the program run for longer")


def require_weights(stacks: FlatStacks) -> None:
    """Refuse weights that are no costs."""
    if (stacks.weights < 0).any():
        raise UnreadableFileError(
            "it has negative weights, as a difference of two profiles has; give one run's profile"
        )
    if not (stacks.weights <= limits.MAX_WEIGHT).all():
        raise limits.damaged(f"a weight is above {limits.MAX_WEIGHT:g}")


def require_within(places: Integers, count: int, what: str) -> None:
    """Refuse places that are outside a table of `count` rows."""
    if len(places) and not 0 <= places.min() <= places.max() < count:
        raise limits.damaged(f"it refers to a {what} that it does not have")


def places_of(wanted: Integers, ids: Integers, what: str) -> Integers:
    """For each wanted id, its place among `ids`. One that is missing refuses the profile."""
    if np.array_equal(ids, np.arange(1, len(ids) + 1)):
        places = wanted - 1
    else:
        order = np.argsort(ids)
        nearest = order[np.searchsorted(ids, wanted, sorter=order).clip(max=len(ids) - 1)]
        places = np.where(ids[nearest] == wanted, nearest, -1)
    require_within(places, len(ids), what)
    return places


def ranges(starts: Integers, lengths: Integers) -> Integers:
    """The numbers of each range, one range after the other."""
    ends = np.cumsum(lengths)
    return np.repeat(starts - (ends - lengths), lengths) + np.arange(lengths.sum())


def listed_stacks(stacks: Sequence[Sequence[int]], weights: Sequence[float]) -> FlatStacks:
    """From a list of frames for each stack, root first."""
    depths = np.fromiter(map(len, stacks), np.int64, len(stacks))
    limits.require_room_for_frames(depths.sum())
    return FlatStacks(np.fromiter(chain.from_iterable(stacks), np.int64), depths, np.array(weights, np.float64))


class CallTree:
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


def _without_odd_frames(stacks: FlatStacks, functions: Sequence[Function | None]) -> FlatStacks:
    """The stacks without frames that are no functions, and without callers of which nothing is known.

    An unwinder that loses its way reports such callers, a different number each time.
    """
    if None in functions:
        stacks = stacks.only_frames(np.array([function is not None for function in functions])[stacks.frames])
    if Function(UNKNOWN) in functions:
        keep = np.array([function != Function(UNKNOWN) for function in functions])[stacks.frames]
        leaves = np.cumsum(stacks.depths)[stacks.depths > 0] - 1
        keep[leaves] = True
        stacks = stacks.only_frames(keep)
    return stacks


def _cut_to_depth(stacks: FlatStacks) -> FlatStacks:
    """The stacks with at most MAX_DEPTH frames: the outermost half of those, and the innermost."""
    if stacks.depths.max(initial=0) <= limits.MAX_DEPTH:
        return stacks
    half = limits.MAX_DEPTH // 2
    levels = ranges(np.zeros_like(stacks.depths), stacks.depths)
    return stacks.only_frames((levels < half) | (levels >= np.repeat(stacks.depths, stacks.depths) - half))
