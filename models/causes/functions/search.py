"""Finding the functions whose cost changed.

Each candidate is the hypothesis "only these stacks changed". The one that fits the samples best is taken and its stacks
are set aside, and so on while one is beyond noise. The stacks that are left did not move, so they give the scale.
"""

import re
from enum import StrEnum
from typing import NamedTuple

import numpy as np
from scipy import special

from benchlake.models.arrays import Floats, Mask
from benchlake.models.causes.functions.benchmark_frames import TEST_FRAME
from benchlake.models.causes.functions.noise import Noise
from benchlake.models.causes.functions.stacks import NOBODY, Stacks
from benchlake.models.profiles.ownership import Owner

# The chance that noise alone gives a finding, over all the functions tried.
FALSE_FINDINGS = 0.01
MOST_FINDINGS = 6
# With fewer samples on a side, what is left is not searched further.
_FEWEST_LEFT = 20
# A part of a candidate replaces it unless its deviance is lower by this much: changes are more often small in extent.
_NARROWING_MARGIN = 3
# The garbage collector's and the compiler's own threads vary so many times more, in variance, than the program does.
_BACKGROUND_VARIANCE = 6
# "A rose" and "all but A fell" give the same shares. These log odds are for the first, or for the measured direction.
_ODDS_OF_A_RISE = 1.5
_ODDS_OF_MEASURED_DIRECTION = 6
# The totals count as evidence only as far as they agree with a candidate, down to this relative difference.
_CLOSEST_TOTALS = 0.01
# A function with this share of the cost is the program's driver, and blaming it says nothing.
_DRIVER_SHARE = 0.9
_ENTRY_POINT = r"^(?:<module>|\(anonymous in .*\.[cm]?js\)|(?:.*[.:])?main)$"


class Extent(StrEnum):
    """Which of a function's stacks count as its cost."""

    SELF = "self"
    LIBRARIES = "with libraries"
    CALLEES = "with callees"


class Finding(NamedTuple):
    function: int
    extent: Extent
    stacks: Mask
    """The stacks that changed. They may be only those of one of its callers."""
    errors: float
    """The move of their share, in standard errors, with its sign."""
    is_clear: bool = False


class Search(NamedTuple):
    findings: list[Finding]
    """Those beyond noise. If there is none, the nearest miss, unless no share moved at all."""
    scale: float
    """The cost after as a multiple of that before, if the other functions cost what they did."""
    threshold: float
    """The standard errors that a finding needs, with the dispersion and the number of functions allowed for."""


def search(stacks: Stacks, expected_scale: float, *, is_measured: bool) -> Search:
    """`expected_scale` is the measured cost after over that before, or else the ratio of the profiles' totals."""
    is_left = np.ones(len(stacks.weights), bool)
    leader = _best(stacks, is_left, expected_scale, is_measured)
    threshold = _threshold(stacks, ~leader.stacks if leader else is_left)
    findings = []
    found = leader
    while found and abs(found.errors) >= threshold:
        findings.append(found._replace(is_clear=True))
        is_left &= ~found.stacks
        if len(findings) == MOST_FINDINGS or Noise.of(stacks, is_left).fewest_samples < _FEWEST_LEFT:
            break
        before, after = Noise.of(stacks).shares(stacks.cost_of(is_left))
        found = _best(stacks, is_left, float(expected_scale * after / before), is_measured=False)
    before, after = Noise.of(stacks).shares(stacks.cost_of(is_left))
    scale = float(before / after) if before > 0 and after > 0 else expected_scale
    return Search(findings or ([leader] if leader else []), scale, threshold)


def stacks_of(stacks: Stacks, function: int, extent: Extent) -> Mask:
    """The stacks that count as a function's cost."""
    if extent == Extent.CALLEES:
        return stacks.holding(stacks.frames == function)
    return np.equal(stacks.leaves if extent == Extent.SELF else stacks.own_leaves, function)


