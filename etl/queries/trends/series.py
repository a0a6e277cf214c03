"""Which series a trend view shows, in what order, and everything that is drawn for them."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from datetime import timedelta
from hashlib import blake2b
from typing import NamedTuple

import numpy as np
import polars as pl

from benchlake.etl.queries.facets import STREAM_KEYS
from benchlake.etl.queries.measurements import describe_rows, select_series, with_trend
from benchlake.etl.snapshot.caching import per_snapshot
from benchlake.etl.snapshot.matching import result_mask, select_changes
from benchlake.etl.snapshot.schemas import TEST_KEY
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.models.arrays import Mask
from benchlake.models.csit.normalisation import factor
from benchlake.models.dimensions import GROUPING
from benchlake.models.metrics import COUNTER_PREFIX, METRICS
from benchlake.models.rows import Row
from benchlake.models.selection import Selection
from benchlake.models.times import parse_time

RECENT = timedelta(days=30)
"""Changes in this last part of a selection decide which charts come first."""
LEAST_RECENT_PERCENT = 0.5
"""A trend that moved less in all counts as unchanged. It equals the default least change of an alert."""
RECENT_SIZE = pl.when(pl.col("recent_direction").is_not_null()).then(pl.col("recent_percent").abs().fill_null(100))
"""What ranks a row of `with_recent_change`. A change from zero counts as much as a doubling."""
_SERIES_PER_PART = 500
"""A download is made in parts, so that only this many series' points are in memory at once."""
_DRAWN_BY_DEFAULT = {
    *(f"{rate}{suffix}" for rate in ("mrr", "ndr", "pdr", "soak") for suffix in ("", "_bandwidth")),
    *("latency_forward_50_avg", "latency_reverse_50_avg", "reconf_loss_time"),
    *("hoststack_rate", "hoststack_bandwidth", "hoststack_latency"),
}
IS_DETAIL = pl.col("metric").is_in(sorted(set(METRICS) - _DRAWN_BY_DEFAULT)) | (
    pl.col("metric").cast(pl.String).str.starts_with(COUNTER_PREFIX)
)
"""The metrics that are drawn only when asked for by name. Metrics that benchlake does not know are always drawn."""
MOST_HOST_SETS = 4
"""A series with more is not split: its machines are made anew for each run, as in a cloud."""
PERCENT_OF_BASELINE = "% of baseline"
"""The unit of relative values. A plain `%` would not say of what, and a metric may be measured in it."""
_RUN_COLUMNS = ("run_index", "start_time", "history_time", "job", "build", "dut_version", "commit", "hosts")
_FAILURE_COLUMNS = ("result_index", *_RUN_COLUMNS, "message")


class DisplayOptions(NamedTuple):
    """How values are shown. It is applied once, here, so that charts, hovers and files cannot disagree."""

    frequencies: Mapping[str, float] | None = None
    """`Settings.frequencies`, to normalise to 2 GHz."""
    percent: bool = False
    """In percent of a baseline above zero: the trend at the first selected run, or without a trend its value."""
    split: bool = False
    """One line for each set of hosts. Its trend is the median of its own samples in each stretch."""


AS_MEASURED = DisplayOptions()


