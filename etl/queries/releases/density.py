"""NFV service density: throughput by the number of service instances and of network functions in each."""

from dataclasses import replace
from datetime import datetime, timedelta

import polars as pl

from benchlake.etl.queries.releases.values import Frequencies, release_series, series_statistics
from benchlake.etl.queries.releases.versions import VERSION_KEYS
from benchlake.etl.snapshot.matching import result_mask
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.models.selection import Selection

METRICS = ("mrr", "ndr", "pdr")
# How far back to look for a weekly run that stands in for the release: four runs of such a job.
WEEKLY_WINDOW = timedelta(days=28)
_SAME_GRID = ("stream", "version", "testbed", "pattern", "metric", "unit")
# In `2ch-16vh-8vm1t`, 2 chains share 8 machines, and each machine has 1 thread.
_LAYOUT = (
    r"-(?<instances>[1-9]\d{0,3})(?<form>ch|pl)-\d+(?<port>vh|mif)-(?<total>\d{1,4})(?<host>vm|dcr)(?<share>\d+[tc])"
)
# Replaces a match of _LAYOUT with the same words without their numbers, which all tests of one grid share.
_ANY_LAYOUT = "-${form}-${port}-${host}"


def density_series(snapshot: Snapshot, selection: Selection) -> tuple[Selection, pl.DataFrame]:
    """The selection that the density tests are taken from, and their series.

    CSIT runs most of these tests weekly and not for releases, so the weekly runs up to the release's last result stand
    in where the release has none.
    """
    series = _series_with_layout(snapshot, selection)
    names_time_or_version = selection.since or selection.until or any(map(selection.values, VERSION_KEYS))
    if len(series) or names_time_or_version:
        return selection, series
    in_release = result_mask(snapshot, Selection(tuple(("release", name) for name in selection.values("release"))))
    end = snapshot.results["start_time"].filter(in_release).max()
    if not isinstance(end, datetime):
        return selection, series
    weekly = replace(selection.without("release").narrowed(stream="trending"), since=end - WEEKLY_WINDOW, until=end)
    return weekly, _series_with_layout(snapshot, weekly)


def service_density(snapshot: Snapshot, selection: Selection, frequencies: Frequencies = None) -> pl.DataFrame:
    """`series_statistics` with `instances`, `functions` in each instance, and `share`, such as 1t or 2t.

    Rows with one `grid` differ in nothing else; the fullest grid comes first. `from_1t_percent` compares a 2t test
    with the same test at 1t. Of weekly runs, only each test's newest version counts.
    """
    source, series = density_series(snapshot, selection)
    rows = series_statistics(snapshot, source, series, frequencies)
    is_weekly = pl.col("stream") == "trending"
    is_newest = pl.col("result_index") == pl.col("result_index").max().over("series_index")
    rows = rows.filter(~is_weekly | is_newest)
    test_id = pl.col("test_id").cast(pl.String)
    layout = test_id.str.extract_groups(_LAYOUT).struct
    instances = layout.field("instances").cast(pl.Int64)
    rows = rows.with_row_index("grid").with_columns(
        instances=instances,
        functions=layout.field("total").cast(pl.Int64) // instances,
        share=layout.field("share"),
        pattern=test_id.str.replace_all(_LAYOUT, _ANY_LAYOUT),
        service=pl.col("test").cast(pl.String).str.replace_all(_LAYOUT, _ANY_LAYOUT),
    )
    # Weekly tests share a grid whatever version each last ran. A grid is numbered by its first row.
    same_grid = [pl.when(~is_weekly).then(name) if name == "version" else pl.col(name) for name in _SAME_GRID]
    rows = rows.with_columns(pl.col("grid").min().over(same_grid))
    mean = pl.col("mean")
    share = pl.col("share")
    mean_of_1t = pl.when(share == "1t").then(mean).max().over("grid", "instances", "functions")
    return (
        rows.with_columns(from_1t_percent=pl.when(share == "2t", mean_of_1t > 0).then(100 * (mean / mean_of_1t - 1)))
        .sort(-pl.len().cast(pl.Int64).over("grid"), "grid", "share", "instances", "functions")
        .drop("pattern")
    )


def _series_with_layout(snapshot: Snapshot, selection: Selection) -> pl.DataFrame:
    """The `release_series` of the tests whose id names a layout of chains or pipelines."""
    series = release_series(snapshot, selection, METRICS)
    names = series["test_id"].unique().cast(pl.String)
    return series.filter(pl.col("test_id").is_in(names.filter(names.str.contains(_LAYOUT)).to_list()))
