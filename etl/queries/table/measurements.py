"""The query `measurements`: one row for each measurement, or for a result that has none."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from benchlake.etl.queries.table.options import NoOptions

if TYPE_CHECKING:
    import polars as pl

    from benchlake.etl.queries.output import Rows
    from benchlake.etl.queries.table.context import ReadContext
    from benchlake.models.selection import Selection


def rows(context: ReadContext, selection: Selection, _options: NoOptions) -> Rows:
    from benchlake.etl.queries.measurements import export_batches

    return export_batches(context.snapshot, selection)


def read_slice(context: ReadContext, selection: Selection, start: int, size: int) -> tuple[pl.DataFrame, int]:
    from benchlake.etl.queries.measurements import export_slice

    return export_slice(context.snapshot, selection, start, size)


def brief_columns(_found: Rows, _options: NoOptions) -> Sequence[str]:
    return ("job", "build", "testbed", "test_id", "start_time", "passed", "metric", "value", "unit", "message")
