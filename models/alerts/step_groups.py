"""Grouping, step 3: the steps, one moment at a time."""

import numpy as np

from benchlake.models.alerts.candidates import NO_SUSPECT, Candidates, Group
from benchlake.models.alerts.scope import FEWEST_FOR_SCOPE, PRECISE
from benchlake.models.alerts.significance import FALSE_ALERTS
from benchlake.models.arrays import Mask, Positions

# A change with this many times the evidence that luck can give needs no support, so it lends none to faint ones.
STANDS_ALONE = 2


def take_steps(candidates: Candidates, is_free: Mask) -> list[Group]:
    """Group all free changes, starting with the moment that most of them share. They are cleared in `is_free`."""
    groups = []
    while is_free.any():
        moment, _ = candidates.likeliest.at(is_free).busiest()
        group = _group_at(candidates, is_free, moment)
        is_free[group.rows] = False
        groups.append(group)
    return groups


def _group_at(candidates: Candidates, is_free: Mask, moment: float) -> Group:
    """The changes at this moment, narrowed to the part of the lab that moved, with those that noise misplaced."""
    core = _one_per_series(candidates, np.flatnonzero(is_free & candidates.plausible.holds(moment)), moment)
    if scope := candidates.scope_of(core, moment, moment):
        is_related = scope.inside[candidates.test]
        core = core[is_related[core]]
    else:
        core = _without_coincidences(candidates, core)
        is_related = candidates.in_tests_of(core)
        if (suspect := candidates.suspect_of(core)) != NO_SUSPECT:
            is_related |= candidates.suspect == suspect
    misplaced = np.flatnonzero(is_free & is_related & candidates.nearby.holds(moment))
    rows = _one_per_series(candidates, np.union1d(core, misplaced), moment)
    return Group(rows[~_moved_at_another_moment(candidates, rows, moment)], scope)


def _one_per_series(candidates: Candidates, rows: Positions, moment: float) -> Positions:
    """Of each series' changes among these, the one nearest to the moment."""
    windows = candidates.likeliest.at(rows)
    distance = np.maximum(windows.opens - moment, moment - windows.closes)
    return candidates.first_of_each_series(rows, distance)


def _without_coincidences(candidates: Candidates, rows: Positions) -> Positions:
    """The changes of the tests that add to the evidence. With no scope in common, the weaker ones merely coincide."""
    evidence = candidates.evidence[rows]
    least = candidates.strongest(rows).least_evidence
    are_few = candidates.tests_of(rows[evidence >= least]).sum() < FEWEST_FOR_SCOPE
    beyond_luck = np.log(candidates.background.search_space.series / FALSE_ALERTS)
    if are_few and evidence.max() > STANDS_ALONE * beyond_luck:
        least = max(least, beyond_luck)
    return rows[candidates.in_tests_of(rows[evidence >= least])[rows]]


def _moved_at_another_moment(candidates: Candidates, rows: Positions, moment: float) -> Mask:
    """For each of these changes, whether it is in a whole part of the lab that moved a run earlier or later.

    Noise misplaces changes in any tests. So where the misplaced ones have a scope, they are a change of their own.
    """
    nothing = np.zeros(len(rows), bool)
    windows = candidates.likeliest.at(rows)
    is_now = windows.holds(moment)
    if is_now.all():
        return nothing
    other_moment, _ = windows.at(~is_now).busiest()
    is_then = windows.holds(other_moment)
    tests_now = candidates.tests_of(rows[is_now & ~is_then])
    tests_then = candidates.tests_of(rows[is_then & ~is_now])
    if min(tests_now.sum(), tests_then.sum()) < FEWEST_FOR_SCOPE:
        return nothing
    scope = candidates.scope_against(tests_then, tests_now)
    if not (scope.terms and scope.is_precise and scope.moved >= PRECISE * tests_then.sum()):
        return nothing
    is_inside: Mask = scope.inside[candidates.test[rows]]
    return nothing if is_inside.all() else is_inside
