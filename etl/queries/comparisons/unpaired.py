"""The tests that have no counterpart on the other side, and why."""

import numpy as np
import polars as pl

from benchlake.etl.queries.comparisons.sides import ComparisonSide
from benchlake.models.dimension import Aspect
from benchlake.models.dimensions import GROUPING, columns_of

_COLUMNS = (
    *("status", "side", "testbed", "test_id", "metrics", "runs", "message", GROUPING.key, "test", "stream"),
    "version",
)


def list_unpaired(ref: ComparisonSide, cmp: ComparisonSide, *, is_filtered: bool) -> pl.DataFrame:
    """The rows of `Comparison.unpaired`. `is_filtered` says that only some metrics were asked for."""
    vanished = {"status": pl.lit("vanished"), "side": pl.lit("ref")}
    new = {"status": pl.lit("new"), "side": pl.lit("cmp")}
    parts = [
        _failed_tests(cmp, ref, "cmp", is_filtered),
        # One that failed in the reference and then did not run is listed as vanished.
        _failed_tests(ref, cmp, "ref", is_filtered).join(cmp.tests, "pair_id", "semi", maintain_order="left"),
        _without_counterpart(ref, cmp).with_columns(**vanished),
        _unmeasured_alone(ref, cmp, is_filtered).with_columns(**vanished),
        _without_counterpart(cmp, ref).with_columns(**new),
        _unmeasured_alone(cmp, ref, is_filtered).filter(pl.col("failed") < pl.col("runs")).with_columns(**new),
    ]
    return pl.concat(part.select(*_COLUMNS, "test_index", "pair_id") for part in parts)


def listed_unpaired(unpaired: pl.DataFrame) -> pl.DataFrame:
    """The rows with only the columns that users get."""
    return unpaired.select(_COLUMNS)


def _all_failed(side: ComparisonSide) -> pl.DataFrame:
    """The tests that failed in every run of this side."""
    return side.tests.filter(pl.col("failed") == pl.col("runs"))


def _failed_tests(own: ComparisonSide, other: ComparisonSide, name: str, is_filtered: bool) -> pl.DataFrame:
    """The rows for the tests that failed in every run of the side `own`, which is called `name`."""
    failed = _of_wanted_types(_all_failed(own), own, other) if is_filtered else _all_failed(own)
    return failed.with_columns(status=pl.lit("failed"), side=pl.lit(name), metrics=pl.lit(None, pl.String))


def _unmeasured_alone(own: ComparisonSide, other: ComparisonSide, is_filtered: bool) -> pl.DataFrame:
    """The tests of `own` that have no values, as functional tests and failed ones, and that `other` did not run."""
    alone = own.unmeasured_tests.join(other.tests, "pair_id", "anti", maintain_order="left")
    if is_filtered:  # One that passed has measured something else than what was asked for.
        alone = _of_wanted_types(alone.filter(pl.col("failed") == pl.col("runs")), own, other)
    return alone.with_columns(metrics=pl.lit(None, pl.String))


def _of_wanted_types(tests: pl.DataFrame, *sides: ComparisonSide) -> pl.DataFrame:
    """A failed test has no metrics to filter by, so it stays if a test of the same type has a wanted metric."""
    method = columns_of(Aspect.METHOD)
    measured = pl.concat(side.tests.select(method)[side.series["test_row"].unique()] for side in sides)
    return tests.join(measured.unique(), method, "semi", nulls_equal=True, maintain_order="left")


def _without_counterpart(own: ComparisonSide, other: ComparisonSide) -> pl.DataFrame:
    """The tests of `own` with series that `other` lacks, and those series' `metrics`.

    A test whose counterpart always failed is left out, since that one is listed as failed.
    """
    has_counterpart = np.isin(own.series["match"].to_numpy(), other.series["match"].to_numpy())
    has_failed = own.tests["pair_id"].is_in(_all_failed(other)["pair_id"].implode()).to_numpy()
    is_explained = has_counterpart | has_failed[own.series["test_row"].to_numpy()]
    alone = own.series.select("test_row", "metric").filter(~is_explained)
    metrics = alone.group_by("test_row", maintain_order=True).agg(pl.col("metric").cast(pl.String).str.join(","))
    return own.tests[metrics["test_row"]].with_columns(metrics=metrics["metric"])
