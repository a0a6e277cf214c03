"""What a release measured: the value of each run, and the statistics of each series."""

from collections.abc import Collection, Mapping
from functools import lru_cache
from weakref import ref

import numpy as np
import polars as pl
from numpy.typing import NDArray

from benchlake.etl.queries.releases.versions import settled_mask
from benchlake.etl.snapshot.matching import conditions
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.models.csit.normalisation import normalised
from benchlake.models.selection import SERIES_KEYS, Selection
from benchlake.models.versions import without_build_tail

EDITION_KEY = ("series_index", "release", "version")
Frequencies = Mapping[str, float] | None
"""`Settings.frequencies` to normalise to 2 GHz, or None for values as measured."""


def release_series(snapshot: Snapshot, selection: Selection, metrics: Collection[str] | None = None) -> pl.DataFrame:
    """Rows of `snapshot.series` with one of these metrics, whose test passed in the selection. Quick for `applies`."""
    series = _selected(ref(snapshot), selection)[1]
    return series if metrics is None else series.filter(pl.col("metric").is_in(list(metrics)))


def run_values(
    snapshot: Snapshot, selection: Selection, series: pl.DataFrame, frequencies: Frequencies = None
) -> pl.DataFrame:
    """series_index, result_index, value, job, build, release and version, for each run of rows of `release_series`."""
    counts = series["count"].to_numpy()
    points = snapshot.points.of_spans(series)
    factors = series.with_columns(factor=1.0 if frequencies is None else normalised(pl.lit(1.0), frequencies))["factor"]
    values = points.select(
        pl.Series("series_index", np.repeat(series["series_index"].to_numpy(), counts)),
        "result_index",
        pl.col("value") * pl.Series(np.repeat(factors.to_numpy(), counts)),
    ).filter(_selected(ref(snapshot), selection)[0][points["result_index"].to_numpy()])
    runs = snapshot.results.select("job", "build", "release", "dut_version")[values["result_index"]]
    versions = {name: without_build_tail(name) for name in runs["dut_version"].unique().drop_nulls()}
    version = pl.col("dut_version").cast(pl.String).replace(versions)
    return values.hstack(runs.select("job", "build", "release", version=version))


def series_statistics(
    snapshot: Snapshot, selection: Selection, series: pl.DataFrame, frequencies: Frequencies = None
) -> pl.DataFrame:
    """The columns of `series`, with version, runs, mean, stdev (null for one run), min, q1, median, q3, max, the
    `values` of all runs, and the newest run's result_index.

    A series has a row for each release and version, which are never pooled: a job's own series runs through them all.
    """
    value = pl.col("value")
    statistics = (
        run_values(snapshot, selection, series, frequencies)
        .group_by(*EDITION_KEY, maintain_order=True)
        .agg(
            runs=pl.len(),
            mean=value.mean(),
            stdev=value.std(),
            min=value.min(),
            q1=value.quantile(0.25, "linear"),
            median=value.median(),
            q3=value.quantile(0.75, "linear"),
            max=value.max(),
            values=value,
            result_index=pl.col("result_index").max(),
        )
    )
    return series.drop("release").join(statistics, on="series_index", maintain_order="left_right")


@lru_cache(maxsize=8)
def _selected(known: ref[Snapshot], selection: Selection) -> tuple[NDArray[np.bool_], pl.DataFrame]:
    """Every view asks this of one selection. The reference is weak so as not to keep a superseded snapshot."""
    snapshot = known()
    assert snapshot is not None
    mask = settled_mask(snapshot, selection) & snapshot.results["passed"].to_numpy()
    has_passed = np.zeros(len(snapshot.tests), bool)
    has_passed[snapshot.results["test_index"].to_numpy()[mask]] = True
    series = snapshot.series.filter(has_passed[snapshot.series["test_index"].to_numpy()])
    return mask, series.filter(found) if (found := conditions(snapshot, selection, SERIES_KEYS)) else series
