"""Findings, step 2: choosing the tests whose telemetry is read. Each run that is read costs a file."""

import numpy as np

from benchlake.models.alerts.candidates import NO_EVIDENCE
from benchlake.models.alerts.controls import MetricKind
from benchlake.models.arrays import Positions
from benchlake.models.findings.moves import MovedTests
from benchlake.models.findings.placing import PlacedTests

MOST_READ_WHOLE = 40
"""A larger group is read only in some variants of each test."""
VARIANTS_READ = 3
"""Enough to notice that a test's variants disagree."""


def witnesses(moved: MovedTests, placed: PlacedTests, site_ranks: Positions) -> Positions:
    """The moved tests to read, with one of each group among the first. `site_ranks` prefers some jobs and testbeds."""
    candidates = moved.candidates
    ranks = site_ranks[candidates.background.site[candidates.test]]
    is_mixed = placed.is_mixed[candidates.test]
    parts = [placed.outliers]
    for rows in (group.rows for group in placed.groups):
        ranked = rows[np.lexsort((ranks[rows], moved.kind[rows], is_mixed[rows]))]
        parts.append(ranked if len(rows) <= MOST_READ_WHOLE else ranked[_repeats(moved.name[ranked]) < VARIANTS_READ])
    # A side metric that moved alone is most often chance.
    loose = placed.loose
    parts.append(loose[(moved.kind[loose] == MetricKind.MAIN) | moved.is_beyond_luck(loose)])
    turns = np.concatenate([np.arange(len(part)) for part in parts])
    return np.concatenate(parts)[np.argsort(turns, kind="stable")]


def with_inherited(moved: MovedTests, placed: PlacedTests, suspects: Positions) -> Positions:
    """The suspects, with that of each test's read variants given to its others in the group, if those agree."""
    suspects = np.where(placed.is_mixed[moved.candidates.test], NO_EVIDENCE, suspects)
    for rows in (group.rows for group in placed.groups):
        _, names = np.unique(moved.name[rows], return_inverse=True)
        is_read = suspects[rows] != NO_EVIDENCE
        highest = np.full(len(rows), NO_EVIDENCE)
        lowest = np.full(len(rows), suspects.max())
        np.maximum.at(highest, names[is_read], suspects[rows[is_read]])
        np.minimum.at(lowest, names[is_read], suspects[rows[is_read]])
        inherits = ~is_read & (highest == lowest)[names]
        suspects[rows[inherits]] = highest[names[inherits]]
    return suspects


def _repeats(names: Positions) -> Positions:
    """For each name, how often it has come before."""
    order = np.argsort(names, kind="stable")
    repeats = np.empty(len(names), np.intp)
    repeats[order] = np.arange(len(names)) - np.searchsorted(names[order], names[order])
    return repeats
