"""From the findings to a verdict: which function, if any, is to blame."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from benchlake.models.arrays import Floats, Mask
from benchlake.models.causes.functions.blame import is_harness
from benchlake.models.causes.functions.finding import Extent, FunctionFinding, stacks_of
from benchlake.models.causes.functions.moves import MovedCost, settle
from benchlake.models.causes.functions.noise import Noise
from benchlake.models.causes.functions.search import search, with_clump_size
from benchlake.models.causes.functions.stacks import NOBODY, Stacks

# The part of the whole change that a suspect must account for.
LEAST_EXPLAINED = 0.3
# The least change of a function that is reported, as a share of the old total: in samples, and in exact counts.
LEAST_SIZE = 0.01
LEAST_SIZE_OF_COUNTS = 0.001
# Two opposite changes are one move if the smaller is at least this part of the larger.
_LEAST_OFFSET = 0.5
# A function has few callers and callees, so the opposite change of one of those needs only so many standard errors.
_OFFSET_ERRORS = 2
# A function with this share holds any large change in the measured cost, although its share cannot rise.
_DOMINANT_SHARE = 0.9
_LEAST_DOMINANT_CHANGE = 0.05
# The other functions must be within this many standard errors of what they cost before.
_STEADY_ERRORS = 2


class Change(NamedTuple):
    finding: FunctionFinding
    size: float
    """What it adds to the cost, as a share of the old total, against the functions that did not move."""
    is_dominant: bool = False
    """True if it is blamed only because it has nearly all of the cost."""


@dataclass(frozen=True, eq=False)
class Verdict:
    stacks: Stacks
    """With the moves undone."""
    changes: list[Change]
    """The findings that are beyond noise and are no move. Those that go the way of the whole come first, by size."""
    nearest_miss: FunctionFinding | None
    moves: list[MovedCost]
    old_names: dict[int, int]
    measured_scale: float | None
    steady_scale: float
    """The cost after as a multiple of that before, going by the functions that did not move."""
    threshold: float

    @cached_property
    def noise(self) -> Noise:
        return Noise.of(self.stacks)

    @property
    def scale(self) -> float:
        """The factor that turns a share after into a share of the old total."""
        return self.measured_scale or self.steady_scale

    @property
    def is_exact(self) -> bool:
        return bool(np.isinf(self.stacks.samples_per_weight).all())

    @property
    def whole_change(self) -> float:
        return _whole_change(self.changes, self.measured_scale)

    @property
    def has_changed(self) -> bool:
        """Whether the whole is known to cost more or less, so that a share of that change means something."""
        if self.measured_scale:
            return self.measured_scale != 1
        return bool(self.changes) and abs(self.whole_change) >= LEAST_EXPLAINED * abs(self.changes[0].size)

    @property
    def suspect(self) -> Change | None:
        if self.changes and self.has_changed and self.changes[0].size / self.whole_change >= LEAST_EXPLAINED:
            return self.changes[0]
        return None

    def counted(self, finding: FunctionFinding) -> Mask:
        """The stacks that are reported as a finding's cost: all of its function's, if those show the change."""
        is_all = stacks_of(self.stacks, finding.function, finding.extent)
        of_all, of_found = self.growth(np.array([self.stacks.cost_of(is_all), self.stacks.cost_of(finding.stacks)]))
        return is_all if finding.extent != Extent.INLINED and of_all * of_found > of_found**2 / 2 else finding.stacks

    def shares(self, is_counted: Mask) -> tuple[float, float]:
        """The share of the flagged stacks, before and after."""
        before, after = self.noise.shares(self.stacks.cost_of(is_counted))
        return float(before), float(after)

    def growth(self, parts: Floats) -> Floats:
        """What each part adds to the cost, as `Change.size`."""
        before, after = self.noise.shares(parts)
        return self.steady_scale * after - before


def judge(stacks: Stacks, cost_ratio: float | None, totals_ratio: float) -> Verdict:
    """`cost_ratio` is the measured cost of an operation after over that before. `totals_ratio` is the profiles'."""
    expected = cost_ratio or totals_ratio
    is_measured = cost_ratio not in (None, 1)
    stacks, old_names, moves = settle(stacks, expected, is_measured=is_measured)
    stacks = with_clump_size(stacks, expected)
    findings, scale, threshold = search(stacks, expected, is_measured=is_measured)
    clear = [each for each in findings if each.is_clear]
    changes, offsets = _without_offsets(stacks, [_sized(stacks, each, scale) for each in clear], scale, threshold)
    least = LEAST_SIZE_OF_COUNTS if np.isinf(stacks.samples_per_weight).all() else LEAST_SIZE
    changes = _in_order([each for each in changes if abs(each.size) >= least], cost_ratio)
    if cost_ratio and not changes and (dominant := _dominant(stacks, cost_ratio)):
        changes = [dominant]
        scale = cost_ratio
    elif not clear:
        scale = Noise.of(stacks).steady_scale(stacks.cost_by(stacks.leaves)) or scale
    nearest_miss = findings[0] if findings and not clear else None
    return Verdict(stacks, changes, nearest_miss, moves + offsets, old_names, cost_ratio, scale, threshold)


