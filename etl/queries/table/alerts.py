"""The query `alerts`: one row for each alert that has a selected change."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, NamedTuple

from benchlake.etl.queries.table.options import Help, Repeated

if TYPE_CHECKING:
    from benchlake.etl.queries.output import Rows
    from benchlake.etl.queries.table.context import ReadContext
    from benchlake.models.selection import Selection

STATUS_NAMES = "open, acknowledged, expected, false_alarm or fixed"
UNCONFIRMED = Help("Also those that only the newest run shows.")


class AlertOptions(NamedTuple):
    status: Annotated[Repeated, Help(f"Only {STATUS_NAMES}; a,b means either.", "S")] = ()
    unconfirmed: Annotated[bool, UNCONFIRMED] = False
    found_since: Annotated[str, Help("Only those found from this date, time or age (1d) on.", "TIME")] = ""


def rows(context: ReadContext, selection: Selection, options: AlertOptions) -> Rows:
    from benchlake.etl.queries.alerts import alerts
    from benchlake.models.selection import parse_bound

    return alerts(
        context.snapshot,
        context.triaged,
        selection,
        unconfirmed=options.unconfirmed,
        statuses=options.status,
        found_since=parse_bound(options.found_since, "found_since"),
    )


def brief_columns(found: Rows, options: AlertOptions) -> Sequence[str]:
    from benchlake.etl.queries.output import parts_of

    columns = ["id", "start_time", "direction", "status", "series", "change_percent", "last_good", "first_bad"]
    optional = ("suspect", "culprit", "fix", "recovery")
    columns += [name for name in optional if any(part[name].count() for part in parts_of(found))]
    if any((part["recovery"] == "partly").any() for part in parts_of(found)):
        columns.append("left_percent")
    if options.found_since:
        columns.append("found")
    if options.unconfirmed:
        columns.append("confirmed")
    return [*columns, "title"]


def count_records(context: ReadContext) -> int:
    """How many records of triage and of bisections there are. They change the alerts without a new snapshot."""
    return len(context.triaged.records) + len(context.triaged.bisections)
