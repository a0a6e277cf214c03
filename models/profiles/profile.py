"""The one model that every profile format is read into."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from benchlake.models.arrays import Floats, Integers, Mask
from benchlake.models.errors import BenchlakeError

FUNCTIONS = pl.Schema({"name": pl.String(), "file": pl.String(), "calls": pl.Float64()})
"""`name` is the same from run to run: it has no address or line number. `file` is the source file, or else the binary
or package. `file` and `calls` are null where the profiler does not say."""
STACKS = pl.Schema({"stack": pl.List(pl.UInt32()), "weight": pl.Float64()})
"""`stack` has rows of the functions, from the root to the leaf. `weight` is what the leaf itself cost there."""


class Function(NamedTuple):
    name: str
    file: str | None = None


@dataclass(frozen=True, eq=False)
class Profile:
    """What one run of a program spent in each call stack."""

    functions: pl.DataFrame
    """FUNCTIONS, each pair of name and file once."""
    stacks: pl.DataFrame
    """STACKS, each once. None is empty, and every weight is positive."""
    unit: str
    """Of the weights: `s`, `samples`, or an event such as `instructions`."""
    samples: int | None
    """How many samples were taken, which gives the noise of a share. None if the weights are exact counts."""
    format: str
    """The name of the format that it was read from."""

    @property
    def total(self) -> float:
        return float(self.stacks["weight"].sum())

    @staticmethod
    def from_stacks(
        stacks: Iterable[tuple[Sequence[Function], float]], unit: str, samples: int | None, format: str
    ) -> "Profile":
        """From stacks, root first, with their weights. Repeated stacks are added up, and empty ones dropped."""
        numbers: dict[Function, int] = {}
        weights: dict[tuple[int, ...], float] = {}
        for stack, weight in stacks:
            if stack and weight > 0:
                key = tuple(numbers.setdefault(function, len(numbers)) for function in stack)
                weights[key] = weights.get(key, 0.0) + weight
        functions = pl.DataFrame([(*function, None) for function in numbers], FUNCTIONS, orient="row")
        table = pl.DataFrame({"stack": list(map(list, weights)), "weight": list(weights.values())}, STACKS)
        return Profile(functions, table, unit, samples, format)

    @staticmethod
    def from_frames(
        functions: pl.DataFrame, stacks: "FlatStacks", unit: str, samples: int | None, format: str
    ) -> "Profile":
        """As `from_stacks`, for many stacks at once. The frames are rows of `functions`, which are FUNCTIONS.

        Rows with the same name and file become one, with the sum of their calls. Those in no stack are dropped.
        """
        stacks = stacks.only_frames(np.repeat(stacks.weights > 0, stacks.depths))
        distinct, new_rows = _distinct_functions(functions, stacks.frames)
        frames = pl.DataFrame({"row": stacks.stack_of_each_frame(), "stack": new_rows[stacks.frames]})
        listed = frames.set_sorted("row").group_by("row", maintain_order=True).agg("stack")
        weighed = listed.select("stack", weight=stacks.weights[stacks.depths > 0])
        table = weighed.group_by("stack", maintain_order=True).agg(pl.col("weight").sum())
        return Profile(distinct, table.cast(STACKS), unit, samples, format)

    def flat_stacks(self) -> "FlatStacks":
        """The stacks as arrays."""
        stacks = self.stacks["stack"]
        frames = stacks.explode().drop_nulls().cast(pl.Int64).to_numpy()
        return FlatStacks(frames, stacks.list.len().cast(pl.Int64).to_numpy(), self.stacks["weight"].to_numpy())


class FlatStacks(NamedTuple):
    """Stacks as arrays, for work on all of them at once."""

    frames: Integers
    """The functions' numbers: one stack after the other, each from its root to its leaf."""
    depths: Integers
    """How many frames each stack has."""
    weights: Floats

    @staticmethod
    def joined(parts: Sequence["FlatStacks"]) -> "FlatStacks":
        """The stacks of all the parts, which number their functions alike."""
        return FlatStacks(*map(np.concatenate, zip(*parts, strict=True)))

    def stack_of_each_frame(self) -> Integers:
        return np.repeat(np.arange(len(self.depths)), self.depths)

    def leaves(self) -> Integers:
        """The place among the frames of the leaf of each stack that is not empty."""
        return np.cumsum(self.depths)[self.depths > 0] - 1

    def only_frames(self, keep: Mask) -> "FlatStacks":
        """The same stacks with only the frames that `keep` marks. A stack may become empty."""
        if keep.all():
            return self
        depths = np.bincount(self.stack_of_each_frame()[keep], minlength=len(self.depths))
        return FlatStacks(self.frames[keep], depths, self.weights)


def merged(profiles: Sequence[Profile]) -> Profile:
    """One profile with the sum of these profiles' weights, samples and calls. They must have the same unit."""
    first = profiles[0]
    if len(profiles) == 1:
        return first
    units = sorted({profile.unit for profile in profiles})
    if len(units) > 1:
        raise BenchlakeError(f"profiles in {' and in '.join(units)} cannot be added up; record them in the same way")
    first_rows = np.cumsum([0] + [len(profile.functions) for profile in profiles])
    parts = [profile.flat_stacks() for profile in profiles]
    stacks = FlatStacks.joined(
        [part._replace(frames=part.frames + first_row) for part, first_row in zip(parts, first_rows, strict=False)]
    )
    functions = pl.concat([profile.functions for profile in profiles])
    counts = [profile.samples for profile in profiles if profile.samples is not None]
    return Profile.from_frames(functions, stacks, first.unit, sum(counts) if counts else None, first.format)


def _distinct_functions(functions: pl.DataFrame, used_rows: Integers) -> tuple[pl.DataFrame, NDArray[np.uint32]]:
    """Each used function once, and for each of the given rows its row among those."""
    is_used = np.zeros(len(functions), bool)
    is_used[used_rows] = True
    calls = pl.when(pl.col("calls").count() > 0).then(pl.col("calls").sum())
    groups = functions.with_row_index().with_columns(is_used=is_used).group_by("name", "file", maintain_order=True)
    distinct = groups.agg("index", calls, pl.col("is_used").any()).filter("is_used")
    new_rows = np.zeros(len(functions), np.uint32)
    old_rows = distinct["index"].explode().drop_nulls().to_numpy()
    new_rows[old_rows] = np.repeat(np.arange(len(distinct)), distinct["index"].list.len().to_numpy())
    return distinct.select(FUNCTIONS.names()), new_rows