def _whole_change(changes: list[Change], cost_ratio: float | None) -> float:
    """The relative change in cost: as measured, or else what the changes add up to."""
    return cost_ratio - 1 if cost_ratio else sum(each.size for each in changes)


def _in_order(changes: list[Change], cost_ratio: float | None) -> list[Change]:
    """By how far they go the way of the whole. The program's own come first if they can be blamed, because the garbage
    collector's work follows from theirs."""
    whole = _whole_change(changes, cost_ratio)

    def place(change: Change) -> tuple[bool, float]:
        part = change.size / (whole or 1)
        return change.finding.is_background or part < LEAST_EXPLAINED, -part

    return sorted(changes, key=place)


def _sized(stacks: Stacks, finding: FunctionFinding, scale: float) -> Change:
    before, after = Noise.of(stacks).shares(stacks.cost_of(finding.stacks))
    return Change(finding, float(scale * after - before))


def _without_offsets(
    stacks: Stacks, changes: list[Change], scale: float, threshold: float
) -> tuple[list[Change], list[MovedCost]]:
    """Net each rise against a like fall in a neighbour, which is work that went from one function to another."""
    is_steady = ~np.any([np.zeros(len(stacks.weights), bool), *(each.finding.stacks for each in changes)], axis=0)
    waiting = sorted(changes, key=lambda each: -abs(each.size))
    kept = []
    moves = []
    while waiting:
        change = waiting.pop(0)
        offsets = [
            place
            for place, other in enumerate(waiting)
            if -other.size / change.size >= _LEAST_OFFSET and _are_neighbours(stacks, change.finding, other.finding)
        ]
        other = waiting.pop(offsets[0]) if offsets else _faint_offset(stacks, change, is_steady, scale)
        if not other:
            kept.append(change)
            continue
        is_steady &= ~other.finding.stacks
        source, target = sorted((change, other), key=lambda each: each.size)
        moves.append(MovedCost(source.finding.function, target.finding.function, abs(other.size)))
        both = change.finding.stacks | other.finding.stacks
        if abs(Noise.of(stacks, both | is_steady).shifts(stacks.cost_of(both)).errors) >= threshold:
            kept.append(change._replace(size=change.size + other.size))
    return kept, moves


def _faint_offset(stacks: Stacks, change: Change, is_steady: Mask, scale: float) -> Change | None:
    """A caller or callee whose own code went as far the other way, though not clearly enough to be a finding."""
    function = change.finding.function
    neighbours = np.union1d(stacks.callers[stacks.frames == function], stacks.frames[stacks.callers == function])
    neighbours = neighbours[neighbours != NOBODY]
    noise = Noise.of(stacks, is_steady)
    if not len(neighbours) or not noise.fewest_samples:
        return None
    errors = noise.shifts(stacks.cost_by(stacks.leaves, is_steady)[neighbours]).errors
    best = int((errors * -change.size).argmax())
    is_own = is_steady & (stacks.leaves == neighbours[best])
    other = _sized(stacks, FunctionFinding(int(neighbours[best]), Extent.SELF, is_own, float(errors[best])), scale)
    return other if abs(errors[best]) >= _OFFSET_ERRORS and -other.size / change.size >= _LEAST_OFFSET else None


def _are_neighbours(stacks: Stacks, first: FunctionFinding, second: FunctionFinding) -> bool:
    """True if one function calls the other, or they have a caller in common."""

    def with_callers(finding: FunctionFinding) -> set[int]:
        is_own = (stacks.frames == finding.function) & finding.stacks[stacks.stack_of]
        return {finding.function, *np.unique(stacks.callers[is_own]).tolist()}

    return bool(with_callers(first) & with_callers(second))


def _dominant(stacks: Stacks, cost_ratio: float) -> Change | None:
    """The function that has nearly all the cost, if the samples allow that the measured change is all its own."""
    if abs(np.log(cost_ratio)) < _LEAST_DOMINANT_CHANGE:
        return None
    noise = Noise.of(stacks)
    for extent, leaves in ((Extent.LIBRARIES, stacks.own_leaves), (Extent.SELF, stacks.leaves)):
        shares = noise.shares(stacks.cost_by(leaves))[cost_ratio > 1]
        function = int(shares.argmax())
        if shares[function] < _DOMINANT_SHARE or (extent == Extent.LIBRARIES and is_harness(stacks.name(function))):
            continue
        is_own = stacks_of(stacks, function, extent)
        before, after = noise.shares(stacks.cost_of(~is_own))
        is_steady = abs(cost_ratio * after - before) <= _STEADY_ERRORS * noise.change_errors(before, after, cost_ratio)
        if is_steady and noise.is_sampled(stacks.cost_of(is_own)):
            finding = FunctionFinding(function, extent, is_own, errors=0, is_clear=True)
            return _sized(stacks, finding, cost_ratio)._replace(is_dominant=True)
    return None
