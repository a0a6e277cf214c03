"""Grouping, step 4: splitting a group between its suspects, and joining the groups that have one cause."""

from typing import NamedTuple

import numpy as np

from benchlake.models.alerts.candidates import NO_EVIDENCE, NO_SUSPECT, Candidates, Group
from benchlake.models.alerts.scope import FEWEST_FOR_SCOPE
from benchlake.models.arrays import Positions

# A group is split only if there are at least this many changes with a suspect for each whose evidence names none.
NAMED_PER_UNNAMED = 0.5
# In a large group, noise gives a wrong suspect to the odd test. A real one leads in this many, and in this share.
FEWEST_TESTS_OF_SUSPECT = 2
LEAST_SHARE_OF_SUSPECT = 0.02
# Where over this share of a group's steps are faint, some of its series will have been placed far off.
MOSTLY_FAINT = 0.9


def split_by_suspect(candidates: Candidates, group: Group) -> list[Group]:
    """One part for each suspect that clearly explains some tests. A test without one follows the tests like it."""
    rows = group.rows
    suspects = candidates.suspect[rows]
    tests = candidates.test[rows]
    is_named = suspects >= 0
    is_left = np.ones(len(rows), bool)
    parts = []
    # The commonest suspect comes last, and keeps whatever the others have not taken.
    for suspect in _clear_suspects(suspects, tests)[:-1]:
        is_own = suspects == suspect
        own_tests = candidates.tests_of(rows[is_left & is_own])
        scope = candidates.scope_against(own_tests, candidates.tests_of(rows[is_left & is_named & ~is_own]))
        like_own = own_tests | scope.inside if scope.is_precise and scope.terms else own_tests
        is_taken = is_left & (is_own | (~is_named & like_own[tests]))
        is_left &= ~is_taken
        parts.append(rows[is_taken])
    parts.append(rows[is_left])
    return [Group(part, group.scope, is_drift=bool(candidates.drift[part].all())) for part in parts]


def _clear_suspects(suspects: Positions, tests: Positions) -> list[int]:
    """The suspects that enough of these changes' tests name, the rarest first."""
    is_named = suspects >= 0
    if is_named.sum() < NAMED_PER_UNNAMED * (suspects == NO_SUSPECT).sum():
        return []
    suspect_and_test = np.unique(np.stack([suspects, tests])[:, is_named], axis=1)
    named, counts = np.unique(suspect_and_test[0], return_counts=True)
    total = counts.sum()
    fewest = 1 if total < FEWEST_FOR_SCOPE else max(FEWEST_TESTS_OF_SUSPECT, LEAST_SHARE_OF_SUSPECT * total)
    return [int(named[place]) for place in np.argsort(counts, kind="stable") if counts[place] >= fewest]


class _Placed(NamedTuple):
    """A group, with the window and the suspect that it had before any other joined it."""

    group: Group
    start: float
    end: float
    suspect: int


def join_alike(candidates: Candidates, groups: list[Group]) -> list[Group]:
    """Merge each group into the largest one that has the same cause, as far as anything tells."""
    kept: list[_Placed] = []
    for group in sorted(groups, key=lambda each: -len(each.rows)):
        start, end = candidates.likeliest.at(group.rows).busiest()
        smaller = _Placed(group, start, end, candidates.suspect_of(group.rows))
        far = candidates.far.at(group.rows)
        first = far.opens.min()
        last = far.closes.max()
        for larger in (each for each in kept if each.start <= last and each.end >= first):
            if _has_same_cause(candidates, smaller, larger) or _is_misplaced_part(candidates, group, larger.group):
                _join(candidates, group, larger.group)
            if not len(group.rows):
                break
        else:
            kept.append(smaller)
    return [placed.group for placed in kept]


def _join(candidates: Candidates, smaller: Group, larger: Group) -> None:
    """Move the smaller group's changes over, except those whose series has one there already.

    If most have, the groups are two successive changes of the same tests, and nothing moves.
    """
    is_second = candidates.shares_series(smaller.rows, larger.rows)
    if is_second.mean() < 0.5:
        larger.rows = np.union1d(larger.rows, smaller.rows[~is_second])
        smaller.rows = smaller.rows[is_second]


def _has_same_cause(candidates: Candidates, smaller: _Placed, larger: _Placed) -> bool:
    if smaller.suspect != larger.suspect:
        return False
    if _are_of_one_site(candidates, np.concatenate([smaller.group.rows, larger.group.rows])):
        start, end = candidates.plausible.at(larger.group.rows).busiest()
        may_coincide = candidates.plausible.at(smaller.group.rows).overlaps(start, end).mean() > 0.5
        return bool(may_coincide) and candidates.is_significant(smaller.group.rows, at_given_moment=True)
    if smaller.end < larger.start or larger.end < smaller.start:
        return _may_share_moment(candidates, smaller.group, larger.start)
    if smaller.suspect != NO_SUSPECT:
        return True
    # One moment and no suspects: a group with a scope of its own, or a few tests, may have moved for its own reason.
    group = smaller.group
    is_scattered = group.scope is None and len(np.unique(candidates.test[group.rows])) >= FEWEST_FOR_SCOPE
    return is_scattered and candidates.is_significant(group.rows)


def _are_of_one_site(candidates: Candidates, rows: Positions) -> bool:
    """True for changes of one job and testbed that have no telemetry. Only their sizes can tell them apart."""
    sites = candidates.background.site[candidates.test[rows]]
    return bool((sites == sites[0]).all() and (candidates.suspect[rows] == NO_EVIDENCE).all())


def _may_share_moment(candidates: Candidates, group: Group, moment: float) -> bool:
    """True if the group is significant by itself and most of its changes could lie at `moment`."""
    if not candidates.is_significant(group.rows, at_given_moment=True):
        return False
    return bool(candidates.plausible.at(group.rows).holds(moment).mean() > 0.5)


def _is_misplaced_part(candidates: Candidates, smaller: Group, larger: Group) -> bool:
    """True for a few faint steps inside the larger group's scope, in series that show no other sign of its change.

    A step that is nearly lost in the noise can be placed weeks off.
    """
    rows = smaller.rows
    if larger.scope is None or len(rows) >= FEWEST_FOR_SCOPE or not larger.scope.inside[candidates.test[rows]].all():
        return False
    is_faint = np.isfinite(candidates.ramp)  # only a step of a few noise widths is weighed against a ramp
    if not is_faint[rows].all() or is_faint[larger.rows].mean() <= MOSTLY_FAINT:
        return False
    return not candidates.shares_series(rows, larger.rows).any()
