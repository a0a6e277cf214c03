"""The testbeds that a report's results are from."""

from collections.abc import Iterator
from datetime import datetime
from functools import partial

import polars as pl

from benchlake.dash_app.pages.testbeds import page as testbeds
from benchlake.dash_app.report.subject import ReportSubject, Sheet, distinct_values


def sheets(subject: ReportSubject) -> Iterator[Sheet]:
    """Yield a sheet for each testbed, after an overview if there are several.

    A release's testbeds are shown as they were when it was last tested.
    """
    draw = partial(testbeds.render, subject.snapshot)
    last: datetime = subject.results.select(pl.col("start_time").max()).item()
    until = (("until", last.isoformat()),) if subject.release else ()
    names = distinct_values(subject.results, "testbed")
    if len(names) > 1:
        yield Sheet("All testbeds", draw, "/testbeds", (*until, *(("testbed", name) for name in names)))
    for name in names:
        yield Sheet(f"Testbed {name}", draw, "/testbeds", (*until, ("testbed", name)))
