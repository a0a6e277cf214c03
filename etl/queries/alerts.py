"""The alerts that have a selected change."""

from collections.abc import Iterable
from datetime import datetime

import polars as pl

from benchlake.etl.queries.contents import subject_at
from benchlake.etl.snapshot.matching import select_changes
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.etl.triage.records import parse_status
from benchlake.etl.triage.triaged_alerts import TriagedAlerts
from benchlake.models.selection import Selection


def select_alerts(
    snapshot: Snapshot,
    triaged: TriagedAlerts,
    selection: Selection,
    *,
    unconfirmed: bool = False,
    statuses: Iterable[str] | None = None,
    found_since: datetime | None = None,
) -> pl.DataFrame:
    """The rows of `triaged.alerts` that have a selected change, the greatest impact first.

    Each of `statuses` may name several, as in `open,acknowledged`.
    """
    chosen = triaged.changes.join(select_changes(snapshot, selection, unconfirmed=True), "point_index", "semi")
    found = triaged.alerts.join(chosen, left_on="id", right_on="alert", how="semi")
    if wanted := [parse_status(name) for text in statuses or () for name in text.split(",")]:
        found = found.filter(pl.col("status").is_in(wanted))
    if found_since:
        found = found.filter(pl.col("found") >= found_since)
    return (found if unconfirmed else found.filter("confirmed")).sort("impact", "id", descending=[True, False])


def alerts(
    snapshot: Snapshot,
    triaged: TriagedAlerts,
    selection: Selection,
    *,
    unconfirmed: bool = False,
    statuses: Iterable[str] | None = None,
    found_since: datetime | None = None,
) -> pl.DataFrame:
    """`select_alerts` as a flat table, for CSV and JSON."""
    found = select_alerts(
        snapshot, triaged, selection, unconfirmed=unconfirmed, statuses=statuses, found_since=found_since
    )
    return found.select(
        *("id", "start_time", "direction", "status", "series", "change_percent", "last_good", "first_bad", "suspect"),
        *("title", "cause", pl.col("hints").list.join(" "), "tests", "commits", "impact", "at_limit"),
        *("confirmed", "drift", "undone_by", "undoes", pl.col("aliases").list.join(",")),
        *("owner", "note", "bug", "updated_by", "updated", "reopened"),
        *("found", "fix", "fix_marked", "recovery", "recovered", "series_left", "left_percent"),
        pl.col("ranges").list.join(" "),
        first_bad_subject=pl.Series(
            [subject_at(snapshot, index) for index in found["bad_result_index"]], dtype=pl.String
        ),
    )
