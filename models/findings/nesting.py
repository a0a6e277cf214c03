"""Causes that meet in the same tests: scopes that overlap, and a larger change inside a smaller one."""

from collections.abc import Sequence

import numpy as np

from benchlake.models.alerts.candidates import Group
from benchlake.models.alerts.scope import FEWEST_FOR_SCOPE
from benchlake.models.arrays import Floats, Mask, Positions
from benchlake.models.comparison import scatter_of_most
from benchlake.models.findings.moves import MovedTests
from benchlake.models.findings.scopes import clearest_scope

# One cause costs some tests more than others. A test has a further one only if it moved this many times as far,
LEAST_FACTOR = 2
# and lies this many deviations out.
LEAST_DEVIATIONS = 5
FACTOR_AMONG_FEW = 3
"""A few tests have no deviation to go by, so their sizes must differ by more."""


def settle_overlaps(moved: MovedTests, groups: Sequence[Group], is_mixed: Mask) -> list[Group]:
    """Give each test that is in several scopes to the one with the largest change, which is most of its own."""
    owner = np.full(len(moved.kind), -1)
    for number, group in enumerate(groups):
        owner[group.rows] = number
    for number in np.argsort([_own_size(moved, group, is_mixed) for group in groups], kind="stable"):
        if (scope := groups[number].scope) and scope.is_precise:
            owner[(owner >= 0) & _holds(moved, groups[number])] = number
    settled = [Group(np.flatnonzero(owner == number), group.scope) for number, group in enumerate(groups)]
    return [group for group in settled if len(group.rows)]


def split_off_larger(moved: MovedTests, groups: Sequence[Group], is_mixed: Mask) -> tuple[list[Group], Positions]:
    """Take out of each group the tests that moved far more than its scopes explain, as its median would hide them.

    Those with a scope of their own become groups. The others are returned beside the groups.
    """
    explained = np.zeros(len(moved.kind))
    for group in groups:
        explained += _own_size(moved, group, is_mixed) * _holds(moved, group)
    found = []
    outliers = [moved.kind[:0]]
    for group in groups:
        larger = _far_larger(moved, group, explained)
        found.append(Group(np.setdiff1d(group.rows, larger), group.scope))
        ordinary = moved.candidates.tests_of(found[-1].rows)
        while len(larger) > 1 and (
            scope := clearest_scope(moved.features, moved.candidates.tests_of(larger), ordinary)
        ):
            is_inside = scope.inside[moved.candidates.test[larger]]
            found.append(Group(larger[is_inside], scope))
            larger = larger[~is_inside]
        outliers.append(larger)
    return found, np.concatenate(outliers)


def by_magnitude(moved: MovedTests, rows: Positions) -> list[Positions]:
    """A few tests in parts, the largest changes first, cut wherever the next change is far smaller."""
    sizes = np.nan_to_num(moved.candidates.size[rows], nan=moved.typical_size(rows))
    order = np.argsort(-sizes, kind="stable")
    ranked = sizes[order]
    return np.split(rows[order], np.flatnonzero(ranked[:-1] > FACTOR_AMONG_FEW * ranked[1:]) + 1)


def _holds(moved: MovedTests, group: Group) -> Mask:
    """For each moved test, whether it is in the group's scope, with the same kind of metric."""
    assert group.scope is not None
    is_held: Mask = group.scope.inside[moved.candidates.test] & (moved.kind == moved.kind[group.rows].min())
    return is_held


def _own_size(moved: MovedTests, group: Group, is_mixed: Mask) -> float:
    """The size of a group's change in the tests that are in no other scope, if it has such."""
    rows = group.rows[_holds(moved, group)[group.rows]]
    own = rows[~is_mixed[moved.candidates.test[rows]]]
    return _centre_and_deviation(moved, own if len(own) else rows)[0]


def _centre_and_deviation(moved: MovedTests, rows: Positions) -> tuple[float, float]:
    return scatter_of_most(np.nan_to_num(moved.candidates.size[rows], nan=moved.typical_size(rows)))


def _far_larger(moved: MovedTests, group: Group, explained: Floats) -> Positions:
    rows = group.rows[_holds(moved, group)[group.rows]]
    if len(rows) < FEWEST_FOR_SCOPE:
        largest, *smaller = by_magnitude(moved, rows)
        return largest if smaller else rows[:0]
    _, deviation = _centre_and_deviation(moved, rows)
    sizes = moved.candidates.size[rows]
    is_clear = sizes - explained[rows] > LEAST_DEVIATIONS * np.maximum(deviation, moved.errors(rows))
    is_larger = is_clear & (sizes >= LEAST_FACTOR * explained[rows])
    return rows[:0] if is_larger.all() else rows[is_larger]
