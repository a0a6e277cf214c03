"""The stacks of several runs as one tree of calls, in which a frame is a function at the end of one path.

The tree is never built. The stacks are sorted, so those that pass through a frame lie together, and a frame is a depth
and a range of stacks. Its cost is the difference between two running sums. So only the frames that are drawn take time.
"""

import sys
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from benchlake.models.arrays import Floats, Mask, Positions
from benchlake.models.causes.functions.noise import Noise
from benchlake.models.causes.functions.stacks import Stacks
from benchlake.models.profiles.profile import Profile

Side = Literal["before", "after"]

ROOT_DEPTH = -1
"""Of the frame that stands for the whole profile. A stack's first function has depth 0."""


class Frames(NamedTuple):
    """Some frames of one depth. Each holds the stacks from its `firsts` up to its `ends`."""

    depth: int
    firsts: Positions
    ends: Positions

    @property
    def size(self) -> int:
        return len(self.firsts)

    def take(self, which: Positions | Mask | slice) -> "Frames":
        return Frames(self.depth, self.firsts[which], self.ends[which])

    def one(self, index: int) -> "Frames":
        return self.take(slice(index, index + 1))


class SideRuns(NamedTuple):
    """The runs of one side."""

    sums: Floats
    """For each stack and run, the share of the run that lies in the stacks before it. The last row is the whole."""
    parts: Floats
    """How much each run counts in the pool. They add up to 1."""
    samples: int | None
    """Of all the runs together. None if the weights are exact counts."""

    def shares(self, frames: Frames) -> Floats:
        """A row for each frame, with its share of each run."""
        return self.sums[frames.ends] - self.sums[frames.firsts]

    def pooled(self, frames: Frames) -> Floats:
        """Each frame's share of the runs together."""
        return self.shares(frames) @ self.parts


@dataclass(frozen=True, eq=False)
class CallTree:
    names: list[str]
    files: list[str | None]
    name_hashes: NDArray[np.uint32]
    calls: NDArray[np.uint32]
    """The functions of all the stacks, one stack after the other."""
    starts: Positions
    """Where each stack begins in `calls`."""
    lengths: Positions
    common: Positions
    """How many functions each stack begins with that the stack before it also begins with."""
    runs: dict[Side, SideRuns]
    """A single run's tree has only `after`."""
    cost_ratio: float
    """The whole cost after, where the whole cost before is 1."""

    @staticmethod
    def pool(
        before: Sequence[Profile], after: Sequence[Profile], cost_ratio: float = 1.0, *, bottom_up: bool = False
    ) -> "CallTree":
        """The tree of these runs. `bottom_up` reverses each stack, so that a frame's children are its callers."""
        # The cause is found in these same stacks and with the same weights, so its figures are the graph's.
        stacks = Stacks.of(before, after)
        noise = Noise.of(stacks)
        distinct, weights = _distinct_stacks(stacks, bottom_up)
        sums = np.vstack([np.zeros(len(noise.totals)), np.cumsum(weights / noise.totals, axis=0)])
        parts_before, parts_after = noise.shares(np.diag(noise.totals))
        runs: dict[Side, SideRuns] = {"after": _runs(after, sums, parts_after, stacks.is_after)}
        if before:
            runs["before"] = _runs(before, sums, parts_before, ~stacks.is_after)

        lengths = distinct.list.len().to_numpy().astype(np.int64)
        starts = np.cumsum(lengths) - lengths
        calls = distinct.explode().to_numpy()
        common = _common_lengths(calls, starts, lengths)
        names = stacks.functions["name"].to_list()
        files = stacks.functions["file"].to_list()
        name_hashes = np.array([zlib.crc32(name.encode()) for name in names], np.uint32)
        return CallTree(names, files, name_hashes, calls, starts, lengths, common, runs, cost_ratio)

    @property
    def is_differential(self) -> bool:
        return "before" in self.runs

    @property
    def root(self) -> Frames:
        return Frames(ROOT_DEPTH, np.array([0]), np.array([len(self.starts)]))

    def functions(self, frames: Frames) -> NDArray[np.uint32]:
        """Each frame's position in `names`."""
        return self.calls[self.starts[frames.firsts] + frames.depth]

    def frames_at(self, depth: int, within: Frames) -> Frames:
        """The frames of this depth that lie below one frame."""
        first = within.firsts[0]
        end = within.ends[0]
        firsts = first + np.flatnonzero(self.common[first:end] <= depth)
        ends = np.append(firsts[1:], end)
        return Frames(depth, firsts, ends).take(self.lengths[firsts] > depth)

    def children(self, frame: Frames) -> Frames:
        return self.frames_at(frame.depth + 1, frame)

    def ancestor(self, frame: Frames, depth: int) -> Frames:
        """The frame of this depth on the path to a frame."""
        if depth == ROOT_DEPTH:
            return self.root
        level = self.frames_at(depth, self.root)
        return level.one(int(np.searchsorted(level.firsts, frame.firsts[0], side="right")) - 1)

    def path_hash(self, frame: Frames) -> int:
        """A number for the names on the path to a frame. It stays the same when other runs are pooled."""
        start = self.starts[frame.firsts[0]]
        return zlib.crc32(self.name_hashes[self.calls[start : start + frame.depth + 1]].tobytes())

    def calls_of(self, is_wanted: Mask) -> tuple[Positions, Positions]:
        """The stack and the depth of every call of the wanted functions, in the order of `calls`."""
        positions = np.flatnonzero(is_wanted[self.calls])
        stacks = np.searchsorted(self.starts, positions, side="right") - 1
        return stacks, positions - self.starts[stacks]

    @property
    def size_in_bytes(self) -> int:
        stacks = self.calls.nbytes + self.starts.nbytes + self.lengths.nbytes + self.common.nbytes
        sums = sum(runs.sums.nbytes for runs in self.runs.values())
        return stacks + sums + sum(map(sys.getsizeof, [*self.names, *self.files]))


