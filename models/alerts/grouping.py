"""Which changes of one direction have one cause.

The moment that most changes share is taken first. The changes at it are narrowed to the part of the lab that moved,
parted by their suspects, and set aside; the rest wait for a moment of their own. In the end, groups of one moment
that nothing tells apart are joined, and those that chance could explain are dropped.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from benchlake.models.alerts.scope import PRECISE, Scope, Trait, find_scope
from benchlake.models.alerts.significance import FALSE_ALERTS, Search, strongest
from benchlake.models.alerts.windows import busiest
from benchlake.models.arrays import Floats, Mask, Positions

FEWEST_FOR_SCOPE = 5
"""Fewer tests than this have something in common by luck."""
NO_SUSPECT = -1
NO_TELEMETRY = -2
# A step that fits this much better than a ramp (in log-likelihood) is no part of a drift.
CLEARLY_A_STEP = -6


class Changes(NamedTuple):
    """Each array has one item a change. Windows are pairs of arrays: when they open and when they close."""

    series: Positions
    test: Positions
    """Metrics of one test move together, so together they count as one piece of evidence."""
    likeliest: tuple[Floats, Floats]
    plausible: tuple[Floats, Floats]
    nearby: tuple[Floats, Floats]
    """Two runs wider, where an outlier beside the step may have misplaced it."""
    evidence: NDArray[np.float64]
    confirmed: Mask
    drift: Mask
    ramp: NDArray[np.float64]
    suspect: Positions
    """The graph node that alone explains it, or NO_SUSPECT or NO_TELEMETRY."""


class Lab(NamedTuple):
    tests: int
    traits: Callable[[Mask], Mapping[str, Trait]]
    """What these tests might have in common."""
    steady_tests: Callable[[Positions, float, float], Mask]
    """The tests that clearly did not move as these changes did, between two times."""
    search: Search


@dataclass
class Group:
    rows: Positions
    scope: Scope | None = None
    """The part of the lab that it is nearly all of."""
    is_drift: bool = False
    is_confirmed: bool = False


def group_changes(changes: Changes, lab: Lab) -> list[Group]:
    grouping = _Grouping(changes, lab)
    groups = [*grouping.drifts(), *grouping.joined(list(grouping.steps()))]
    return [judged for group in groups if (judged := grouping.judged(group))]


class _Grouping:
    def __init__(self, changes: Changes, lab: Lab) -> None:
        self._changes = changes
        self._lab = lab
        self._is_free = np.ones(len(changes.series), bool)

    def drifts(self) -> Iterator[Group]:
        """Noisy series show a drift as a step at some time within it, so drifts claim their changes first."""
        changes = self._changes
        waiting = self._changes.drift.copy()
        while (waiting := waiting & self._is_free).any():
            moment, _ = self._window(np.flatnonzero(waiting), changes.plausible)
            core = np.flatnonzero(waiting & _holds(changes.plausible, moment))
            waiting[core] = False
            start, end = (float(np.median(side[core])) for side in changes.plausible)
            scope = self._scope(core, start, end)
            during = self._is_free & (changes.plausible[0] <= end) & (changes.plausible[1] >= start)
            related = scope.inside[changes.test] if scope else np.isin(changes.test, changes.test[core])
            near = self._is_free & (changes.nearby[0] <= end) & (changes.nearby[1] >= start)
            if self._agree_on_a_moment(np.flatnonzero(near & ~changes.drift), core):
                continue
            rows = np.flatnonzero(during & related & (changes.ramp > CLEARLY_A_STEP))
            if scope:
                waiting[core] = ~related[core]
            self._is_free[rows] = False
            yield Group(rows, scope, is_drift=True)

    def steps(self) -> Iterator[Group]:
        changes = self._changes
        while len(free := np.flatnonzero(self._is_free)):
            moment, _ = self._window(free, changes.likeliest)
            core = self._one_per_series(np.flatnonzero(self._is_free & _holds(changes.plausible, moment)), moment)
            scope = self._scope(core, moment, moment)
            if scope:
                related = scope.inside[changes.test]
                core = core[related[core]]
            else:
                core = self._worth_their_place(core)
                related = np.isin(changes.test, changes.test[core]) | self._share_a_suspect(core)
            misplaced = np.flatnonzero(self._is_free & related & _holds(changes.nearby, moment))
            rows = self._one_per_series(np.union1d(core, misplaced), moment)
            rows = rows[~self._have_their_own_moment(rows, moment)]
            self._is_free[rows] = False
            for part in self._by_suspect(rows):
                is_drift = bool(changes.drift[part].all())
                yield Group(part, scope, is_drift=is_drift)

    def joined(self, groups: list[Group]) -> list[Group]:
        kept: list[tuple[Group, tuple[float, float], int]] = []
        for group in sorted(groups, key=lambda each: -len(each.rows)):
            window = self._window(group.rows, self._changes.likeliest)
            suspect = self._suspect(group.rows)
            for larger, (start, end), its_suspect in kept:
                if start <= window[1] and window[0] <= end:
                    is_part = self._are_alike(larger, its_suspect, group, suspect)
                else:
                    is_part = suspect == its_suspect and self._could_be_at(group, start)
                if is_part or self._strayed(group, larger):
                    larger.rows = np.union1d(larger.rows, group.rows)
                    break
            else:
                kept.append((group, window, suspect))
        return [group for group, _, _ in kept]

    def judged(self, group: Group) -> Group | None:
        """A group that only its newest runs make significant is unconfirmed; there, no moment was searched for."""
        confirmed = group.rows[self._changes.confirmed[group.rows]]
        is_mostly_new = len(confirmed) < len(group.rows) / 10
        if not is_mostly_new and self._strongest(confirmed, self._lab.search)[0] > 0:
            group.is_confirmed = True
            return group
        newest = np.setdiff1d(group.rows, confirmed)
        return group if self._strongest(newest, self._lab.search._replace(moments=1))[0] > 0 else None

    def _are_alike(self, larger: Group, its_suspect: int, smaller: Group, suspect: int) -> bool:
        if suspect >= 0 or its_suspect >= 0:
            return suspect == its_suspect
        is_scattered = smaller.scope is None and len(np.unique(self._changes.test[smaller.rows])) >= FEWEST_FOR_SCOPE
        return is_scattered and self._strongest(smaller.rows, self._lab.search)[0] > 0

    def _could_be_at(self, group: Group, moment: float) -> bool:
        """Faint steps are placed so loosely that a run's difference tells nothing apart. Mere chance joins nothing."""
        is_real = self._strongest(group.rows, self._lab.search._replace(moments=1))[0] > 0
        return is_real and bool(_holds(self._changes.plausible, moment)[group.rows].mean() > 0.5)

    def _strayed(self, smaller: Group, larger: Group) -> bool:
        """A step that is lost in the noise can be placed weeks off, by a few series that have no other sign of it."""
        changes = self._changes
        rows = smaller.rows
        if larger.scope is None or len(rows) >= FEWEST_FOR_SCOPE or not larger.scope.inside[changes.test[rows]].all():
            return False
        # Only a step of a few noise widths is ever weighed against a ramp.
        are_faint = np.isfinite(changes.ramp[rows]).all() and np.isfinite(changes.ramp[larger.rows]).mean() > 0.9
        return bool(are_faint and not np.isin(changes.series[rows], changes.series[larger.rows]).any())

    def _scope(self, rows: Positions, start: float, end: float) -> Scope | None:
        moved = self._tests(rows)
        if moved.sum() < FEWEST_FOR_SCOPE:
            return None
        scope = find_scope(self._lab.traits(moved), moved, self._lab.steady_tests(rows, start, end) & ~moved)
        return scope if scope.is_precise and scope.moved >= FEWEST_FOR_SCOPE else None

    def _have_their_own_moment(self, rows: Positions, moment: float) -> Mask:
        """Noise misplaces changes anywhere. A whole part of the lab that is a run off had a change of its own."""
        is_now = _holds(self._changes.likeliest, moment)[rows]
        if is_now.all():
            return ~is_now
        other, _ = self._window(rows[~is_now], self._changes.likeliest)
        is_then = _holds(self._changes.likeliest, other)[rows]
        now = self._tests(rows[is_now & ~is_then])
        then = self._tests(rows[is_then & ~is_now])
        if min(now.sum(), then.sum()) < FEWEST_FOR_SCOPE:
            return np.zeros(len(rows), bool)
        scope = find_scope(self._lab.traits(then), then, now & ~then)
        is_apart = bool(scope.terms) and scope.is_precise and scope.moved >= PRECISE * then.sum()
        is_theirs = scope.inside[self._changes.test[rows]] & is_apart
        return is_theirs & ~is_theirs.all()

    def _by_suspect(self, rows: Positions) -> Iterator[Positions]:
        """Part the rows if different nodes clearly explain different tests. The others follow tests like them."""
        suspects = self._changes.suspect[rows]
        tests = self._changes.test[rows]
        named = suspects >= 0
        nodes, counts = np.unique(np.unique(np.stack([suspects, tests])[:, named], axis=1)[0], return_counts=True)
        is_established = counts >= (1 if counts.sum() < FEWEST_FOR_SCOPE else max(2, 0.02 * counts.sum()))
        is_left = np.ones(len(rows), bool)
        if named.sum() >= (suspects == NO_SUSPECT).sum() / 2:
            for node in nodes[is_established][np.argsort(counts[is_established], kind="stable")][:-1]:
                own, others = (
                    self._tests(rows[is_left & flags]) for flags in (suspects == node, named & (suspects != node))
                )
                scope = find_scope(self._lab.traits(own), own, others & ~own)
                is_like = own[tests] | (scope.inside[tests] if scope.is_precise and scope.terms else False)
                is_taken = is_left & ((suspects == node) | (~named & is_like))
                is_left &= ~is_taken
                yield rows[is_taken]
        yield rows[is_left]

    def _suspect(self, rows: Positions) -> int:
        suspects = self._changes.suspect[rows]
        nodes, counts = np.unique(suspects[suspects >= 0], return_counts=True)
        is_common = len(nodes) and counts.max() >= (suspects != NO_TELEMETRY).sum() / 3
        return int(nodes[counts.argmax()]) if is_common else NO_SUSPECT

    def _share_a_suspect(self, rows: Positions) -> Mask:
        suspect = self._suspect(rows)
        return np.asarray((self._changes.suspect == suspect) & (suspect >= 0))

    def _agree_on_a_moment(self, steps: Positions, drifts: Positions) -> bool:
        """Among many series that take one step, noise makes a few look like ramps."""
        area = self._lab.traits(self._tests(drifts))["area"].codes[self._changes.test]
        kin = steps[np.isin(area[steps], area[drifts])]
        if not len(kin):
            return False
        moment, _ = self._window(kin, self._changes.likeliest)
        return bool(_holds(self._changes.likeliest, moment)[kin].sum() > max(4 * len(drifts), len(kin) / 3))

    def _worth_their_place(self, rows: Positions) -> Positions:
        """Without a scope to vouch for them, weak changes beside a strong one are only coincidence."""
        evidence = self._changes.evidence[rows]
        (_, least) = self._strongest(rows, self._lab.search)
        if self._tests(rows[evidence >= least]).sum() < FEWEST_FOR_SCOPE:
            beyond_luck = np.log(self._lab.search.series / FALSE_ALERTS)
            least = max(least, beyond_luck) if evidence.max() > 2 * beyond_luck else least
        return rows[np.isin(self._changes.test[rows], self._changes.test[rows[evidence >= least]])]

    def _strongest(self, rows: Positions, search: Search) -> tuple[float, float]:
        tests, test_of_row = np.unique(self._changes.test[rows], return_inverse=True)
        evidence = np.full(len(tests), -np.inf)
        np.maximum.at(evidence, test_of_row, self._changes.evidence[rows])
        return strongest(evidence, search)

    def _one_per_series(self, rows: Positions, moment: float) -> Positions:
        opens, closes = (side[rows] for side in self._changes.likeliest)
        nearest_first = rows[np.argsort(np.maximum(opens - moment, moment - closes), kind="stable")]
        return np.sort(nearest_first[np.unique(self._changes.series[nearest_first], return_index=True)[1]])

    def _window(self, rows: Positions, windows: tuple[Floats, Floats]) -> tuple[float, float]:
        return busiest(windows[0][rows], windows[1][rows])

    def _tests(self, rows: Positions) -> Mask:
        flags = np.zeros(self._lab.tests, bool)
        flags[self._changes.test[rows]] = True
        return flags


def _holds(windows: tuple[Floats, Floats], moment: float) -> Mask:
    return (windows[0] <= moment) & (moment <= windows[1])
