"""Which known issues occur in a selection, and which no longer do."""

from collections.abc import Sequence

import polars as pl

from benchlake.etl.lake.schemas import TIME
from benchlake.etl.queries.lab.failures import select_failures, with_pattern
from benchlake.etl.snapshot.matching import result_mask
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.etl.triage.known_issues import KnownIssue, explains_failure, latest_issues
from benchlake.models.selection import Selection

STATUSES = OCCURS, GONE, NOT_SEEN, CLOSED = ("occurs", "no longer occurs", "not seen", "closed")
_SCHEMA = pl.Schema(
    [
        *((name, pl.String) for name in ("id", "title", "status", "bug", "test_pattern", "message_pattern")),
        *((name, pl.Int64) for name in ("failed", "tests", "affected")),
        *(("last_seen", TIME), ("author", pl.String), ("time", TIME)),
    ]
)


def known_issues(snapshot: Snapshot, selection: Selection, records: Sequence[KnownIssue]) -> pl.DataFrame:
    """One row an issue, in the order of STATUSES. `records` is what KNOWN_ISSUES holds.

    `failed` counts the selected results that it matches, `tests` the tests that it ever hit there, and `affected`
    those of them that are not fixed as of the last selected run. It occurs in the selection if `tests` is above zero.
    """
    if not records:
        return _SCHEMA.to_frame()
    names = ("result_index", "test_index", "test_id", "message", "start_time")
    chosen = result_mask(snapshot, selection.without("metric", "unit")) & ~snapshot.results["passed"].to_numpy()
    failed = snapshot.results.select(names).filter(chosen).with_columns(pl.col(pl.Categorical).cast(pl.String))
    unfixed = select_failures(snapshot, selection).filter(pl.col("state") != "fixed")
    missing = unfixed.filter(state="not_run").with_columns(start_time="since").select(*names, "pattern")
    # An issue can also explain a test that did not run, but only those that ran count as failures.
    events = pl.concat(
        [with_pattern(snapshot, failed).with_columns(ran=True), missing.with_columns(ran=False)]
    ).with_columns(is_unfixed=pl.col("result_index").is_in(unfixed["result_index"].implode()))
    rows = [_issue_row(issue, events.filter(explains_failure(issue))) for issue in latest_issues(records).values()]
    return pl.DataFrame(rows, _SCHEMA, orient="row").sort(pl.col("status").cast(pl.Enum(STATUSES)), maintain_order=True)


def _issue_row(issue: KnownIssue, hits: pl.DataFrame) -> tuple[object, ...]:
    """The row of _SCHEMA for one issue, from the failures and missing tests that it matches."""
    tests = hits["test_index"].n_unique()
    affected = hits.filter("is_unfixed")["test_index"].n_unique()
    if issue.closed:
        status = CLOSED
    elif affected:
        status = OCCURS
    else:
        status = GONE if tests else NOT_SEEN
    texts = (issue.id, issue.title, status, issue.bug or None, issue.test_pattern, issue.message_pattern)
    return (*texts, hits["ran"].sum(), tests, affected, hits["start_time"].max(), issue.author, issue.time)
