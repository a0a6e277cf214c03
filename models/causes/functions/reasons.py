"""How a function's cost changed: it is new, it is called more, or each call is dearer; and through which callers."""

from typing import NamedTuple

import numpy as np

from benchlake.models.arrays import Floats, Mask, Positions
from benchlake.models.causes.functions.finding import Extent, stacks_of
from benchlake.models.causes.functions.stacks import NOBODY
from benchlake.models.causes.functions.verdict import Change, Verdict

MOST_CALLERS = 3
# A caller or a callee is named if this part of the change came through it.
_LEAST_PART = 0.2
# One caller, or the number of calls, is the reason if it accounts for this part of the change.
_MAIN_PART = 0.75
# Stacks show that they did not grow with the function only if that growth would have been this many standard errors.
_TELLING_ERRORS = 3
# They held steady if they show under this part of that growth.
_STEADY_PART = 0.35
# They did not if their own cost moved by this part of itself.
_LARGE_MOVE = 0.5


class Reason(NamedTuple):
    text: str
    callers: tuple[str, ...]
    """The project's own functions through which the change came, the likeliest first."""


def reason_for(verdict: Verdict, change: Change) -> Reason:
    stacks = verdict.stacks
    function = change.finding.function
    is_other_own = stacks.is_own[stacks.frames] & (stacks.frames != function)
    frames = stacks.last_frames(stacks.frames == function)
    is_above = np.arange(len(stacks.frames)) < frames[stacks.stack_of]
    own_callers = stacks.functions_at(stacks.last_frames(is_other_own & is_above))
    if change.finding.extent == Extent.INLINED:
        own_callers = np.where(frames == NOBODY, stacks.leaves, own_callers)
    callers = _main_parts(verdict, change, own_callers)[:MOST_CALLERS]
    names = tuple(map(stacks.name, callers))
    sentences = [_how(verdict, change, own_callers, callers)]
    if names and not stacks.is_own[function]:
        sentences.append(f"It is a library's, and the project reaches it through {_listed(names)}.")
    return Reason(" ".join(filter(None, sentences)), names)


def _main_parts(verdict: Verdict, change: Change, functions: Positions) -> list[int]:
    """With the changed stacks charged to `functions`, those that have much of the change, the most first."""
    growth = verdict.growth(verdict.stacks.cost_by(functions, change.finding.stacks)) / change.size
    return [int(each) for each in np.argsort(-growth, kind="stable")[: np.count_nonzero(growth >= _LEAST_PART)]]


def _how(verdict: Verdict, change: Change, own_callers: Positions, callers: list[int]) -> str:
    """The best that the profiles can say: from presence, then from call counts, then from the shape of the growth."""
    stacks = verdict.stacks
    function = change.finding.function
    names = _listed([stacks.name(each) for each in callers])
    by = f" by {names}" if callers else ""
    before, after = verdict.shares(stacks_of(stacks, function, Extent.CALLEES))
    if change.is_dominant:
        return "Nearly all of the cost is there, so a change of the machine's speed would look the same."
    if function in verdict.old_names:
        return f"It takes the place of {stacks.name(verdict.old_names[function])}."
    if before == 0:
        return f"It is new, and is called{by}." if by else "It is new."
    if after == 0:
        return f"It is gone; it was called{by}." if by else "It is gone."
    if change.finding.extent == Extent.INLINED:
        return "Its own code and theirs moved together, and V8 counts much of an inlined function as its caller."
    if change.finding.extent == Extent.LIBRARIES and (text := _in_libraries(verdict, change)):
        return text
    return _by_calls(verdict, change, by) or _by_shape(verdict, change, own_callers, callers, by)


def _in_libraries(verdict: Verdict, change: Change) -> str:
    stacks = verdict.stacks
    entries = _main_parts(verdict, change, stacks.callees_at(stacks.last_own_frames))[:MOST_CALLERS]
    if not entries:
        return ""
    return f"The change is in its calls to library code: {_listed([stacks.name(each) for each in entries])}."