class Trend(NamedTuple):
    """What a chart draws for one series: its points and its test's failures.

    Each of them has a `point`, which names it for a link. Unlike the indexes, that stays the same after an ingest.

    Charts draw it at `history_time`. That and `start_time` are ISO text in UTC, without a zone: Plotly would show a
    number in the browser's time zone.
    """

    series: Row
    """Its row of the frame that was given to `trends`, with `unit` as shown, and: measured_unit, factor (from measured
    to shown values), clock_factor (from measured to normalised ones), normalised (null unless asked for), is_relative
    (to a baseline), and host_set (null unless split)."""
    points: list[Row]
    """point, result_index, start_time, job, build, dut_version, commit, hosts, value, trend, and on the first point of
    a new level direction, change_percent, confirmed and point_index."""
    failures: list[Row]
    """point, result_index, start_time, job, build, dut_version, commit, hosts, message."""

    @property
    def changes(self) -> list[Row]:
        """The first point of each confirmed new level."""
        return [point for point in self.points if point["confirmed"]]

    @property
    def unconfirmed(self) -> list[Row]:
        """The first point of each new level that later runs have yet to confirm."""
        return [point for point in self.points if point["direction"] and not point["confirmed"]]

    def absolute(self, shown: float) -> float:
        """A value of its points in `measured_unit`, even if they are in percent of a baseline."""
        return float(shown / self.series["factor"] * self.series["clock_factor"])


def trend_series(snapshot: Snapshot, selection: Selection) -> pl.DataFrame:
    """The selected series, without detail metrics and streams that have no trend unless a filter asks for them."""
    series = select_series(snapshot, selection)
    if not any(map(selection.values, STREAM_KEYS)):
        series = filter_unless_empty(series, pl.col("trending"))
    elif not any(map(selection.without("job").values, STREAM_KEYS)):  # naming a job does not ask for its branches
        series = filter_unless_empty(series, pl.col("trending") | ~pl.col("stream").cast(pl.String).str.contains("@"))
    return series if selection.values("metric") else filter_unless_empty(series, ~IS_DETAIL)


def filter_unless_empty(series: pl.DataFrame, wanted: pl.Expr) -> pl.DataFrame:
    """The series that meet `wanted`, or all of them if none does."""
    preferred = series.filter(wanted)
    return preferred if len(preferred) else series


def with_recent_change(snapshot: Snapshot, selection: Selection, series: pl.DataFrame) -> pl.DataFrame:
    """The series with recent_percent and recent_direction: their trend's net change in the selection's last RECENT.

    A dip that recovered does not count, nor does a step that only the newest run shows. A change from zero has a
    direction, but no percent.
    """
    times = snapshot.results["history_time"]
    end = times.filter(result_mask(snapshot, selection)).last()
    found = select_changes(snapshot, selection)
    is_recent = pl.lit(times.gather(found["result_index"])) >= pl.lit(end, times.dtype) - RECENT
    _, ends = snapshot.points.bounds(found["series_index"].to_numpy())
    has_later_run = found["point_index"].to_numpy() + 1 < ends
    before = pl.col("before")
    after = pl.col("after")
    moved = (
        found.filter(is_recent, has_later_run)
        .group_by("series_index")
        .agg(before.first(), after.last(), pl.col("better").first())
        .filter(after != before, (after - before).abs() * 100 >= LEAST_RECENT_PERCENT * before.abs())
        .select(
            "series_index",
            recent_percent=pl.when(before != 0).then((after - before) / before.abs() * 100),
            recent_direction=pl.when((after > before) == (pl.col("better") == "higher"))
            .then(pl.lit("progression"))
            .otherwise(pl.lit("regression")),
        )
    )
    return series.join(moved, on="series_index", how="left", maintain_order="left")


def sort_by_recent_change(rows: pl.DataFrame) -> pl.DataFrame:
    """Sort the rows of `with_recent_change`, large recent changes first.

    One fault moves many tests, so the nth largest change within a value of GROUPING counts for an nth of its size.
    """
    place = RECENT_SIZE.rank("ordinal", descending=True).over(GROUPING.key, "recent_direction")
    return rows.sort(RECENT_SIZE / place, descending=True, nulls_last=True, maintain_order=True)


