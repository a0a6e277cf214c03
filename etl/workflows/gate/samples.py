"""The values of the watched series on each side, and their trials."""

import numpy as np
import polars as pl
from msgspec.structs import replace

from benchlake.etl.analysis.machines import cpu_models
from benchlake.etl.analysis.respelling import present_measures
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.lake.layout import RunId
from benchlake.etl.snapshot.matching import conditions
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.etl.workflows.gate.sides import TEST, BuildSides, on_same_cpu
from benchlake.models.alerts.counts import IS_COUNTER, are_exact
from benchlake.models.alerts.watching import watch_columns
from benchlake.models.arrays import Mask
from benchlake.models.comparison import LEAST_PERCENT
from benchlake.models.metrics import LATENCY_METRICS
from benchlake.models.selection import SERIES_KEYS, Selection
from benchlake.models.settings import Settings

SERIES = [*TEST, "metric", "unit"]
_RESULT_IN_RUN = [*TEST, "side", "repeat"]
_MICROSECOND = 1e-6
_FLOAT_ERROR = 1e-6
"""A whole number of microseconds that is stored in seconds comes back this close to whole."""
_MOST_ROUNDING = 0.1
"""A time counts as rounded only if a microsecond is at most this share of it, since 1000 ns may be exact.

The latencies of traffic generators are known to be rounded, and count at any size.
"""


def watched_points(
    snapshot: Snapshot, sides: BuildSides, selection: Selection, settings: Settings, least_percent: float | None
) -> pl.DataFrame:
    """The points of the watched series of the tests that passed in the build.

    Each has a `role`: the name of the table in `BuildSides` that holds its result. Those of the role `other_cpu` have
    their CPU model in `cpu`.
    """
    results = _results_with_roles(sides)
    series = snapshot.series.join(results, "test_index", "semi")
    series = _with_watch_rules(series, sides, settings, least_percent, _exact_counters(snapshot, series, results))
    series = series.filter("watched", *conditions(snapshot, selection, SERIES_KEYS))
    series_of_each_point = np.repeat(np.arange(len(series)), series["count"].to_numpy())
    return (
        snapshot.points.of_spans(series)
        .hstack(series.select("metric", "unit", "better", "least_change")[series_of_each_point])
        .join(results, "result_index")
        .join(sides.cmp.filter("passed"), TEST, "semi")
    )


def _results_with_roles(sides: BuildSides) -> pl.DataFrame:
    roles = {"cmp": sides.cmp, "ref": sides.ref, "history": sides.history, "other_cpu": sides.other_cpu}
    columns = ["result_index", "run_index", "test_index", "hosts", "stored_test_id", "job", "build", *_RESULT_IN_RUN]
    results = pl.concat(table.select(*columns, role=pl.lit(role)) for role, table in roles.items())
    cpus = sides.other_cpu.select("result_index", cpu=cpu_models(sides.other_cpu["environment"]))
    return results.join(cpus, "result_index", "left")


def _exact_counters(snapshot: Snapshot, series: pl.DataFrame, results: pl.DataFrame) -> Mask:
    """For each of these series, whether it is a counter whose values repeated in the runs before the build."""
    counters = series.filter(IS_COUNTER)
    if counters.is_empty():
        return np.zeros(len(series), bool)
    keys = counters.select(SERIES)[np.repeat(np.arange(len(counters)), counters["count"].to_numpy())]
    earlier = results.filter(pl.col("role") != "cmp")
    points = snapshot.points.of_spans(counters).hstack(keys).join(earlier, "result_index", "semi")
    runs = points.sort(*SERIES, "result_index").group_by(SERIES, maintain_order=True).agg("value")
    is_exact = are_exact(runs["value"].explode().to_numpy(), runs["value"].list.len().to_numpy().astype(np.int64))
    found = series.join(runs.select(*SERIES, is_exact=is_exact), SERIES, "left", maintain_order="left")
    return found["is_exact"].fill_null(False).to_numpy()


def _with_watch_rules(
    series: pl.DataFrame, sides: BuildSides, settings: Settings, least_percent: float | None, is_exact: Mask
) -> pl.DataFrame:
    """Add `watched` and `least_change`, as the `alerts` rules of the settings give them."""
    least = max(LEAST_PERCENT, settings.least_alert_percent) if least_percent is None else least_percent
    # A branch is judged under the rules of the trend that it would join, and a test is one test on all sides.
    stream = next((each["stream"].first() for each in (sides.history, sides.other_cpu) if len(each)), None)
    as_trend = series.with_columns(
        trending=True,
        stream=pl.coalesce(pl.lit(stream, pl.String), "stream"),
        test_index=pl.struct(TEST).rank("dense"),
    )
    return series.with_columns(watch_columns(as_trend, replace(settings, least_alert_percent=least), is_exact))


def comparable_series(sides: BuildSides, points: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The `rows` and `points` that `judge_series` takes.

    `rows` has row, SERIES, better, resolution and least_percent, for each series of which the build has a value.
    `points` has the values to compare, each with its series' `row`, in the order of rows and then of results.
    """
    is_own = pl.col("role") == "cmp"
    parent = on_same_cpu(sides.ref, sides.cmp) if sides.against == "parent" else sides.ref.clear()
    points = points.filter((pl.col("role") != "ref") | pl.col("result_index").is_in(parent["result_index"].implode()))
    rows = (
        points.group_by(SERIES)
        .agg(
            pl.col("better").filter(is_own).last(),
            resolution=_resolution(),
            least_percent=pl.col("least_change").filter(is_own).last().cast(pl.Float64),
        )
        .drop_nulls("better")
        .sort(SERIES)
        .with_row_index("row")
    )
    return rows, points.drop("better").join(rows.select("row", *SERIES), SERIES).sort("row", "result_index")


def _resolution() -> pl.Expr:
    """The step to which a series' values are rounded: a microsecond, or else zero.

    Traffic generators give latency in whole microseconds, so a steady 21 can become 22 by rounding alone.
    """
    steps = pl.col("value") / _MICROSECOND
    is_rounded = (pl.col("unit") == "s") & ((steps - steps.round()).abs() < _FLOAT_ERROR)
    may_be_rounding = pl.col("metric").is_in(LATENCY_METRICS) | (steps * _MOST_ROUNDING >= 1)
    return pl.when((is_rounded & may_be_rounding).all()).then(_MICROSECOND).otherwise(0.0)


def read_trials(lake: LakeStore, points: pl.DataFrame) -> pl.DataFrame:
    """Read row, role and value for each trial of these points, from the lake."""
    found = [points.select("row", pl.col("role").cast(pl.Categorical), "value").clear()]
    for (job, build), own in points.with_columns(pl.col(pl.Categorical).cast(pl.String)).group_by("job", "build"):
        stored = lake.read_run(RunId(str(job), str(build)), [*_RESULT_IN_RUN, "measurements"]).results
        flat = stored.filter(pl.col("measurements").list.len() > 0).explode("measurements").unnest("measurements")
        flat = flat.filter(pl.col("trials").list.len() > 0)
        # The snapshot may spell a metric or a unit otherwise than the stored run does.
        flat = flat.with_columns(present_measures(flat))
        joined = own.with_columns(test_id="stored_test_id").join(flat, [*SERIES, "side", "repeat"], nulls_equal=True)
        in_base_unit = pl.col("trials") * pl.col("multiplier") / pl.col("divisor")
        # Each column is repeated for every trial, so only those that are needed are kept.
        found.append(joined.select("row", pl.col("role").cast(pl.Categorical), value=in_base_unit).explode("value"))
    return pl.concat(found)
