"""The call stacks of all runs of both sides, as flat arrays from which any part's cost in each run can be summed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from benchlake.models.arrays import Floats, Integers, Mask, Positions
from benchlake.models.causes.functions.identities import shared_functions
from benchlake.models.profiles.ownership import Owner, owners_of
from benchlake.models.profiles.profile import Profile

NOBODY = -1
"""In place of a function: the caller of a root, or the project's frame in a stack that has none."""

# A comprehension is a part of its function, though Python before 3.12 gives it a frame.
_PART_OF_CALLER = r"(?:^|\.)<(?:listcomp|dictcomp|setcomp|genexpr)>$"


@dataclass(frozen=True, eq=False)
class Stacks:
    """A *frame* is one function in one stack. A *table* has a row a function and a column a run."""

    functions: pl.DataFrame
    """`name` and `file`. A function's number is its row."""
    owners: Integers
    calls: Floats
    """A table of call counts. NaN in a run that counts none."""
    frames: Positions
    """The function of each frame: stack after stack, each from its root to its leaf."""
    stack_of: Positions
    """The stack of each frame."""
    weights: Floats
    """Of each stack, in its profile's unit."""
    run_of: Positions
    """The run of each stack."""
    is_after: Mask
    """Of each run."""
    samples_per_weight: Floats
    """Of each run. Infinite where weights are exact counts."""
    clump_size: float = 1.0
    """How many samples are worth one independent one."""

    @staticmethod
    def of(before: Sequence[Profile], after: Sequence[Profile]) -> "Stacks":
        """From profiles that each have a stack or more."""
        profiles = [*before, *after]
        functions, numbers = shared_functions(profiles)
        calls = np.full((len(functions), len(profiles)), np.nan)
        frames = []
        for run, (profile, own) in enumerate(zip(profiles, numbers, strict=True)):
            frames.append(own[profile.flat_stacks().frames])
            if profile.functions["calls"].count():
                calls[:, run] = np.bincount(own, profile.functions["calls"].fill_null(0).to_numpy(), len(functions))
        table = pl.concat(profile.stacks for profile in profiles)
        stacks = Stacks(
            functions=functions,
            owners=owners_of(functions),
            calls=calls,
            frames=np.concatenate(frames),
            stack_of=np.repeat(np.arange(len(table)), table["stack"].list.len().to_numpy()),
            weights=table["weight"].to_numpy(),
            run_of=np.repeat(np.arange(len(profiles)), [len(profile.stacks) for profile in profiles]),
            is_after=np.arange(len(profiles)) >= len(before),
            samples_per_weight=np.array([(profile.samples or np.inf) / profile.total for profile in profiles]),
        )
        return stacks.dissolved(functions["name"].str.contains(_PART_OF_CALLER).to_numpy()[stacks.frames])

    def name(self, function: int) -> str:
        return str(self.functions["name"][int(function)])

    def dissolved(self, is_removed: Mask) -> "Stacks":
        """Without the flagged frames, so that their callers take their cost and their callees. Roots stay."""
        if not is_removed.any():
            return self
        is_kept = ~is_removed | (self.callers == NOBODY)
        return replace(self, frames=self.frames[is_kept], stack_of=self.stack_of[is_kept])

    def only(self, is_kept: Mask) -> "Stacks":
        """With the flagged stacks alone."""
        is_in_kept = is_kept[self.stack_of]
        return replace(
            self,
            frames=self.frames[is_in_kept],
            stack_of=(np.cumsum(is_kept) - 1)[self.stack_of[is_in_kept]],
            weights=self.weights[is_kept],
            run_of=self.run_of[is_kept],
        )

    @property
    def has_common_function(self) -> bool:
        is_after = self.is_after[self.run_of[self.stack_of]]
        return bool(np.isin(self.frames[is_after], self.frames[~is_after]).any())

    @cached_property
    def ends(self) -> Positions:
        """The last frame of each stack."""
        return np.flatnonzero(np.diff(self.stack_of, append=len(self.weights)))

    @cached_property
    def callers(self) -> Positions:
        """The function that called each frame."""
        callers = np.roll(self.frames, 1)
        callers[np.diff(self.stack_of, prepend=-1) > 0] = NOBODY
        return callers

    @cached_property
    def leaves(self) -> Positions:
        """The function that was running in each stack."""
        return self.frames[self.ends]

    @cached_property
    def is_own(self) -> Mask:
        """Whether each function is the project's own."""
        return np.equal(self.owners, Owner.PROJECT.value)

    @cached_property
    def last_own_frames(self) -> Positions:
        """The innermost frame of the project's own in each stack."""
        return self.last_frames(self.is_own[self.frames])

    @cached_property
    def own_leaves(self) -> Positions:
        """The innermost function of the project's own in each stack."""
        return self.functions_at(self.last_own_frames)

    def last_frames(self, is_wanted: Mask) -> Positions:
        """The innermost of the flagged frames in each stack, or NOBODY."""
        last = np.full(len(self.weights), NOBODY)
        wanted = np.flatnonzero(is_wanted)
        np.maximum.at(last, self.stack_of[wanted], wanted)
        return last

    def functions_at(self, frames: Positions) -> Positions:
        """The functions of these frames, of which some may be NOBODY."""
        return np.where(frames == NOBODY, NOBODY, self.frames[frames])

    def callees_at(self, frames: Positions) -> Positions:
        """For a frame of each stack, the function that it called. NOBODY for a leaf, or for NOBODY."""
        return self.functions_at(np.where((frames == NOBODY) | (frames == self.ends), NOBODY, frames + 1))

    def holding(self, is_wanted: Mask) -> Mask:
        """Whether each stack has one of the flagged frames."""
        found = np.zeros(len(self.weights), bool)
        found[self.stack_of[is_wanted]] = True
        return found

    def cost_of(self, is_counted: Mask) -> Floats:
        """What the flagged stacks cost in each run."""
        return np.bincount(self.run_of, self.weights * is_counted, len(self.is_after)).astype(float)

    def cost_by(self, functions: Positions, is_counted: Mask | None = None) -> Floats:
        """A table of the stacks' costs, with each stack charged to its entry of `functions`, unless that is NOBODY."""
        is_charged = functions != NOBODY
        stacks = np.flatnonzero(is_charged if is_counted is None else is_charged & is_counted)
        return self._table(functions[stacks], stacks)

    def inclusive_costs(self, is_counted: Mask | None = None) -> Floats:
        """A table of each function's cost with its callees. A recursive function counts once in a stack."""
        stacks, functions = self._distinct_frames
        if is_counted is None:
            return self._table(functions, stacks)
        is_kept = is_counted[stacks]
        return self._table(functions[is_kept], stacks[is_kept])

    @cached_property
    def _distinct_frames(self) -> tuple[Positions, Positions]:
        keys = np.sort(self.stack_of * len(self.functions) + self.frames)
        return np.divmod(keys[np.diff(keys, prepend=-1) > 0], len(self.functions))

    def _table(self, functions: Positions, stacks: Positions) -> Floats:
        runs = len(self.is_after)
        cells = np.bincount(functions * runs + self.run_of[stacks], self.weights[stacks], len(self.functions) * runs)
        return cells.astype(float).reshape(-1, runs)
