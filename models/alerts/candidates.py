"""The changes that are being grouped, and what every step of the grouping asks of them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from benchlake.models.alerts.scope import FEWEST_FOR_SCOPE, Scope, Trait, find_scope
from benchlake.models.alerts.significance import SearchSpace, Subset, strongest_subset
from benchlake.models.alerts.windows import Windows
from benchlake.models.arrays import Floats, Mask, Positions

NO_SUSPECT = -1
"""The change has evidence, such as telemetry, and nothing stands out in it."""
NO_EVIDENCE = -2
# Noise hides the suspect in many single series, so a group's suspect need not lead in most of them.
LEAST_SUSPECT_SHARE = 1 / 3


class Background(NamedTuple):
    """All tests of the lake, against which the changes are judged."""

    family: Positions
    """For each test, a number for the broadest part of the lab that it is in."""
    suite: Positions
    """For each test, a number for its suite, or for its area if it is one of CSIT's."""
    site: Positions
    """For each test, a number for its job and testbed."""
    traits: Callable[[Mask], Mapping[str, Trait]]
    """What the flagged tests might have in common."""
    steady_tests: Callable[[Positions, float, float], Mask]
    """The tests that clearly did not move as these changes did, between two times."""
    search_space: SearchSpace


@dataclass
class Group:
    rows: Positions
    """Its changes, as places in the arrays of Candidates."""
    scope: Scope | None = None
    """The part of the lab that it is nearly all of."""
    is_drift: bool = False
    is_confirmed: bool = False

    @staticmethod
    def union(steps: Sequence["Group"]) -> "Group":
        """One group of these steps. It is confirmed if any of them is."""
        rows = np.sort(np.concatenate([group.rows for group in steps]))
        return Group(rows, is_confirmed=any(group.is_confirmed for group in steps))


@dataclass(frozen=True)
class Candidates:
    """Each array has one item a change. The methods take `rows`, which are places in those arrays."""

    series: Positions
    test: Positions
    likeliest: Windows
    """From the last good run to the first bad one."""
    plausible: Windows
    """Wide enough for every run that could be the first bad one."""
    nearby: Windows
    """Two runs wider again, since an outlier beside a step can misplace it."""
    far: Windows
    """As far as a step that is nearly lost in the noise may be placed off."""
    size: Floats
    """The logarithm of the factor by which it changed, without its sign. NaN for a count, and from or to zero."""
    evidence: Floats
    """The log-likelihood ratio of a change against none."""
    confirmed: Mask
    drift: Mask
    ramp: Floats
    """How much better a ramp fits than a step, in log-likelihood. Not finite for a step too large to doubt."""
    sharp: Mask
    """Whether it is clearly a step, and so no part of a drift."""
    suspect: Positions
    """A number for the suspect that alone explains it, or NO_SUSPECT or NO_EVIDENCE."""
    background: Background

    def tests_of(self, rows: Positions) -> Mask:
        """For each test of the lake, whether one of these changes is in it."""
        flags = np.zeros(len(self.background.family), bool)
        flags[self.test[rows]] = True
        return flags

    def in_tests_of(self, rows: Positions) -> Mask:
        """For each change, whether it is in the same test as one of these."""
        return np.isin(self.test, self.test[rows])

    def shares_series(self, rows: Positions, others: Positions) -> Mask:
        """For each of `rows`, whether its series has a change among the others. A group takes one of each series."""
        return np.isin(self.series[rows], self.series[others])

    def first_of_each_series(self, rows: Positions, ranks: Floats) -> Positions:
        """Of each series' changes among these, the one with the lowest rank."""
        ranked = rows[np.argsort(ranks, kind="stable")]
        _, first = np.unique(self.series[ranked], return_index=True)
        return np.sort(ranked[first])

    def scope_of(self, rows: Positions, start: float, end: float) -> Scope | None:
        """The part of the lab in which these changes are nearly all tests that could show one, if there is such."""
        moved = self.tests_of(rows)
        if moved.sum() < FEWEST_FOR_SCOPE:
            return None
        steady = self.background.steady_tests(rows, start, end)
        scope = self.scope_against(moved, steady)
        return scope if scope.is_precise and scope.moved >= FEWEST_FOR_SCOPE else None

    def scope_against(self, tests: Mask, others: Mask) -> Scope:
        """What best tells these tests from the others. A test that is in both counts as one of `tests`."""
        return find_scope(self.background.traits(tests), tests, others & ~tests)

    def suspect_of(self, rows: Positions) -> int:
        """The commonest suspect of these changes, if enough of those with evidence name it; else NO_SUSPECT."""
        suspects = self.suspect[rows]
        named, counts = np.unique(suspects[suspects >= 0], return_counts=True)
        if not len(named) or counts.max() < LEAST_SUSPECT_SHARE * (suspects != NO_EVIDENCE).sum():
            return NO_SUSPECT
        return int(named[counts.argmax()])

    def strongest(self, rows: Positions, *, at_given_moment: bool = False) -> Subset:
        """The best subset of these changes. A test's metrics move together, so only its clearest one counts."""
        tests, test_of_row = np.unique(self.test[rows], return_inverse=True)
        evidence = np.full(len(tests), -np.inf)
        np.maximum.at(evidence, test_of_row, self.evidence[rows])
        space = self.background.search_space
        return strongest_subset(evidence, space._replace(moments=1) if at_given_moment else space)

    def is_significant(self, rows: Positions, *, at_given_moment: bool = False) -> bool:
        """True if these changes together are more than chance would give."""
        return self.strongest(rows, at_given_moment=at_given_moment).surplus > 0