def _threshold(stacks: Stacks, is_steady: Mask) -> float:
    noise = Noise.of(stacks)
    tried = max(1, np.count_nonzero(noise.is_sampled(stacks.inclusive_costs())))
    dispersion = noise.dispersion(stacks.cost_by(stacks.leaves, is_steady))
    return float(-special.ndtri(FALSE_FINDINGS / 2 / tried) * dispersion**0.5)


def _best(stacks: Stacks, is_left: Mask, expected_scale: float, is_measured: bool) -> Finding | None:
    """The candidate that best explains how the shares within the flagged stacks moved."""
    noise = Noise.of(stacks, is_left)
    tables = {
        Extent.SELF: stacks.cost_by(stacks.leaves, is_left),
        Extent.LIBRARIES: stacks.cost_by(stacks.own_leaves, is_left),
        Extent.CALLEES: stacks.inclusive_costs(is_left),
    }
    variances = _variance_factors(stacks)
    shifts = noise.shifts(np.concatenate(list(tables.values())))
    fits = shifts.fit / np.tile(variances, len(tables))

    def log_odds(row: int) -> float:
        implied = max(1 - shifts.before[row], 1e-9) / max(1 - shifts.after[row], 1e-9)
        agreement = -np.log1p((np.log(implied / expected_scale) / _CLOSEST_TOTALS) ** 2) / 2
        is_favoured = (fits[row] > 0) == (expected_scale >= 1 or not is_measured)
        odds = _ODDS_OF_MEASURED_DIRECTION if is_measured else _ODDS_OF_A_RISE
        return float(abs(fits[row]) / 2 + agreement + odds * is_favoured)

    # Rounding leaves a deviance far below this where nothing moved.
    rows = [int(row) for row in (fits.argmax(), fits.argmin()) if abs(fits[row]) > 1e-6]
    if not rows:
        return None
    row = max(rows, key=log_odds)
    family, function = divmod(row, len(stacks.functions))
    extent = list(tables)[family]
    found = Finding(function, extent, is_left & stacks_of(stacks, function, extent), float(shifts.errors[row]))
    found = _own_caller(stacks, noise, _narrowed(stacks, noise, found), is_left)
    return found._replace(errors=found.errors / variances[function] ** 0.5)


def _variance_factors(stacks: Stacks) -> Floats:
    """For each function, _BACKGROUND_VARIANCE if it mostly runs with none but the platform's code above it, else 1."""
    is_programs = stacks.holding(stacks.owners[stacks.frames] != Owner.PLATFORM)
    inside = stacks.inclusive_costs(is_programs).sum(axis=1)
    outside = stacks.inclusive_costs(~is_programs).sum(axis=1)
    return np.where((outside > inside) & inside.any(), _BACKGROUND_VARIANCE, 1.0)


def _fit(stacks: Stacks, noise: Noise, is_counted: Mask, found: Finding) -> float:
    """The deviance that the flagged stacks explain; negative if they moved against the finding."""
    return float(noise.shifts(stacks.cost_of(is_counted)).fit * np.sign(found.errors))


def _narrowed(stacks: Stacks, noise: Noise, found: Finding) -> Finding:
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


def _own_caller(stacks: Stacks, noise: Noise, found: Finding, is_left: Mask) -> Finding:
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
    if not through_entry.any() or _fit(stacks, noise, through_entry, found) < enough or _is_driver(stacks, caller):
        return found
    # A package may be the project itself, so its function keeps the blame unless the call is new or gone.
    is_on_both_sides = min(noise.shares(stacks.cost_of(through_entry))) > 0
    if stacks.owners[found.function] == Owner.PACKAGE and is_on_both_sides:
        return found
    return found._replace(function=caller, extent=Extent.LIBRARIES, stacks=through_entry)


def is_harness(name: str) -> bool:
    """True for the name of a function that only runs the benchmark, such as `main` or a test."""
    return bool(re.search(_ENTRY_POINT, name) or re.search(TEST_FRAME, name))


def _is_driver(stacks: Stacks, function: int) -> bool:
    share = min(Noise.of(stacks).shares(stacks.cost_of(stacks_of(stacks, function, Extent.CALLEES))))
    return bool(share >= _DRIVER_SHARE) or is_harness(stacks.name(function))
