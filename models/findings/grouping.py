"""Findings, step 3: the placed tests are split and joined by their suspects and sizes, as an alert's changes are."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from typing import NamedTuple

import numpy as np

from benchlake.models.alerts.candidates import NO_SUSPECT, Group
from benchlake.models.alerts.controls import MetricKind
from benchlake.models.alerts.joining import split_by_suspect
from benchlake.models.alerts.scope import WORD_TRAIT
from benchlake.models.alerts.sizes import SPREAD_QUANTILES, split_by_size
from benchlake.models.arrays import Positions
from benchlake.models.findings.moves import MovedTests
from benchlake.models.findings.nesting import LEAST_FACTOR, by_magnitude
from benchlake.models.findings.placing import PlacedTests
from benchlake.models.findings.witnesses import with_inherited

MOST_ALONE = 5
"""So many single tests can be findings of their own. More than that are a scatter, however clear each is."""
OUTSTANDING_FACTOR = 2.5
"""A single test stands out among the scattered ones if it moved so many times as far as their median."""
SAME_SIZE = 0.12
"""Two neighbouring scopes have one cause if their sizes are within this share of each other."""


class Grouped(NamedTuple):
    """Each moved test is in exactly one of these. They hold places in `MovedTests.candidates`."""

    groups: list[Group]
    scattered: Positions


def group_tests(moved: MovedTests, placed: PlacedTests, suspects: Positions) -> Grouped:
    """The groups that become findings. `suspects` has an item for each moved test, as `Candidates.suspect` has."""
    candidates = replace(moved.candidates, suspect=with_inherited(moved, placed, suspects))
    moved = replace(moved, candidates=candidates)
    groups = [part for group in placed.groups for part in split_by_suspect(candidates, group) if len(part.rows)]
    groups = [part for group in groups for part in _split_vague(moved, group)]
    groups = _join_by_suspect(moved, _join_neighbours(moved, groups))
    groups, outliers = _take_back(moved, groups, placed.outliers)
    groups, loose = _with_loose_suspects(moved, groups, placed.loose)
    alone = [*_largest(moved, _by_name(moved, outliers)), *_standing_alone(moved, loose)]
    scattered = np.setdiff1d(np.concatenate([loose, outliers]), np.concatenate([loose[:0], *alone]))
    return Grouped([*groups, *map(Group, alone)], scattered)


def _with_loose_suspects(moved: MovedTests, groups: list[Group], loose: Positions) -> tuple[list[Group], Positions]:
    """Join the tests in no scope that share a suspect with a group or with each other. Also returns the rest."""
    suspects = moved.candidates.suspect[loose]
    named = [Group(loose[suspects == suspect]) for suspect in np.unique(suspects[suspects >= 0])]
    joined = _join_by_suspect(moved, [*groups, *named])
    groups = [group for group in joined if len(group.rows) > 1 or group.rows[0] not in loose]
    return groups, np.setdiff1d(loose, np.concatenate([loose[:0], *_rows_of(groups)]))


def _rows_of(groups: Sequence[Group]) -> list[Positions]:
    return [group.rows for group in groups]


def _split_vague(moved: MovedTests, group: Group) -> list[Group]:
    """The whole lab, or a word that several areas share, may hold two causes that only their sizes tell apart."""
    is_vague = not group.scope or all(name.startswith(WORD_TRAIT) for name in group.scope.terms)
    return split_by_size(moved.candidates, group) if is_vague else [group]


def _join_neighbours(moved: MovedTests, groups: list[Group]) -> list[Group]:
    """Join groups of one size and suspect, if their scopes share a term or are two values of one trait."""
    kept: list[Group] = []
    for group in groups:
        for place, other in enumerate(kept):
            if _are_neighbours(moved, group, other):
                kept[place] = Group(np.union1d(other.rows, group.rows), other.scope)
                break
        else:
            kept.append(group)
    return kept


def _are_neighbours(moved: MovedTests, first: Group, second: Group) -> bool:
    if not (first.scope and second.scope):
        return False
    terms = first.scope.terms
    shares_term = any(terms.get(name) == values for name, values in second.scope.terms.items())
    has_one_trait = len(terms) == 1 and terms.keys() == second.scope.terms.keys()
    if not (shares_term or has_one_trait):
        return False
    small, large = sorted(moved.typical_size(group.rows) for group in (first, second))
    suspects = {moved.candidates.suspect_of(group.rows) for group in (first, second)}
    return large - small <= SAME_SIZE * large and len(suspects) == 1


def _join_by_suspect(moved: MovedTests, groups: list[Group]) -> list[Group]:
    """One group for each suspect, and the groups that have none."""
    by_suspect = defaultdict(list)
    for group in groups:
        by_suspect[moved.candidates.suspect_of(group.rows)].append(group)
    return [*by_suspect.pop(NO_SUSPECT, []), *map(Group.union, by_suspect.values())]


def _take_back(moved: MovedTests, groups: list[Group], outliers: Positions) -> tuple[list[Group], Positions]:
    """Put each outlier into the group with its suspect, unless it is far larger than that whole group too."""
    candidates = moved.candidates
    kept = []
    for group in groups:
        suspect = candidates.suspect_of(group.rows)
        reach = LEAST_FACTOR * np.quantile(np.nan_to_num(candidates.size[group.rows]), SPREAD_QUANTILES[1])
        is_own = (suspect != NO_SUSPECT) & (candidates.suspect[outliers] == suspect)
        is_own &= candidates.size[outliers] < reach
        kept.append(Group(np.union1d(group.rows, outliers[is_own]), group.scope))
        outliers = outliers[~is_own]
    return kept, outliers


def _by_name(moved: MovedTests, rows: Positions) -> list[Positions]:
    """These tests by name, kind of metric and magnitude. One test's variants and testbeds are one story."""
    keys = moved.name[rows] * len(MetricKind) + moved.kind[rows]
    return [part for key in np.unique(keys) for part in by_magnitude(moved, rows[keys == key])]


def _standing_alone(moved: MovedTests, loose: Positions) -> list[Positions]:
    """The tests in no group that chance cannot explain, or if those are many, the ones that moved far more."""
    if not len(loose):
        return []
    stories = _by_name(moved, loose)
    is_clear = np.array([moved.is_beyond_luck(rows).any() for rows in stories])
    is_main = np.array([moved.kind[rows[0]] == moved.kind[loose].min() for rows in stories])
    sizes = np.array([moved.typical_size(rows) for rows in stories])
    stands_out = is_main & (sizes >= OUTSTANDING_FACTOR * np.quantile(sizes[is_main], 0.5, method="lower"))
    if is_clear.sum() <= MOST_ALONE:
        stands_out |= is_clear
    return _largest(moved, list(compress(stories, stands_out)))


def _largest(moved: MovedTests, stories: list[Positions]) -> list[Positions]:
    return sorted(stories, key=moved.typical_size, reverse=True)[:MOST_ALONE]
