"""Which function a change in cost comes from, by the profiles of a few runs on each side. docs/why.md has the rules."""

import math
from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

from benchlake.models.causes.cause import Cause
from benchlake.models.causes.functions.parts import cost_name
from benchlake.models.causes.functions.reasons import Reason, reason_for
from benchlake.models.causes.functions.stacks import Stacks
from benchlake.models.causes.functions.table import as_breakdown, function_table
from benchlake.models.causes.functions.verdict import Verdict, judge
from benchlake.models.causes.functions.wording import describe
from benchlake.models.profiles.profile import Profile

__all__ = ["ProfileSides", "cost_name", "explain_and_scale", "explain_profiles"]


class ProfileSides(NamedTuple):
    """The profiles in which a cause was found."""

    before: list[Profile]
    after: list[Profile]
    cost_ratio: float | None
    """The scale of the shares after: measured, or else found from the functions that did not move."""
    test_id: str
    lost: int = 0
    """How many more were compared, whose files are gone."""


def explain_profiles(before: Sequence[Profile], after: Sequence[Profile], cost_ratio: float | None = None) -> Cause:
    """The function to blame for the difference between two sides, or else why there is none. Each profile is one run.

    `cost_ratio` is the measured cost of an operation after, divided by that before: above 1 for a slowdown.
    """
    return explain_and_scale(before, after, cost_ratio)[0]


def explain_and_scale(
    before: Sequence[Profile], after: Sequence[Profile], cost_ratio: float | None = None
) -> tuple[Cause, float | None]:
    """As `explain_profiles`, with the scale that it used. That is None if the profiles cannot be compared."""
    before = [profile for profile in before if len(profile.stacks)]
    after = [profile for profile in after if len(profile.stacks)]
    if not before or not after:
        return Cause("One side has no samples, so the profiles cannot tell."), None
    costs = sorted(set(map(cost_name, [*before, *after])))
    if len(costs) > 1:
        return Cause(f"Profiles of {' and of '.join(costs)} cannot be compared."), None
    if cost_ratio is not None and not 0 < cost_ratio < math.inf:
        cost_ratio = None
    stacks = Stacks.of(before, after)
    if not stacks.has_common_function:
        return Cause("The two sides have no function in common, so they seem to be of different programs."), None
    verdict = judge(stacks, cost_ratio, _totals_ratio(before, after))
    return _as_cause(verdict, costs[0]), verdict.scale


def _totals_ratio(before: Sequence[Profile], after: Sequence[Profile]) -> float:
    """The mean total after over that before. It is 1 if the profiles' units differ."""
    if len({profile.unit for profile in [*before, *after]}) > 1:
        return 1.0
    return fmean(profile.total for profile in after) / fmean(profile.total for profile in before)


def _as_cause(verdict: Verdict, cost: str) -> Cause:
    suspect = verdict.suspect
    reason = reason_for(verdict, suspect) if suspect else Reason("", ())
    name, file = verdict.stacks.functions.row(suspect.finding.function) if suspect else (None, None)
    breakdown = as_breakdown(function_table(verdict), cost)
    return Cause(describe(verdict, reason.text, cost), name, breakdown, file, reason.callers)