def trends(
    snapshot: Snapshot, chosen: Selection | Mask, series: pl.DataFrame, display: DisplayOptions = AS_MEASURED
) -> list[Trend]:
    """A Trend for each of these series, in their order, limited to the chosen results."""
    mask = result_mask(snapshot, chosen) if isinstance(chosen, Selection) else chosen
    series, points = _as_shown(display, snapshot, mask, series)
    steps = snapshot.changes.filter(pl.col("series_index").is_in(series["series_index"].implode()))
    steps = steps.select("point_index", "direction", "change_percent", "confirmed")
    points = points.join(steps, on="point_index", how="left", maintain_order="left")
    points_of = _rows_by(points.drop("stdev", "measured"), "series_index")
    failures_of = _rows_by(
        _failed_results(snapshot, mask, series).select("test_index", *_FAILURE_COLUMNS), "test_index"
    )
    drawn = []
    for row in series.iter_rows(named=True):
        # The series of one test share its failures. Each gets copies, because it gives them its own `point`.
        failures = [dict(failure) for failure in failures_of[row["test_index"]]]
        whole = Trend(row, points_of[row["series_index"]], failures)
        prefix = _series_digest(row, row["measured_unit"])
        for point in (*whole.points, *failures):
            point["point"] = f"{prefix}-{point['history_time']}"
        drawn += _split_by_hosts(whole) if row["is_split"] else [whole]
    return drawn


def shown_values(
    snapshot: Snapshot, mask: Mask, series: pl.DataFrame, display: DisplayOptions
) -> Iterator[pl.DataFrame]:
    """What charts of these series show, in parts: a row for each sample, then one for each failure.

    The columns are an export's, with `value` and `unit` as shown, then stream, trend, normalised, measured and
    measured_unit.
    """

    def table(part: pl.DataFrame, failed: pl.DataFrame) -> pl.DataFrame:
        part, points = _as_shown(display, snapshot, mask, part)
        units = part.select("series_index", "unit", "measured_unit", "normalised")
        points = points.join(units, "series_index", maintain_order="left")
        rows = pl.concat([points, failed.select("result_index")], how="diagonal")
        streams = snapshot.results["stream"].gather(rows["result_index"])
        shown = rows.select("unit", streams, "trend", "normalised", "measured", "measured_unit")
        return describe_rows(snapshot, rows).with_columns(shown)

    yield from (table(part, snapshot.results.clear()) for part in series.iter_slices(_SERIES_PER_PART))
    yield table(series.clear(), _failed_results(snapshot, mask, series))


def can_split_by_hosts(snapshot: Snapshot, series: pl.DataFrame) -> bool:
    """True if the test of any of these series ran on more than one set of hosts."""
    return bool(_changes_hosts(snapshot)[series["test_index"].to_numpy()].any())


@per_snapshot
def _changes_hosts(snapshot: Snapshot) -> Mask:
    """For each row of `snapshot.tests`, whether its results name several sets of hosts."""
    hosts = pl.col("hosts").to_physical()
    tests = snapshot.results.group_by("test_index").agg(differ=hosts.min() != hosts.max()).filter("differ")
    return np.isin(np.arange(len(snapshot.tests)), tests["test_index"].to_numpy())


def find_point(snapshot: Snapshot, point: str) -> tuple[Row, pl.DataFrame] | None:
    """The row of `results` and the one of `series` that a point's name leads to, whether or not it is on a chart."""
    prefix, _, time = point.partition("-")
    try:
        results = snapshot.results.filter(pl.col("history_time") == parse_time(f"{time}Z"))
    except (ValueError, OverflowError):
        return None
    for row in snapshot.series.filter(pl.col("test_index").is_in(results["test_index"].implode())).to_dicts():
        if _series_digest(row, row["unit"]) == prefix:
            result = results.filter(test_index=row["test_index"]).row(0, named=True)
            return result, snapshot.series.slice(row["series_index"], 1)
    return None


