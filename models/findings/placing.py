"""Findings, step 1: the tests that moved are placed in scopes, by their values alone."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from benchlake.models.alerts.candidates import Group
from benchlake.models.alerts.controls import MetricKind
from benchlake.models.alerts.scope import PRECISE, Scope
from benchlake.models.alerts.sizes import LEAST_FACTOR
from benchlake.models.arrays import Mask, Positions
from benchlake.models.findings.moves import MovedTests
from benchlake.models.findings.nesting import settle_overlaps, split_off_larger
from benchlake.models.findings.scopes import clearest_scope, exact_scopes

ROUNDS = 2
"""The scopes of the gains are known only after the first round, and may clear up those of the losses."""
MOST_SCOPES = 30
"""For each kind of metric and each direction. Nobody reads more, and the rest are listed as scattered."""
MOST_FOR_SIZES = 12
"""Among more changes than this, a few are sure to share something and to agree in size."""


class PlacedTests(NamedTuple):
    """Each moved test is in exactly one of the first three. They hold places in `MovedTests.candidates`."""

    groups: list[Group]
    outliers: Positions
    """These are in a scope, and moved far more than its other tests."""
    loose: Positions
    is_mixed: Mask
    """For each test of the lake, whether it is in several scopes. Its size and telemetry speak for none of them."""


def place_both_ways(worse: MovedTests, better: MovedTests) -> tuple[PlacedTests, PlacedTests]:
    """Place the worse and the better tests. Where a gain and a loss overlap, a test says nothing about either."""
    nobody = np.zeros(worse.responses.gain.shape[1], np.intp)
    gains: list[Group] = []
    in_losses = None
    for _ in range(ROUNDS):
        losses = _scoped_groups(worse, _scope_counts(gains, nobody) > 0)
        before = in_losses
        in_losses = _scope_counts(losses, nobody) > 0
        if before is None or not np.array_equal(before, in_losses):
            gains = _scoped_groups(better, in_losses)
        if not gains or not len(worse.kind):
            break
    in_several = _scope_counts([*_of_main_metrics(worse, losses), *_of_main_metrics(better, gains)], nobody) > 1
    return _placed(worse, losses, in_several), _placed(better, gains, in_several)


def _scoped_groups(moved: MovedTests, is_contested: Mask) -> list[Group]:
    """Take the clearest scope and its tests, again and again. Rates come first, and take their tests' latencies."""
    candidates = moved.candidates
    is_free = np.ones(len(candidates.test), bool)
    groups = []
    for kind in MetricKind:
        for _ in range(MOST_SCOPES):
            rows = np.flatnonzero(is_free & (moved.kind == kind))
            if len(rows) < 2:
                break
            steady = moved.steady(rows) & ~candidates.tests_of(np.flatnonzero(~is_free))
            if (scope := _next_scope(moved, rows, steady, is_contested)) is None:
                break
            is_taken = is_free & scope.inside[candidates.test] & ((moved.kind == kind) | scope.is_precise)
            groups.append(Group(np.flatnonzero(is_taken), scope))
            is_free &= ~is_taken
    return groups


def _next_scope(moved: MovedTests, rows: Positions, steady: Mask, is_contested: Mask) -> Scope | None:
    """The clearest scope among the tests that are in no scope of the other direction, or else among all."""
    tests = moved.candidates.tests_of(rows)
    scope = clearest_scope(moved.features, tests & ~is_contested, steady & ~is_contested)
    if scope is None and (tests & is_contested).any():
        scope = clearest_scope(moved.features, tests, steady)
    return scope or _whole_lab(moved, rows, steady) or _among_few(moved, rows, steady)


def _among_few(moved: MovedTests, rows: Positions, steady: Mask) -> Scope | None:
    """A part in which all tests clearly moved, and by about as much. A small lab has too few for counts to prove it."""
    clear = rows[moved.is_beyond_luck(rows)]
    if len(rows) > MOST_FOR_SIZES or len(clear) < 2:
        return None
    others = steady | moved.candidates.tests_of(np.setdiff1d(rows, clear))
    for scope in exact_scopes(moved.features, moved.candidates.tests_of(clear), others):
        sizes = moved.candidates.size[clear[scope.inside[moved.candidates.test[clear]]]]
        if sizes.max() <= LEAST_FACTOR * sizes.min():
            return scope
    return None


def _whole_lab(moved: MovedTests, rows: Positions, steady: Mask) -> Scope | None:
    """A scope without terms, if these are most of the compared tests and nearly all that could show the change."""
    compared = np.isfinite(moved.responses.gain[moved.kind[rows[0]]]).sum()
    is_whole = len(rows) > compared / 2 and len(rows) >= PRECISE * (len(rows) + steady.sum())
    return Scope({}, np.ones(len(steady), bool), len(rows), int(steady.sum())) if is_whole else None


def _of_main_metrics(moved: MovedTests, groups: Sequence[Group]) -> list[Group]:
    """The groups in which main metrics moved. A change in latency alone does not blur what a rate says."""
    return [group for group in groups if moved.kind[group.rows].min() == MetricKind.MAIN]


def _scope_counts(groups: Sequence[Group], nobody: Positions) -> Positions:
    """For each test, in how many of the groups' scopes it is. The whole lab does not count as one."""
    scopes = [group.scope.inside for group in groups if group.scope and group.scope.terms]
    return np.asarray(np.sum([nobody, *scopes], axis=0))


def _placed(moved: MovedTests, scoped: list[Group], in_several: Mask) -> PlacedTests:
    is_mixed = in_several.copy()
    is_loose = np.ones(len(moved.kind), bool)
    for group in scoped:
        is_loose[group.rows] = False
        tests = moved.candidates.test[group.rows]
        if in_several[tests].mean() > PRECISE:  # It has too few others to speak for it.
            is_mixed[tests] = False
    groups, outliers = split_off_larger(moved, settle_overlaps(moved, scoped, is_mixed), is_mixed)
    is_mixed[moved.candidates.test[outliers]] = False
    return PlacedTests(groups, outliers, np.flatnonzero(is_loose), is_mixed)
