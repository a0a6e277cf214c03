"""The query `telemetry`: one row for each telemetry sample."""

from __future__ import annotations

import logging
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from benchlake.etl.queries.table.options import NoOptions

if TYPE_CHECKING:
    import polars as pl

    from benchlake.etl.queries.output import Rows
    from benchlake.etl.queries.table.context import ReadContext
    from benchlake.models.selection import Selection

log = logging.getLogger(__name__)


def rows(context: ReadContext, selection: Selection, _options: NoOptions) -> Rows:
    from benchlake.etl.queries.telemetry.samples import telemetry_batches

    return telemetry_batches(context.lake, context.snapshot, selection)


def read_parts(context: ReadContext, selection: Selection, first: int) -> Iterator[pl.DataFrame]:
    """The samples of one run at a time, after skipping the `first` runs that have any."""
    import polars as pl

    from benchlake.etl.queries.measurements import select_results
    from benchlake.etl.queries.telemetry.samples import telemetry_batches

    results = select_results(context.snapshot, selection.without("metric")).filter("has_telemetry")
    runs = results.select("job", "build").unique(maintain_order=True)
    for job, build in runs.slice(first).rows():
        # One run may lack a metric that others have, which is not worth a warning.
        parts = telemetry_batches(context.lake, context.snapshot, selection.narrowed(job=job, build=build), log.debug)
        yield pl.concat(parts).filter(job=job, build=build)  # Filters ignore case, and runs do not.


def brief_columns(_found: Rows, _options: NoOptions) -> Sequence[str]:
    return ("job", "build", "test_id", "hook", "rate", "thread_name", "metric", "node_name", "value")
