"""A release's latency at each load and in each direction."""

import polars as pl

from benchlake.etl.queries.releases.values import Frequencies, release_series, run_values
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.models.csit.metrics import DIRECTIONS, LOADS
from benchlake.models.selection import Selection

STATISTICS = ("avg", "p50", "p90", "p99", "max")
# Each metric, with the direction, load and statistic that its name is made of.
_LATENCY_METRICS = pl.DataFrame(
    [(f"latency_{way}_{load}_{name}", way, load, name) for way in DIRECTIONS for load in LOADS for name in STATISTICS],
    {"metric": pl.Categorical, "direction": pl.String, "load_percent": pl.Int64, "statistic": pl.String},
    orient="row",
)


def latency_series(snapshot: Snapshot, selection: Selection) -> pl.DataFrame:
    """The `release_series` of the latency metrics."""
    return release_series(snapshot, selection, _LATENCY_METRICS["metric"].to_list())


def latency_by_load(snapshot: Snapshot, selection: Selection, frequencies: Frequencies = None) -> pl.DataFrame:
    """One row for each test, version, direction and load_percent, with the columns of `snapshot.tests`.

    Each of STATISTICS is its mean over the `runs`, in seconds. `result_index` is the newest run's.
    """
    series = latency_series(snapshot, selection)
    means = (
        run_values(snapshot, selection, series, frequencies)
        .group_by("series_index", "version")
        .agg(pl.col("value").mean(), pl.col("result_index").max(), runs=pl.len())
        .join(series.select("series_index", "test_index", "metric").join(_LATENCY_METRICS, "metric"), "series_index")
    )
    keys = ["test_index", "version", "direction", "load_percent"]
    # Give each statistic a column of its own. It is null in all rows of a group but one, which `max` then picks.
    wide = means.with_columns(pl.when(pl.col("statistic") == name).then("value").alias(name) for name in STATISTICS)
    rows = wide.group_by(keys).agg(pl.col(*STATISTICS, "runs", "result_index").max()).sort(keys)
    return rows.hstack(snapshot.tests.drop("test_index")[rows["test_index"]])
