"""From the stacks that changed to the function that a person should look at."""

import re

import numpy as np

from benchlake.models.arrays import Mask
from benchlake.models.causes.functions.benchmark_frames import TEST_FRAME
from benchlake.models.causes.functions.finding import Extent, FunctionFinding, stacks_of
from benchlake.models.causes.functions.noise import Noise
from benchlake.models.causes.functions.stacks import NOBODY, Stacks
from benchlake.models.profiles.ownership import Owner

# A part of a candidate replaces it unless its deviance is lower by this much: changes are more often small in extent.
_NARROWING_MARGIN = 3
# A function with this share of the cost is the program's driver, and to blame it for a call that it always made says
# nothing.
_DRIVER_SHARE = 0.9
_ENTRY_POINT = r"^(?:<module>|\(top level\)|\(anonymous in .*\.[cm]?js\)|(?:.*[.:])?main)$"
# V8 counts an inlined function as its caller's own code, and a sample's line does not always tell them apart. The
# function is then known by its samples from before it was inlined, if those moved by this many standard errors.
_INLINED_ERRORS = 2.5
_V8_FILE = r"\.[cm]?[jt]sx?$"


def blamed(stacks: Stacks, found: FunctionFinding, is_left: Mask) -> FunctionFinding:
    """The finding, moved to the function that is likeliest to have changed. It was found among the flagged stacks."""
    noise = Noise.of(stacks, is_left)
    found = _narrowed(stacks, noise, found)
    found = _inlined_callee(stacks, noise, found, is_left)
    return _own_caller(stacks, noise, found, is_left)


def _inlined_callee(stacks: Stacks, noise: Noise, found: FunctionFinding, is_left: Mask) -> FunctionFinding:
    """In place of a JavaScript function whose own code changed, a callee that changed as well."""
    if found.extent == Extent.LIBRARIES or not re.search(_V8_FILE, stacks.functions["file"][found.function] or ""):
        return found
    is_in_function = found.stacks & (stacks.leaves == found.function)
    is_rest = is_left & ~is_in_function
    rest = Noise.of(stacks, is_rest)
    if not rest.fewest_samples:
        return found
    errors = rest.shifts(stacks.cost_by(stacks.own_leaves, is_rest)).errors * np.sign(found.errors)
    # If two functions call each other, either may be inlined into the other.
    callees = np.setdiff1d(
        stacks.frames[stacks.callers == found.function], stacks.callers[stacks.frames == found.function]
    )
    callees = callees[stacks.is_own[callees] & (errors[callees] >= _INLINED_ERRORS)]
    if not len(callees):
        return found
    callee = int(callees[errors[callees].argmax()])
    callers = np.unique(stacks.callers[(stacks.frames == callee) & (stacks.callers != NOBODY)])
    moved = [callee, *callers[errors[callers] >= _INLINED_ERRORS]]
    is_moved = is_in_function | (is_left & np.isin(stacks.own_leaves, moved))
    fits_no_better = _fit(stacks, noise, is_moved, found) <= _fit(stacks, noise, found.stacks, found)
    # If its other callees moved too, the function as a whole did.
    if found.extent == Extent.CALLEES and fits_no_better:
        return found
    return found._replace(function=callee, extent=Extent.INLINED, stacks=is_moved)


def _fit(stacks: Stacks, noise: Noise, is_counted: Mask, found: FunctionFinding) -> float:
    """The deviance that the flagged stacks explain; negative if they moved against the finding."""
    return float(noise.shifts(stacks.cost_of(is_counted)).fit * np.sign(found.errors))


def _narrowed(stacks: Stacks, noise: Noise, found: FunctionFinding) -> FunctionFinding:
    """Go down from a function to its own code or to one callee, while that explains the change about as well."""
    enough = _fit(stacks, noise, found.stacks, found) - _NARROWING_MARGIN
    while found.extent != Extent.SELF:
        callees = stacks.callees_at(stacks.last_frames(stacks.frames == found.function))
        # After a function's innermost frame, it cannot be the callee. So its own row is free for its own code.
        parts = np.where(callees == NOBODY, found.function, callees)
        fits = noise.shifts(stacks.cost_by(parts, found.stacks)).fit * np.sign(found.errors)
        best = int(fits.argmax())
        if fits[best] < enough or fits[best] <= 0:
            break
        extent = Extent.SELF if best == found.function else Extent.CALLEES
        found = found._replace(function=best, extent=extent, stacks=found.stacks & (parts == best))
    return found


def _own_caller(stacks: Stacks, noise: Noise, found: FunctionFinding, is_left: Mask) -> FunctionFinding:
    """In place of a library function, the project's function that changed its use of the library, if there is one."""
    if stacks.is_own[found.function]:
        return found
    sign = np.sign(found.errors)
    caller = int((noise.shifts(stacks.cost_by(stacks.own_leaves, found.stacks)).fit * sign).argmax())
    is_callers = is_left & (stacks.own_leaves == caller)
    entries = stacks.callees_at(stacks.last_own_frames)
    entry = int((noise.shifts(stacks.cost_by(entries, found.stacks & is_callers)).fit * sign).argmax())
    through_entry = is_callers & (entries == entry)
    # If the call as a whole fits worse, the change is inside the library, or comes through several callers.
    enough = _fit(stacks, noise, found.stacks, found) - _NARROWING_MARGIN
    if not through_entry.any() or _fit(stacks, noise, through_entry, found) < enough or is_harness(stacks.name(caller)):
        return found
    # A package may be the project itself, so its function keeps the blame unless the call is new or gone.
    is_on_both_sides = min(noise.shares(stacks.cost_of(through_entry))) > 0
    if is_on_both_sides and (stacks.owners[found.function] == Owner.PACKAGE or _is_driver(stacks, caller)):
        return found
    return found._replace(function=caller, extent=Extent.LIBRARIES, stacks=through_entry)


def is_harness(name: str) -> bool:
    """True for the name of a function that only runs the benchmark, such as `main` or a test."""
    return bool(re.search(_ENTRY_POINT, name) or re.search(TEST_FRAME, name))


def _is_driver(stacks: Stacks, function: int) -> bool:
    share = min(Noise.of(stacks).shares(stacks.cost_of(stacks_of(stacks, function, Extent.CALLEES))))
    return bool(share >= _DRIVER_SHARE)
