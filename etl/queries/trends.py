"""Which series a trend view shows, in what order, and everything that is drawn for them."""

from collections import defaultdict
from datetime import timedelta
from hashlib import blake2b
from typing import Any, NamedTuple

import polars as pl

from etl.queries.changes import select_changes
from etl.queries.facets import STREAM_KEYS
from etl.queries.measurements import result_mask, select_points, select_series
from etl.queries.selection import Selection
from etl.snapshot.tables import TEST_KEY, Snapshot
from models.metrics import METRICS

RECENT = timedelta(days=30)
LEAST_RECENT_PERCENT = 0.5
_HEADLINES = {
    *(f"{rate}{suffix}" for rate in ("mrr", "ndr", "pdr", "soak") for suffix in ("", "_bandwidth")),
    *("latency_forward_50_avg", "latency_reverse_50_avg", "reconf_loss_time"),
    *("hoststack_rate", "hoststack_bandwidth", "hoststack_latency"),
}
DETAIL_METRICS = sorted(set(METRICS) - _HEADLINES)
"""Drawn only when asked for by name. Metrics that benchlake does not know are always drawn."""
_RUN_COLUMNS = ("start_time", "job", "build", "dut_version", "hosts")

Row = dict[str, Any]


class Trend(NamedTuple):
    """`point` names a sample or a failure for a link. Unlike the indexes, it stays the same after an ingest.

    `start_time` is ISO text in UTC, without a zone: Plotly would show a number in the browser's time zone.
    """

    series: Row
    """Its row of the frame that was given to `trends`."""
    points: list[Row]
    """point, result_index, start_time, job, build, dut_version, hosts, value, trend, and on the first point of a new
    level direction, change_percent, confirmed and point_index."""
    failures: list[Row]
    """point, result_index, start_time, job, build, dut_version, hosts, message."""

    @property
    def changes(self) -> list[Row]:
        return [point for point in self.points if point["confirmed"]]

    @property
    def unconfirmed(self) -> list[Row]:
        return [point for point in self.points if point["direction"] and not point["confirmed"]]


def trend_series(snapshot: Snapshot, selection: Selection) -> pl.DataFrame:
    """`select_series`, less what nobody asked for: detail metrics, and other streams beside the trending ones."""
    series = select_series(snapshot, selection)
    if not any(map(selection.values, STREAM_KEYS)):
        series = preferring(series, pl.col("trending"))
    return series if selection.values("metric") else preferring(series, ~pl.col("metric").is_in(DETAIL_METRICS))


def preferring(series: pl.DataFrame, wanted: pl.Expr) -> pl.DataFrame:
    """Only the wanted ones, unless that leaves none."""
    preferred = series.filter(wanted)
    return preferred if len(preferred) else series


def with_recent_change(snapshot: Snapshot, selection: Selection, series: pl.DataFrame) -> pl.DataFrame:
    """Adds recent_percent and recent_direction: how far the trend moved in all over the last RECENT of the selection.

    So a dip that recovered does not count. Nor does a step that only the newest run shows.
    """
    times = snapshot.results["start_time"]
    end = times.filter(result_mask(snapshot, selection)).last()
    found = select_changes(snapshot, selection)
    is_recent = pl.lit(times.gather(found["result_index"])) >= pl.lit(end, times.dtype) - RECENT
    is_confirmed = found["point_index"].to_numpy() + 1 < snapshot.offsets[found["series_index"].to_numpy() + 1]
    before, after = pl.col("before"), pl.col("after")
    moved = (
        found.filter(is_recent, is_confirmed)
        .group_by("series_index")
        .agg(before.first(), after.last(), pl.col("better").first())
        .filter(before != 0, (after / before - 1).abs() * 100 >= LEAST_RECENT_PERCENT)
        .select(
            "series_index",
            recent_percent=(after - before) / before.abs() * 100,
            recent_direction=pl.when((after > before) == (pl.col("better") == "higher"))
            .then(pl.lit("progression"))
            .otherwise(pl.lit("regression")),
        )
    )
    return series.join(moved, on="series_index", how="left", maintain_order="left")


def by_interest(rows: pl.DataFrame) -> pl.DataFrame:
    """Large recent changes first. One fault moves many tests, so an area's nth change counts for an nth of its size."""
    size = pl.col("recent_percent").abs()
    place = size.rank("ordinal", descending=True).over("area", "recent_direction")
    return rows.sort(size / place, descending=True, nulls_last=True, maintain_order=True)


def trends(snapshot: Snapshot, selection: Selection, series: pl.DataFrame) -> list[Trend]:
    """The selected part of each of these series, in their order."""
    runs = snapshot.results.select(_RUN_COLUMNS)
    steps = snapshot.changes.filter(pl.col("series_index").is_in(series["series_index"].implode()))
    steps = steps.select("point_index", "direction", "change_percent", "confirmed")
    points = select_points(snapshot, selection, series)
    points = points.hstack(runs[points["result_index"]]).join(
        steps, on="point_index", how="left", maintain_order="left"
    )
    failed = (
        snapshot.results.select("result_index", "test_index", *_RUN_COLUMNS, "message")
        .filter(result_mask(snapshot, selection) & ~snapshot.results["passed"].to_numpy())
        .filter(pl.col("test_index").is_in(series["test_index"].implode()))
    )
    points_of, failures_of = _rows_by(points, "series_index"), _rows_by(failed, "test_index")
    return [
        Trend(row, _named(points_of[row["series_index"]], row), _named(failures_of[row["test_index"]], row))
        for row in series.iter_rows(named=True)
    ]


def _rows_by(frame: pl.DataFrame, key: str) -> dict[int, list[Row]]:
    """Plain rows, because hundreds of operations on tiny frames would cost more than the rest of the page."""
    time = pl.col("start_time").dt.strftime("%Y-%m-%dT%H:%M:%S%.f")
    rows = defaultdict(list)
    for row in frame.with_columns(time).iter_rows(named=True):
        rows[row[key]].append(row)
    return rows


def _named(rows: list[Row], series: Row) -> list[Row]:
    identity = repr([series[name] for name in (*TEST_KEY, "metric", "unit")])
    prefix = blake2b(identity.encode(), digest_size=4).hexdigest()
    return [row | {"point": f"{prefix}-{row['start_time']}"} for row in rows]
