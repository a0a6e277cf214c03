"""The alerts that have a selected change."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime

import polars as pl

from benchlake.etl.queries.commits import alerts_holding
from benchlake.etl.snapshot.code import commit_subject
from benchlake.etl.snapshot.matching import named_values, select_changes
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
    found = triaged.alerts.filter(pl.col("id").is_in(_selected_ids(snapshot, triaged, selection)))
    if wanted := [parse_status(name) for text in statuses or () for name in text.split(",")]:
        found = found.filter(pl.col("status").is_in(wanted))
    if found_since:
        found = found.filter(pl.col("found") >= found_since)
    return (found if unconfirmed else found.filter("confirmed")).sort("impact", "id", descending=[True, False])


def _selected_ids(snapshot: Snapshot, triaged: TriagedAlerts, selection: Selection) -> list[str]:
    """The alerts with a selected change. A commit selects those that it first showed in, or whose range holds it."""

    def having(chosen: Selection) -> set[str]:
        changes = triaged.changes.join(select_changes(snapshot, chosen, unconfirmed=True), "point_index", "semi")
        return set(changes["alert"].drop_nulls().unique())

    found = having(replace(selection, exact_commits=True))
    if names := [name for text in selection.values("commit") for name in named_values(snapshot, "commit", text)]:
        found |= having(selection.without("commit")).intersection(alerts_holding(snapshot, triaged, names))
    return list(found)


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
        pl.Series("first_bad_subject", [commit_subject(snapshot, name) for name in found["bad_commit"]], pl.String),
        *("culprit", "culprit_subject", "culprit_reason", "narrowed"),
    )
