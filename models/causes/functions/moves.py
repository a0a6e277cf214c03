"""Undoing the cost that only moved: by a rename, by extracting a function, or by inlining one."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from benchlake.models.arrays import Floats, Mask
from benchlake.models.causes.functions.benchmark_frames import last_word
from benchlake.models.causes.functions.noise import Noise
from benchlake.models.causes.functions.stacks import NOBODY, Stacks

# A function counts as absent from a side where it has under this part of its share on the other. It is above zero,
# because a JIT compiler inlines a function only after some calls.
ABSENT = 0.1
# A new function takes a vanished one's place only if their shares are within this factor.
_MOST_RENAME_FACTOR = 5
# So many of the costliest new and vanished functions are examined. That bounds the time.
_MOST_RENAMED = 400
_MOST_INLINED = 20
# The log odds that "its cost is new" needs over "its cost was its caller's", unless the measured cost moved as well.
_ODDS_OF_NEW_COST = 1.5
# With fewer samples outside the functions in question, the totals give a better scale than those samples do.
_FEWEST_FOR_SCALE = 30


class MovedCost(NamedTuple):
    source: int
    target: int
    share: float
    """Of the whole, on the side where it is larger."""


class Settled(NamedTuple):
    stacks: Stacks
    """With a renamed function under its new name on both sides, and an inlined or extracted one inside its caller."""
    old_names: dict[int, int]
    """For each function that took another's place, that other."""
    moves: list[MovedCost]


def settle(stacks: Stacks, expected_scale: float, *, is_measured: bool) -> Settled:
    """Undo the moves. `expected_scale` is the measured cost after over that before, or else the totals' ratio."""
    moves = _renames(stacks)
    old_names = {move.target: move.source for move in moves}
    if moves:
        stacks = _renamed(stacks, moves)
    before, after = _inclusive_shares(stacks)
    is_dissolved = np.zeros(len(stacks.frames), bool)
    for sign, shares, others in ((1, after, before), (-1, before, after)):
        is_lone = _is_lone(stacks, shares, others)
        for caller, function in _outermost(stacks, is_lone, shares):
            is_inside = stacks.holding(stacks.frames == function)
            if _was_callers_cost(stacks, function, is_inside, is_lone, sign, expected_scale, is_measured):
                is_dissolved |= is_lone[stacks.frames] & is_inside[stacks.stack_of]
                source, target = (caller, function)[::sign]
                moves.append(MovedCost(source, target, shares[function]))
    return Settled(stacks.dissolved(is_dissolved), old_names, moves)


def _inclusive_shares(stacks: Stacks) -> tuple[Floats, Floats]:
    return Noise.of(stacks).shares(stacks.inclusive_costs())


def _is_lone(stacks: Stacks, shares: Floats, other_shares: Floats) -> Mask:
    """Whether each function is on one side only, and clearly there."""
    return (other_shares < ABSENT * shares) & Noise.of(stacks).is_sampled(stacks.inclusive_costs())


def _renames(stacks: Stacks) -> list[MovedCost]:
    """Pair vanished functions with new ones of the same caller, from the root down, the most alike first."""
    before, after = _inclusive_shares(stacks)
    gone = _by_caller(stacks, _is_lone(stacks, before, after) & (after == 0), before)
    new = _by_caller(stacks, _is_lone(stacks, after, before) & (before == 0), after)
    moves = []
    waiting = [(caller, caller) for caller in gone]
    while waiting:
        old_caller, new_caller = waiting.pop()
        pairs = [
            (last_word(stacks.name(old)) != last_word(stacks.name(fresh)), distance, old, fresh)
            for old in gone.get(old_caller, ())
            for fresh in new.get(new_caller, ())
            if (distance := abs(np.log(after[fresh] / before[old]))) < np.log(_MOST_RENAME_FACTOR)
        ]
        for _, _, old, fresh in sorted(pairs):
            if old in gone[old_caller] and fresh in new[new_caller]:
                gone[old_caller].remove(old)
                new[new_caller].remove(fresh)
                moves.append(MovedCost(old, fresh, max(before[old], after[fresh])))
                waiting.append((old, fresh))
    return moves


def _by_caller(stacks: Stacks, is_wanted: Mask, shares: Floats) -> dict[int, set[int]]:
    """The costliest of the flagged functions, by their main caller."""
    wanted = np.flatnonzero(is_wanted)
    frames = np.flatnonzero(is_wanted[stacks.frames] & (stacks.callers != stacks.frames))
    functions = stacks.frames[frames]
    found: dict[int, set[int]] = {}
    for function in wanted[np.argsort(-shares[wanted], kind="stable")[:_MOST_RENAMED]]:
        own = frames[functions == function]
        caller = np.bincount(stacks.callers[own] + 1, stacks.weights[stacks.stack_of[own]]).argmax() - 1
        found.setdefault(int(caller), set()).add(int(function))
    return found


def _renamed(stacks: Stacks, moves: list[MovedCost]) -> Stacks:
    numbers = np.arange(len(stacks.functions))
    calls = stacks.calls.copy()
    for move in moves:
        numbers[move.source] = move.target
        calls[move.target] += calls[move.source]
    return replace(stacks, frames=numbers[stacks.frames], calls=calls)


def _outermost(stacks: Stacks, is_lone: Mask, shares: Floats) -> list[tuple[int, int]]:
    """The costliest of the flagged functions whose main caller is on both sides, each after that caller."""
    by_caller = _by_caller(stacks, is_lone, shares)
    callers = [caller for caller in by_caller if caller != NOBODY and not is_lone[caller]]
    found = [(caller, function) for caller in callers for function in by_caller[caller]]
    return sorted(found, key=lambda pair: (-shares[pair[1]], pair))[:_MOST_INLINED]


def _was_callers_cost(
    stacks: Stacks, function: int, is_inside: Mask, is_lone: Mask, sign: int, expected_scale: float, is_measured: bool
) -> bool:
    """True unless the samples show that a new function's callers did not lose what it costs. With `sign` -1, the
    reverse for a function that is gone."""
    has_caller = stacks.callers != NOBODY
    callers = np.setdiff1d(stacks.callers[has_caller & (stacks.frames == function)], np.flatnonzero(is_lone))
    callees = np.unique(stacks.frames[has_caller & is_lone[stacks.callers] & is_inside[stacks.stack_of]])
    calls_directly = stacks.holding(np.isin(stacks.callers, callers) & np.isin(stacks.frames, callees))
    # Where the function's work lies if it is inlined: in its callers, and in their own calls to its callees.
    is_beside = ~is_inside & (np.isin(stacks.leaves, callers) | calls_directly)
    is_outside = ~is_inside & ~is_beside
    noise = Noise.of(stacks)
    has_scale = Noise.of(stacks, is_outside).fewest_samples >= _FEWEST_FOR_SCALE
    scale = (has_scale and noise.steady_scale(stacks.cost_by(stacks.leaves, is_outside))) or expected_scale
    before, after = noise.shares(np.array([stacks.cost_of(is_inside), stacks.cost_of(is_beside)]))
    inside, beside = scale * after - before
    error = noise.change_errors(before, after, scale)[1]
    is_confirmed = is_measured and sign * (expected_scale - 1) > abs(inside) / 2
    return bool((inside + beside) ** 2 - beside**2 <= (0 if is_confirmed else 2 * _ODDS_OF_NEW_COST * error**2))
