"""What the trending page shows: a selection, and single tests that the user kept from anywhere in the lake."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from benchlake.etl.queries.trends.series import IS_DETAIL, trend_series
from benchlake.etl.snapshot.matching import result_mask
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.models.arrays import Mask
from benchlake.models.rows import Row
from benchlake.models.selection import SERIES_KEYS, Selection


class TrendChoice(NamedTuple):
    """The series and results of a selection together with the kept tests, which filters alone cannot express."""

    series: pl.DataFrame
    """Rows of `snapshot.series`, with `is_kept`."""
    mask: Mask
    """The chosen results."""
    covering: Selection
    """A selection that has all of them."""
    kept: dict[str, Row | None]
    """The row of `snapshot.tests` for each name, or None where the lake has no such test."""


def kept_name(test: Row) -> str:
    """A test's name in a link: `TESTBED/TEST_ID`, with `@STREAM` outside CSIT's trending stream."""
    stream = "" if test["stream"] == "trending" else f"@{test['stream']}"
    return f"{test['testbed'] or ''}/{test['test_id']}{stream}"


def choose(snapshot: Snapshot, selection: Selection, names: Sequence[str] = ()) -> TrendChoice:
    """Combine the named tests with what the filters select. With names but no filter, only the named tests count.

    The time range applies to all. A named test shows the selected metrics, or its main ones if it has none of those.
    """
    if not names:
        series = trend_series(snapshot, selection).with_columns(is_kept=False)
        return TrendChoice(series, result_mask(snapshot, selection), selection, {})
    kept = _find_tests(snapshot, names)
    tests = [test["test_index"] for test in kept.values() if test]
    period = replace(selection, filters=())
    test_of_result = snapshot.results["test_index"].to_numpy()
    mask = result_mask(snapshot, period) & np.isin(test_of_result, tests)
    series = snapshot.series.filter(pl.col("test_index").is_in(np.unique(test_of_result[mask]).tolist()))
    metrics = [name.strip().lower() for text in selection.values("metric") for name in (text, *text.split(","))]
    metric = pl.col("metric").cast(pl.String)
    # Each condition narrows only the tests that have a series which meets it.
    for wanted in (metric.str.to_lowercase().is_in(metrics), ~IS_DETAIL):
        series = series.filter(wanted | ~wanted.any().over("test_index"))
    series = series.with_columns(is_kept=True)
    if selection.without(*SERIES_KEYS).filters:
        others = trend_series(snapshot, selection).filter(~pl.col("test_index").is_in(tests))
        series = pl.concat([series, others.with_columns(is_kept=False)])
        mask |= result_mask(snapshot, selection)
    return TrendChoice(series, mask, period, kept)


def _find_tests(snapshot: Snapshot, names: Sequence[str]) -> dict[str, Row | None]:
    """For each `kept_name`, its row of `snapshot.tests`, or None."""
    stream = pl.col("stream").cast(pl.String)
    testbed = pl.col("testbed").cast(pl.String)
    test_id = pl.col("test_id").cast(pl.String)
    suffix = pl.when(stream != "trending").then("@" + stream)
    name = pl.concat_str(testbed, pl.lit("/"), test_id, suffix, ignore_nulls=True)
    found = {kept_name(test): test for test in snapshot.tests.filter(name.is_in(list(names))).to_dicts()}
    return {name: found.get(name) for name in names}
