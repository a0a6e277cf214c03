"""Everything that a release ran, failed tests included, and where it ran."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from benchlake.etl.queries.measurements import select_points
from benchlake.etl.queries.releases.versions import (
    VERSION_KEYS,
    release_version_mask,
    releases,
    releases_before,
    selected_releases,
)
from benchlake.etl.snapshot.matching import matching_values
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.models.arrays import Mask
from benchlake.models.csit.metrics import DIRECTIONS, LOADS
from benchlake.models.csit.vpp_versions import without_build_tail
from benchlake.models.dimension import Aspect, NameLength
from benchlake.models.dimensions import GROUPING, columns_of, named_in, stored_columns
from benchlake.models.selection import Selection
from benchlake.models.versions import natural_key

PERCENTILES = ("p50", "p90", "p99")
LATENCIES = tuple(f"latency_{way}_{load}_{rank}" for way in DIRECTIONS for load in LOADS for rank in PERCENTILES)
TYPE_METRICS: dict[str, tuple[str, ...]] = {
    "ndrpdr": ("ndr", "ndr_bandwidth", "pdr", "pdr_bandwidth", *LATENCIES),
    "mrr": ("mrr", "mrr_bandwidth"),
    "soak": ("soak", "soak_bandwidth", "soak_upper"),
    "reconf": ("reconf_rate", "reconf_loss_time", "reconf_loss_packets"),
    "hoststack": ("hoststack_rate", "hoststack_bandwidth", "hoststack_latency"),
    "device": (),
}
"""The metrics that the table of each test type shows.

The first of each is a rate. Its unit varies from test to test, and goes in the column `unit`.
"""
OTHER = "other"
"""The section for tests whose type is not in TYPE_METRICS."""
VANISHED = "vanished"
"""The status of a test that only the release before ran."""
TEST_COLUMNS = (
    "release",
    "testbed",
    *columns_of(Aspect.SUBJECT),
    "suite",
    "test",
    *columns_of(Aspect.SETUP, Aspect.METHOD),
)
INTERNAL_COLUMNS = ("result_indexes", "test_index", "section")
"""Columns of `covered_tests` that only this module needs, and that tables and downloads leave out."""


def newest_release(snapshot: Snapshot, selection: Selection) -> str:
    """The newest release that has a selected result, or else the newest of all. The lake must have a release.

    If the selected tests vanished in the release after it, that one is returned, so that their absence shows.
    """
    known = releases(snapshot)
    newest = (selected_releases(snapshot, selection) or known)[-1]
    later = known[known.index(newest) + 1 :]
    names_version = any(map(selection.values, VERSION_KEYS))
    has_vanished = later and not names_version and len(vanished_tests(snapshot, selection.narrowed(release=later[0])))
    return later[0] if has_vanished else newest


def covered_tests(snapshot: Snapshot, selection: Selection, *, each_run: bool = False) -> pl.DataFrame:
    """A row for each test and version, or with `each_run` for each result, in the order of the suites.

    `status` is passed, failed (every run) or mixed. `message`, `job` and `build` are those of the newest failure, or
    else of the newest run.
    """
    return _tests_of(snapshot, release_version_mask(snapshot, selection), each_run=each_run)


def _tests_of(snapshot: Snapshot, mask: Mask, *, each_run: bool) -> pl.DataFrame:
    results = snapshot.results.select("result_index", "test_index", "passed", "dut_version").filter(mask)
    versions = {name: without_build_tail(name) for name in results["dut_version"].drop_nulls().unique()}
    version = pl.col("dut_version").cast(pl.String).replace(versions)
    index = pl.col("result_index")
    failed = ~pl.col("passed")
    per_result = [index.alias("own")] if each_run else []
    rows = results.group_by("test_index", version, *per_result).agg(
        result_indexes=index,
        runs=pl.len(),
        failed=failed.sum(),
        shown=pl.coalesce(pl.when(failed).then(index).max(), index.max()),
    )
    facts = snapshot.results.select(*TEST_COLUMNS, "test_id", "stream", "job", "build", "start_time", "message")
    status = (
        pl.when(pl.col("failed") == pl.col("runs"))
        .then(pl.lit("failed"))
        .when(pl.col("failed") > 0)
        .then(pl.lit("mixed"))
        .otherwise(pl.lit("passed"))
    )
    test_type = pl.col("test_type")
    section = pl.when(test_type.is_in(list(TYPE_METRICS))).then(test_type).otherwise(pl.lit(OTHER))
    return (
        facts[rows["shown"]]
        .cast({pl.Categorical: pl.String})
        .hstack(rows.drop("shown", "own", strict=False))
        .with_columns(status=status, section=section)
        .sort(
            GROUPING.key,
            "suite",
            "testbed",
            *map(_leading_number, stored_columns(named_in(NameLength.BRIEF))),
            "test_id",
            "start_time",
            nulls_last=True,
        )
    )


def section_results(snapshot: Snapshot, tests: pl.DataFrame, section: str) -> pl.DataFrame:
    """The `covered_tests` of one type, with each metric's mean over the runs that passed, in base units.

    Tests of no known type can have any metrics, so they get a row for each: `metric`, `value`, `stdev` and `unit`.
    """
    own = tests.filter(section=section).with_row_index("row")
    metrics = TYPE_METRICS.get(section)
    means = _metric_means(snapshot, own, metrics)
    if metrics is None:
        own = own.join(means.sort("metric"), "row", "left", maintain_order="left_right")
    elif metrics:
        rate = (
            means.filter(metric=metrics[0])
            .unique("row")
            .select("row", "unit", pl.col("stdev").name.prefix(f"{metrics[0]}_"))
        )
        own = own.hstack(_column_per_metric(means, metrics, len(own))).join(rate, "row", "left", maintain_order="left")
    return own.drop("row", *INTERNAL_COLUMNS)


def failed_tests(tests: pl.DataFrame) -> pl.DataFrame:
    """The `covered_tests` with a failed run; those that never passed come first."""
    return tests.filter(pl.col("failed") > 0).sort("status", maintain_order=True).drop(INTERNAL_COLUMNS)


def vanished_tests(snapshot: Snapshot, selection: Selection) -> pl.DataFrame:
    """The `covered_tests` of the release before the selected one that this one did not run, under the same filters."""
    named = [name for text in selection.values("release") for name in matching_values(snapshot, "release", text)]
    earlier = releases_before(snapshot, named[0]) if len(named) == 1 else []
    # These filters choose a part of the release, which lacks much of the one before by intent.
    is_part = selection.since or selection.until or any(map(selection.values, ("job", "build", "stream", "host")))
    previous = selection.without(*VERSION_KEYS).narrowed(release=earlier[-1]) if earlier and not is_part else None
    mask = release_version_mask(snapshot, previous) if previous else np.zeros(len(snapshot.results), bool)
    key = ["testbed", "test_id"]
    tests = snapshot.tests.select("test_index", *key)
    indexes = snapshot.results["test_index"]
    # A test that merely lost a tag has not vanished.
    ran = tests[indexes.filter(release_version_mask(snapshot, selection.without("tag", "search"))).unique()]
    gone = tests[indexes.filter(mask).unique()].join(ran, key, "anti", nulls_equal=True)["test_index"]
    found = _tests_of(snapshot, mask & indexes.is_in(gone.implode()).to_numpy(), each_run=False)
    return found.with_columns(status=pl.lit(VANISHED), failed=pl.lit(0, found.schema["failed"]))


def what_ran_where(tests: pl.DataFrame, vanished: pl.DataFrame) -> pl.DataFrame:
    """For each area and testbed: its tests by status, how many vanished, and the commonest type as `section`."""
    status = pl.col("status")
    ran = status != VANISHED
    columns = (GROUPING.key, "testbed", "status", "runs", "section")
    both = pl.concat([tests.select(columns), vanished.select(columns)])
    cells = both.group_by(GROUPING.key, "testbed").agg(
        tests=ran.sum(),
        failed=(status == "failed").sum(),
        mixed=(status == "mixed").sum(),
        results=pl.col("runs").filter(ran).sum(),
        section=pl.col("section").mode().sort().first(),
        vanished=(~ran).sum(),
    )
    places = cells.select(GROUPING.key, "testbed").rows()
    sort_keys = [(natural_key(area or ""), natural_key(testbed or "")) for area, testbed in places]
    return cells[sorted(range(len(cells)), key=sort_keys.__getitem__)]


def _leading_number(name: str) -> pl.Expr:
    """The number that a column's text begins with, so that `64b` sorts before `1518b`."""
    return pl.col(name).str.extract(r"^(\d{1,9})").cast(pl.Int64)


