"""The query `changes`: one row for each step in a series."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, NamedTuple

from benchlake.etl.queries.table.options import Help

if TYPE_CHECKING:
    from benchlake.etl.queries.output import Rows
    from benchlake.etl.queries.table.context import ReadContext
    from benchlake.models.selection import Selection

UNCONFIRMED = Help("Also list newest runs that are not confirmed yet.")


class ChangeOptions(NamedTuple):
    unconfirmed: Annotated[bool, UNCONFIRMED] = False


def rows(context: ReadContext, selection: Selection, options: ChangeOptions) -> Rows:
    from benchlake.etl.queries.trends.changes import changes

    return changes(context.snapshot, selection, unconfirmed=options.unconfirmed)


def brief_columns(_found: Rows, options: ChangeOptions) -> Sequence[str]:
    columns = ("start_time", "direction", "change_percent", "testbed", "metric", "test_id")
    return (*columns, "confirmed") if options.unconfirmed else columns
