"""The change, its interval and the verdict of each pair of series."""

import numpy as np
import polars as pl

from etl.snapshot.tables import Snapshot, rows_of
from models.baselines import baselines, tail_p_values
from models.comparison import (
    Difference,
    Floats,
    Sample,
    change_deviation,
    ratio,
    relative_change,
    verdicts,
    welch,
    with_noise,
)
from models.detection.stretches import Stretches

_SAME_MEASURE = ["testbed", "test_id", "metric", "unit"]


def judged(snapshot: Snapshot, ref: pl.DataFrame, cmp: pl.DataFrame, least_percent: float) -> pl.DataFrame:
    """`ref` and `cmp` are rows of `Side.series`, pair by pair."""
    before, after = _sample(ref), _sample(cmp)
    own = welch(before, after)
    lacking = np.flatnonzero(np.isnan(own.error))
    noise, freedom, past = _trend_noise(snapshot, ref["series_index"].gather(lacking), len(ref), lacking)
    borrowed = with_noise(before, after, noise * np.maximum(np.abs(before.mean), np.abs(after.mean)), freedom)
    is_borrowed = borrowed.error > 0
    difference = Difference(*(np.where(is_borrowed, *parts) for parts in zip(borrowed, own, strict=True)))
    p_values = difference.p_value()
    p_values[is_borrowed] = np.maximum(p_values[is_borrowed], tail_p_values(difference.score()[is_borrowed], past))
    low, high = (100 * ratio(bound, np.abs(before.mean)) for bound in difference.interval())
    is_higher = (cmp["better"] == "higher").to_numpy()
    columns = {
        "change_percent": 100 * relative_change(before.mean, after.mean),
        "change_stdev": 100
        * change_deviation(before.mean, ref["stdev"].to_numpy(), after.mean, cmp["stdev"].to_numpy()),
        "change_low": low,
        "change_high": high,
        "p_value": p_values,
        "verdict": verdicts(before.mean, after.mean, p_values, is_higher, least_percent),
        "borrowed_noise": is_borrowed,
    }
    return pl.DataFrame(columns, nan_to_null=True)


def _sample(side: pl.DataFrame) -> Sample:
    size = side["n"].to_numpy().astype(float)
    return Sample(side["mean"].to_numpy(), side["stdev"].to_numpy() * np.sqrt(ratio(size, size - 1)), size)


def _trend_noise(snapshot: Snapshot, series: pl.Series, size: int, rows: np.ndarray) -> tuple[Floats, Floats, Floats]:
    """For these rows, the relative noise of the test's longest trend and its freedom; and those trends' scores."""
    noise, freedom = np.full(size, np.nan), np.full(size, np.nan)
    wanted = snapshot.series.select(_SAME_MEASURE)[series].with_columns(row=rows)
    trends = snapshot.series.select(*_SAME_MEASURE, "trending", "start", "count")
    trends = trends.filter("trending", pl.col("test_id").is_in(wanted["test_id"].unique().implode()))
    found = wanted.join(trends, _SAME_MEASURE, nulls_equal=True).sort("row", "count", "start")
    found = found.unique("row", keep="last", maintain_order=True)
    counts = found["count"].to_numpy()
    values = snapshot.points["value"].to_numpy()[rows_of(found["start"].to_numpy(), counts)]
    trend = baselines(values, Stretches.of(counts))
    noise[found["row"].to_numpy()] = ratio(trend.noise, np.abs(trend.level))
    freedom[found["row"].to_numpy()] = trend.freedom
    return noise, freedom, trend.scores