def _metric_means(snapshot: Snapshot, rows: pl.DataFrame, metrics: Sequence[str] | None) -> pl.DataFrame:
    """The mean (`value`) and `stdev` of each metric over the results of each of `rows`.

    The other columns are `row`, `metric` and `unit`. If `metrics` is None, all metrics are included.
    """
    series = snapshot.series.select("series_index", "test_index", "metric", "start", "count")
    series = series.filter(pl.col("test_index").is_in(rows["test_index"].implode()))
    if metrics is not None:
        series = series.filter(pl.col("metric").is_in(metrics))
    owners = rows.select("row", result_index="result_indexes").explode("result_index")
    points = select_points(snapshot, Selection(), series).select("series_index", "result_index", "value")
    value = pl.col("value")
    means = points.join(owners, "result_index").group_by("row", "series_index").agg(value.mean(), stdev=value.std())
    names = snapshot.series.select("metric", "unit")[means["series_index"]].cast(pl.String)
    return means.hstack(names).select("row", "metric", "unit", "value", "stdev")


def _column_per_metric(means: pl.DataFrame, metrics: Sequence[str], height: int) -> pl.DataFrame:
    """Pivot `_metric_means` into `height` rows with a column for each metric, null where a row has no value."""
    cells = np.full((len(metrics), height), np.nan)
    column = means["metric"].cast(pl.Enum(metrics)).to_physical().to_numpy()
    cells[column, means["row"].to_numpy()] = means["value"].to_numpy()
    return pl.DataFrame(dict(zip(metrics, cells, strict=True)), nan_to_null=True)
