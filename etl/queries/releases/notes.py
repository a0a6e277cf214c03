"""What a release's notes say: its known issues, the failures that nobody has explained, and its alerts."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

import polars as pl

from benchlake.etl.queries.alerts import alerts
from benchlake.etl.queries.lab.failures import with_pattern
from benchlake.etl.queries.releases.versions import VERSION_KEYS, release_version_mask, releases_before
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.etl.triage.known_issues import KnownIssue, explains_failure, latest_issues
from benchlake.etl.triage.triaged_alerts import TriagedAlerts
from benchlake.models.csit.vpp_versions import without_build_tail
from benchlake.models.dimensions import VERSIONED
from benchlake.models.selection import Selection
from benchlake.models.versions import version_key

# The values of `standing` in `release_issues`. docs/report.md defines them.
NEW = "new"
PREVIOUS = "previous"
FIXED = "fixed"
NOT_RETESTED = "not retested"
_TEST_KEY = ["testbed", "test_id"]
_ISSUES_SCHEMA = pl.Schema(
    [
        *((name, pl.String) for name in ("standing", "id", "title", "bug", "testbeds")),
        *((name, pl.Int64) for name in ("tests", "failed")),
    ]
)
RELEASE_KEYS = ("release", "job", "stream", "branch", *VERSION_KEYS)
"""Filters that can only hold within one release."""


class _VersionPosition(NamedTuple):
    """Sorts results by their version, and by their time where the version is the same."""

    version_key: str
    time: datetime


def release_issues(
    snapshot: Snapshot, release: str, selection: Selection, records: Sequence[KnownIssue]
) -> pl.DataFrame:
    """A row for each known issue that matches failures of this release or of the one before.

    The counts are of the later release that it matches. An issue is fixed only if a test that it hit has passed since,
    so dropping the test does not make it fixed.
    """
    results = _release_results(snapshot, release, selection)
    passing = results.filter("passed").select(_TEST_KEY).cast(pl.String).unique()
    failed = _failures(snapshot, results)
    earlier = [_failures(snapshot, each) for each in earlier_releases(snapshot, release, selection).values()]
    rows = []
    for issue in latest_issues(records).values():
        hits = failed.filter(explains_failure(issue))
        before = [each.filter(explains_failure(issue)) for each in earlier]
        if len(hits):
            standing = PREVIOUS if any(map(len, before)) else NEW
        elif before and len(before[-1]):
            hits = before[-1]
            passed_since = hits.join(passing, _TEST_KEY, "semi", nulls_equal=True)
            standing = FIXED if len(passed_since) else NOT_RETESTED
        else:
            continue
        testbeds = ", ".join(hits["testbed"].drop_nulls().unique().sort())
        rows.append((standing, issue.id, issue.title, issue.bug or None, testbeds, hits.n_unique(_TEST_KEY), len(hits)))
    return pl.DataFrame(rows, _ISSUES_SCHEMA, orient="row")


def unexplained_failures(
    snapshot: Snapshot, release: str, selection: Selection, records: Sequence[KnownIssue]
) -> pl.DataFrame:
    """The failures that match no known issue, grouped by message, the most common first.

    The columns are `pattern`, `testbeds`, `tests` and `failed`.
    """
    failed = _failures(snapshot, _release_results(snapshot, release, selection))
    for issue in latest_issues(records).values():
        failed = failed.filter(~explains_failure(issue))
    testbeds = pl.col("testbed").unique().sort().str.join(", ")
    groups = failed.group_by("pattern").agg(testbeds=testbeds, tests=pl.struct(_TEST_KEY).n_unique(), failed=pl.len())
    return groups.sort("failed", "pattern", descending=[True, False])


def release_alerts(snapshot: Snapshot, triaged: TriagedAlerts, release: str, selection: Selection) -> pl.DataFrame:
    """Rows of `alerts` that came in after the previous release's version, and no later than this one's.

    Where both releases tested one version, the dates of their runs decide.
    """
    ends = _last_positions(_release_results(snapshot, release, selection))
    # Later releases overwrite earlier ones, so each device starts from the last release that tested it.
    starts = {
        program: end
        for results in earlier_releases(snapshot, release, selection).values()
        for program, end in _last_positions(results).items()
    }
    alert_ids = []
    for alert_id, index in triaged.alerts.select("id", "bad_result_index").rows():
        program, version, time = snapshot.results.select(VERSIONED.key, "dut_version", "start_time").row(index)
        position = _position(version, time)
        is_after_previous = program not in starts or starts[program] < position
        if is_after_previous and program in ends and position <= ends[program]:
            alert_ids.append(alert_id)
    return alerts(snapshot, triaged, selection.without("kind", *RELEASE_KEYS)).filter(pl.col("id").is_in(alert_ids))


def earlier_releases(snapshot: Snapshot, release: str, selection: Selection) -> dict[str, pl.DataFrame]:
    """The selected results of each release before this one, oldest first. Releases without any are left out."""
    any_release = selection.without(*RELEASE_KEYS)
    found = {name: _release_results(snapshot, name, any_release) for name in releases_before(snapshot, release)}
    return {name: results for name, results in found.items() if len(results)}


def _release_results(snapshot: Snapshot, release: str, selection: Selection) -> pl.DataFrame:
    return snapshot.results.filter(release_version_mask(snapshot, selection.narrowed(release=release)))


def _failures(snapshot: Snapshot, results: pl.DataFrame) -> pl.DataFrame:
    """The testbed, test and message of each failed result, with the `pattern` of its message."""
    return with_pattern(snapshot, results.filter(~pl.col("passed")).select(*_TEST_KEY, "message").cast(pl.String))


def _last_positions(results: pl.DataFrame) -> dict[str | None, _VersionPosition]:
    """For each device under test, its newest version and when that last ran."""
    last_runs = results.group_by(VERSIONED.key, "dut_version").agg(pl.col("start_time").max())
    positions: dict[str | None, _VersionPosition] = {}
    for program, version, time in last_runs.rows():
        position = _position(version, time)
        positions[program] = max(position, positions.get(program, position))
    return positions


def _position(version: str | None, time: datetime) -> _VersionPosition:
    return _VersionPosition(version_key(without_build_tail(version or ""))[0], time)
