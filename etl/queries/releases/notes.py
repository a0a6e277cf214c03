"""What a release's notes say: its known issues, the failures that nobody has explained, and its alerts."""

from collections.abc import Sequence
from datetime import datetime

import polars as pl

from benchlake.etl.queries.alerts import alerts
from benchlake.etl.queries.lab.failures import with_pattern
from benchlake.etl.queries.releases.versions import VERSION_KEYS, releases, settled_mask
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.etl.triage.board import Board
from benchlake.etl.triage.known_issues import KnownIssue, current, matches
from benchlake.models.dimensions import (
    VERSIONED,
)
from benchlake.models.selection import Selection
from benchlake.models.versions import version_key, without_build_tail

NEW = "new"
PREVIOUS = "previous"
FIXED = "fixed"
NOT_RETESTED = "not retested"
_TEST = ["testbed", "test_id"]
_ISSUES = pl.Schema(
    [
        *((name, pl.String) for name in ("standing", "id", "title", "bug", "testbeds")),
        *((name, pl.Int64) for name in ("tests", "failed")),
    ]
)
RELEASE_KEYS = ("release", "job", "stream", "branch", *VERSION_KEYS)
"""Filters that can only hold within one release."""


def release_issues(
    snapshot: Snapshot, release: str, selection: Selection, records: Sequence[KnownIssue]
) -> pl.DataFrame:
    """The issues that hit this release or the one before. The counts are of the later one that they hit.

    An issue is fixed only if a test that it hit has passed since; a test that was dropped proves nothing.
    """
    now = _results(snapshot, release, selection)
    passing = now.filter("passed").select(_TEST).cast(pl.String).unique()
    failed = _failed(snapshot, now)
    earlier = [_failed(snapshot, results) for results in earlier_releases(snapshot, release, selection).values()]
    rows = []
    for issue in current(records).values():
        hits = failed.filter(matches(issue))
        before = [each.filter(matches(issue)) for each in earlier]
        if len(hits):
            standing = PREVIOUS if any(map(len, before)) else NEW
        elif before and len(hits := before[-1]):
            standing = FIXED if len(hits.join(passing, _TEST, "semi", nulls_equal=True)) else NOT_RETESTED
        else:
            continue
        testbeds = ", ".join(hits["testbed"].drop_nulls().unique().sort())
        rows.append((standing, issue.id, issue.title, issue.bug or None, testbeds, hits.n_unique(_TEST), len(hits)))
    return pl.DataFrame(rows, _ISSUES, orient="row")


def unexplained_failures(
    snapshot: Snapshot, release: str, selection: Selection, records: Sequence[KnownIssue]
) -> pl.DataFrame:
    """pattern, testbeds, tests and failed, of the failures that match no known issue; the most common first."""
    failed = _failed(snapshot, _results(snapshot, release, selection))
    for issue in current(records).values():
        failed = failed.filter(~matches(issue))
    testbeds = pl.col("testbed").unique().sort().str.join(", ")
    groups = failed.group_by("pattern").agg(testbeds=testbeds, tests=pl.struct(_TEST).n_unique(), failed=pl.len())
    return groups.sort("failed", "pattern", descending=[True, False])


def release_alerts(snapshot: Snapshot, board: Board, release: str, selection: Selection) -> pl.DataFrame:
    """Rows of `alerts` that came in after the previous release's version, and no later than this one's.

    Where both releases tested one version, the dates of their runs decide.
    """
    ends = _ends(_results(snapshot, release, selection))
    starts = {
        program: end
        for results in earlier_releases(snapshot, release, selection).values()
        for program, end in _ends(results).items()
    }
    own = []
    for alert, index in board.alerts.select("id", "bad_result_index").rows():
        program, version, time = snapshot.results.select(VERSIONED.key, "dut_version", "start_time").row(index)
        place = _place(version, time)
        if program in ends and place <= ends[program] and (program not in starts or starts[program] < place):
            own.append(alert)
    return alerts(snapshot, board, selection.without("kind", *RELEASE_KEYS)).filter(pl.col("id").is_in(own))


def earlier_releases(snapshot: Snapshot, release: str, selection: Selection) -> dict[str, pl.DataFrame]:
    """The results of each that has some for the selection, oldest first."""
    known = releases(snapshot)
    anywhen = selection.without(*RELEASE_KEYS)
    found = {name: _results(snapshot, name, anywhen) for name in known[: known.index(release)]}
    return {name: results for name, results in found.items() if len(results)}


def _results(snapshot: Snapshot, release: str, selection: Selection) -> pl.DataFrame:
    return snapshot.results.filter(settled_mask(snapshot, selection.narrowed(release=release)))


def _failed(snapshot: Snapshot, results: pl.DataFrame) -> pl.DataFrame:
    return with_pattern(snapshot, results.filter(~pl.col("passed")).select(*_TEST, "message").cast(pl.String))


def _ends(results: pl.DataFrame) -> dict[str | None, tuple[str, datetime]]:
    """For each device under test, its newest version and when that last ran."""
    last = results.group_by(VERSIONED.key, "dut_version").agg(pl.col("start_time").max()).rows()
    return {program: _place(version, time) for program, version, time in sorted(last, key=lambda row: _place(*row[1:]))}


def _place(version: str | None, time: datetime) -> tuple[str, datetime]:
    return version_key(without_build_tail(version or ""))[0], time