def _by_calls(verdict: Verdict, change: Change, by: str) -> str:
    """What call counts say, or nothing if there are none."""
    stacks = verdict.stacks
    function = change.finding.function
    # Calls are taken as a share of each run's total, as costs are, so that a longer run does not count as more calls.
    per_cost = stacks.calls[function] / verdict.noise.totals
    calls_before, calls_after = (per_cost[side].mean() for side in (~stacks.is_after, stacks.is_after))
    before, after = verdict.shares(stacks_of(stacks, function, change.finding.extent))
    if not (calls_before > 0 and calls_after > 0 and before > 0 and after > 0):
        return ""
    calls = verdict.steady_scale * calls_after / calls_before
    each_call = verdict.steady_scale * after / before / calls
    part_of_calls = abs(np.log(calls)) / (abs(np.log(calls)) + abs(np.log(each_call)) or 1)
    often = f"It is called {'more' if calls > 1 else 'less'} often{by} ({calls - 1:+.0%})"
    cost = f"call became {'dearer' if each_call > 1 else 'cheaper'} ({each_call - 1:+.0%})"
    if part_of_calls >= _MAIN_PART:
        return f"{often}, at about the same cost a call."
    if part_of_calls <= 1 - _MAIN_PART:
        return f"Each {cost}; the number of calls is about the same."
    return f"{often}, and each {cost}."


def _by_shape(verdict: Verdict, change: Change, own_callers: Positions, callers: list[int], by: str) -> str:
    """More calls raise a function and its callees alike, under one caller. Dearer code raises it under every caller."""
    stacks = verdict.stacks
    function = change.finding.function
    dearer, more = ("dearer", "more") if change.size > 0 else ("cheaper", "less")
    is_inside = stacks_of(stacks, function, Extent.CALLEES)
    is_self = stacks.leaves == function
    is_counted = stacks_of(stacks, function, change.finding.extent)
    from_main_caller = own_callers == (callers[0] if callers else NOBODY)
    if change.finding.extent != Extent.CALLEES and _held_steady(verdict, is_inside & ~is_counted, is_counted):
        return f"Its own code became {dearer}: the functions that it calls cost what they did."
    if _held_steady(verdict, is_counted & ~from_main_caller, is_counted & from_main_caller):
        return f"It is called {more}{by}, or given {more} to do: under its other callers it costs what it did."
    if _moved_alike(verdict, is_counted & ~from_main_caller, is_counted & from_main_caller):
        return f"It became {dearer} under more than one caller."
    if change.finding.extent != Extent.CALLEES:
        return f"Samples cannot tell whether it became {dearer} or is called {more}{by}."
    if _held_steady(verdict, is_self, is_inside & ~is_self):
        return f"Its own code costs what it did, so it calls other functions {more}."
    return f"It and its callees moved together, so it is probably called {more}{by}, or given {more} to do."


def _held_steady(verdict: Verdict, is_other: Mask, is_changed: Mask) -> bool:
    """True if the other stacks clearly did not grow in proportion to the changed ones."""
    followed = _followed(verdict, is_other, is_changed)
    return followed is not None and followed < _STEADY_PART


def _moved_alike(verdict: Verdict, is_other: Mask, is_changed: Mask) -> bool:
    followed = _followed(verdict, is_other, is_changed)
    return followed is not None and followed > 1 - _STEADY_PART


def _followed(verdict: Verdict, is_other: Mask, is_changed: Mask) -> float | None:
    """How far the other stacks followed the changed ones: 0 for not at all, 1 for in proportion. None if the samples
    are too few to tell. A clear and large move of their own counts as 1, however much further the others went."""
    parts: Floats = np.array([verdict.stacks.cost_of(is_other), verdict.stacks.cost_of(is_changed)])
    before, after = verdict.noise.shares(parts)
    growth = verdict.growth(parts)
    if before[0] == 0 or growth[1] == 0:
        return None
    error = verdict.noise.change_errors(before, after, verdict.steady_scale)[0]
    if growth[0] * np.sign(growth[1]) >= max(_TELLING_ERRORS * error, _LARGE_MOVE * before[0]):
        return 1.0
    if before[1] == 0:
        return 0.0
    in_proportion = before[0] * growth[1] / before[1]
    return float(growth[0] / in_proportion) if abs(in_proportion) >= _TELLING_ERRORS * error else None


def _listed(names: list[str] | tuple[str, ...]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