def _as_shown(
    display: DisplayOptions, snapshot: Snapshot, mask: Mask, series: pl.DataFrame
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The series and their flagged points, scaled and split as `display` asks."""
    points = with_trend(snapshot, snapshot.points.of_results(mask, series["series_index"].to_numpy()))
    points = points.hstack(snapshot.results.select(_RUN_COLUMNS)[points["result_index"]])
    series = series.with_columns(
        measured_unit="unit",
        factor=1.0,
        clock_factor=1.0,
        normalised=pl.lit(None, pl.Boolean),
        host_set=None,
        is_split=False,
        is_relative=False,
    )
    points = points.with_columns(measured="value")
    if display == AS_MEASURED:
        return series, points
    firsts = points.group_by("series_index").agg(
        baseline=pl.coalesce("trend", "value").first(), host_sets=pl.col("hosts").n_unique()
    )
    series = series.join(firsts, "series_index", "left", maintain_order="left")
    if display.frequencies is not None:
        scale = factor(display.frequencies)
        known = scale.fill_null(1.0)
        series = series.with_columns(factor=known, clock_factor=known, normalised=scale.is_not_null())
    if display.percent:
        series = _in_percent(series)
    if display.split:
        series = series.with_columns(is_split=pl.col("host_sets").is_between(2, MOST_HOST_SETS).fill_null(False))
    points = points.join(series.select("series_index", "factor", "is_split"), "series_index", maintain_order="left")
    if display.split:
        own_level = pl.col("value").median().over("series_index", "hosts", pl.col("trend").rle_id())
        has_own = pl.col("is_split") & pl.col("trend").is_not_null()
        points = points.with_columns(trend=pl.when(has_own).then(own_level).otherwise("trend"))
    return series, points.with_columns(pl.col("value", "trend") * pl.col("factor")).drop("factor", "is_split")


def _in_percent(series: pl.DataFrame) -> pl.DataFrame:
    """Set the `factor` and `unit` that make each series' `baseline` 100%, where that baseline is above zero."""
    if_usable = pl.when(pl.col("baseline") > 0)
    return series.with_columns(
        is_relative=if_usable.then(True).otherwise(False),
        factor=if_usable.then(100 / pl.col("baseline")).otherwise("factor"),
        unit=if_usable.then(pl.lit(PERCENT_OF_BASELINE)).otherwise(pl.col("unit").cast(pl.String)),
    )


def _failed_results(snapshot: Snapshot, mask: Mask, series: pl.DataFrame) -> pl.DataFrame:
    """The flagged results of these series' tests that failed."""
    rows = np.flatnonzero(mask & ~snapshot.results["passed"].to_numpy())
    tests = snapshot.results["test_index"].to_numpy()[rows]
    return snapshot.results[rows[np.isin(tests, series["test_index"].to_numpy())]]


def _split_by_hosts(whole: Trend) -> list[Trend]:
    """One Trend for each set of hosts. A failure on hosts that never gave a value goes to the first."""
    host_sets = sorted({point["hosts"] or "" for point in whole.points})
    parts = {hosts: Trend(whole.series | {"host_set": hosts or "hosts unknown"}, [], []) for hosts in host_sets}
    for point in whole.points:
        parts[point["hosts"] or ""].points.append(point)
    for failure in whole.failures:
        parts.get(failure["hosts"] or "", parts[host_sets[0]]).failures.append(failure)
    return list(parts.values())


def _rows_by(frame: pl.DataFrame, key: str) -> dict[int, list[Row]]:
    """The rows for each value of `key`, with times as text.

    They are plain rows, because hundreds of operations on tiny frames would cost more than the rest of the page.
    """
    time = pl.col("start_time", "history_time").dt.strftime("%Y-%m-%dT%H:%M:%S%.f")
    rows = defaultdict(list)
    for row in frame.with_columns(time).iter_rows(named=True):
        rows[row[key]].append(row)
    return rows


def _series_digest(series: Row, unit: str) -> str:
    """The first part of a point's name, which stands for its series."""
    identity = repr([*(series[name] for name in (*TEST_KEY, "metric")), unit])
    return blake2b(identity.encode(), digest_size=4).hexdigest()