def _distinct_stacks(stacks: Stacks, bottom_up: bool) -> tuple[pl.Series, Floats]:
    """The stacks of all the runs, sorted and each once, and a row for each with its weight in each run."""
    frames = pl.DataFrame({"number": stacks.stack_of, "stack": stacks.frames.astype(np.uint32)})
    listed = frames.set_sorted("number").group_by("number", maintain_order=True).agg("stack")["stack"]
    table = pl.DataFrame(
        {"stack": listed.list.reverse() if bottom_up else listed, "weight": stacks.weights, "run": stacks.run_of}
    ).sort("stack")
    is_new = table["stack"].ne_missing(table["stack"].shift(1))
    rows = is_new.cum_sum().to_numpy() - 1
    weights = np.zeros((int(is_new.sum()), len(stacks.is_after)))
    np.add.at(weights, (rows, table["run"].to_numpy()), table["weight"].to_numpy())
    return table["stack"].filter(is_new), weights


def _runs(profiles: Sequence[Profile], sums: Floats, parts: Floats, is_own: Mask) -> SideRuns:
    """One side's runs, from the `sums` and `parts` of both sides."""
    samples = sum(profile.samples or 0 for profile in profiles)
    return SideRuns(sums[:, is_own], parts[is_own], samples or None)


def _common_lengths(calls: NDArray[np.uint32], starts: Positions, lengths: Positions) -> Positions:
    """For each of the sorted stacks, the length of the beginning that it has in common with the one before."""
    common = np.zeros(len(starts), np.int64)
    alike = np.arange(1, len(starts))
    depth = 0
    while len(alike):
        alike = alike[(lengths[alike] > depth) & (lengths[alike - 1] > depth)]
        alike = alike[calls[starts[alike] + depth] == calls[starts[alike - 1] + depth]]
        depth += 1
        common[alike] = depth
    return common
