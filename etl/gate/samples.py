"""The values of the watched series on each side, and their trials."""

import numpy as np
import polars as pl
from msgspec.structs import replace

from etl.gate.sides import TEST, Sides, on_same_cpu
from etl.lake.lake import Lake
from etl.lake.layout import RunId
from etl.queries.matching import conditions
from etl.queries.selection import SERIES_KEYS, Selection
from etl.snapshot.respelling import present_measures
from etl.snapshot.tables import Snapshot, rows_of
from models.alerts.watching import watch_columns
from models.comparison import LEAST_PERCENT
from models.settings import Settings

SERIES = [*TEST, "metric", "unit"]
_RESULT = ["job", "build", *TEST, "side", "repeat"]
# Traffic generators give latency in whole microseconds, so a steady 21 can become 22 by rounding alone.
_MICROSECONDS = pl.col("value") * 1e6
_IS_ROUNDED = ((pl.col("unit") == "s") & ((_MICROSECONDS - _MICROSECONDS.round()).abs() < 1e-6)).all()
_RESOLUTION = pl.when(_IS_ROUNDED).then(1e-6).otherwise(0.0).alias("resolution")


def watched_points(
    snapshot: Snapshot, sides: Sides, selection: Selection, settings: Settings, least_percent: float | None
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The series to judge (row, SERIES, better, resolution, least_percent), and their points, each with its role."""
    roles = {"cmp": sides.cmp, "history": sides.history}
    if sides.against == "parent":
        roles["ref"] = on_same_cpu(sides.ref, sides.cmp)
    results = pl.concat(
        each.select("result_index", "run_index", "test_index", "hosts", "stored_test_id", *_RESULT, role=pl.lit(role))
        for role, each in roles.items()
    )
    series = snapshot.series.join(results, "test_index", "semi")
    least = max(LEAST_PERCENT, settings.least_alert_percent) if least_percent is None else least_percent
    # A branch is judged under the rules of the trend that it would join.
    stream = sides.history["stream"].first() if len(sides.history) else None
    as_trend = series.with_columns(trending=True, stream=pl.coalesce(pl.lit(stream, pl.String), "stream"))
    series = series.with_columns(watch_columns(as_trend, replace(settings, least_alert_percent=least)))
    series = series.filter("watched", *conditions(snapshot, selection, SERIES_KEYS))
    counts = series["count"].to_numpy()
    points = (
        snapshot.points[rows_of(series["start"].to_numpy(), counts)]
        .hstack(series.select("metric", "unit", "better", "least_change")[np.repeat(np.arange(len(series)), counts)])
        .join(results, "result_index")
        .join(sides.cmp.filter("passed"), TEST, "semi")
    )
    rows = (
        points.sort("result_index")
        .group_by(SERIES)
        .agg(pl.col("better").last(), _RESOLUTION, least_percent=pl.col("least_change").last().cast(pl.Float64))
        .sort(SERIES)
        .with_row_index("row")
    )
    return rows, points.join(rows.select("row", *SERIES), SERIES).sort("row", "result_index")


def read_trials(lake: Lake, points: pl.DataFrame) -> pl.DataFrame:
    """row, role and value, for each trial of these points."""
    found = [points.select("row", "role", "value").clear()]
    for (job, build), own in points.with_columns(pl.col(pl.Categorical).cast(pl.String)).group_by("job", "build"):
        stored = lake.read_run(RunId(str(job), str(build)), [*_RESULT[2:], "measurements"]).results
        flat = stored.filter(pl.col("measurements").list.len() > 0).explode("measurements").unnest("measurements")
        flat = flat.filter(pl.col("trials").list.len() > 0)
        flat = flat.with_columns(present_measures(flat))
        joined = own.with_columns(test_id="stored_test_id").join(flat, [*SERIES, "side", "repeat"], nulls_equal=True)
        in_base_unit = pl.col("trials") * pl.col("multiplier") / pl.col("divisor")
        found.append(joined.explode("trials").select("row", "role", value=in_base_unit))
    return pl.concat(found)
