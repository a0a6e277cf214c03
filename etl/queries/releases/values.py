"""What a release measured: the value of each run, and the statistics of each series."""

from collections.abc import Collection, Mapping
from typing import NamedTuple
from weakref import ref

import numpy as np
import polars as pl

from benchlake.etl.queries.bounded_cache import BoundedCache, frame_bytes
from benchlake.etl.queries.releases.versions import release_version_mask
from benchlake.etl.snapshot.matching import conditions
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.models.arrays import Mask
from benchlake.models.csit.normalisation import normalised
from benchlake.models.csit.vpp_versions import without_build_tail
from benchlake.models.selection import SERIES_KEYS, Selection

SERIES_VERSION_KEY = ("series_index", "release", "version")
"""The columns that identify a row of `series_statistics`."""
Frequencies = Mapping[str, float] | None
"""`Settings.frequencies` to normalise to 2 GHz, or None for values as measured."""
MOST_BYTES = 16 * 2**20
"""Of the selections that are kept. A page asks about one or two, many times each."""


class _PassedSelection(NamedTuple):
    result_mask: Mask
    """True for each result that is selected and passed."""
    series: pl.DataFrame
    """The selected series of the tests that have such a result."""


_kept: BoundedCache[_PassedSelection] = BoundedCache(
    MOST_BYTES, lambda passed: passed.result_mask.nbytes + frame_bytes(passed.series)
)


def release_series(snapshot: Snapshot, selection: Selection, metrics: Collection[str] | None = None) -> pl.DataFrame:
    """The rows of `snapshot.series` whose test passed in the selection, and that have one of `metrics` if given.

    It reads no points, so every view of a release can use it to say whether it applies.
    """
    series = _select_passed(snapshot, selection).series
    return series if metrics is None else series.filter(pl.col("metric").is_in(list(metrics)))


def run_values(
    snapshot: Snapshot, selection: Selection, series: pl.DataFrame, frequencies: Frequencies = None
) -> pl.DataFrame:
    """A row for each selected run that passed, of each of `series`, which are rows of `release_series`.

    The columns are `series_index`, `result_index`, `value`, `job`, `build`, `release` and `version`.
    """
    counts = series["count"].to_numpy()
    points = snapshot.points.of_spans(series)
    factor = 1.0 if frequencies is None else normalised(pl.lit(1.0), frequencies)
    factors = series.with_columns(factor=factor)["factor"]
    is_selected = _select_passed(snapshot, selection).result_mask
    # The points come series by series, so repeating a series' value by its count lines it up with them.
    values = points.select(
        pl.Series("series_index", np.repeat(series["series_index"].to_numpy(), counts)),
        "result_index",
        pl.col("value") * pl.Series(np.repeat(factors.to_numpy(), counts)),
    ).filter(is_selected[points["result_index"].to_numpy()])
    runs = snapshot.results.select("job", "build", "release", "dut_version")[values["result_index"]]
    versions = {name: without_build_tail(name) for name in runs["dut_version"].unique().drop_nulls()}
    version = pl.col("dut_version").cast(pl.String).replace(versions)
    return values.hstack(runs.select("job", "build", "release", version=version))


def series_statistics(
    snapshot: Snapshot, selection: Selection, series: pl.DataFrame, frequencies: Frequencies = None
) -> pl.DataFrame:
    """The statistics of each of `series` over its selected runs, in a row for each release and version.

    Versions are never pooled, although a job's own series runs through them all. To the columns of `series` it adds
    `version`, `runs`, `mean`, `stdev` (null for one run), `min`, `q1`, `median`, `q3`, `max`, the `values` of all runs,
    and the newest run's `result_index`.
    """
    value = pl.col("value")
    statistics = (
        run_values(snapshot, selection, series, frequencies)
        .group_by(*SERIES_VERSION_KEY, maintain_order=True)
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


def _select_passed(snapshot: Snapshot, selection: Selection) -> _PassedSelection:
    """The selected results that passed, and their series."""
    # The reference is weak, so that the cache does not keep a superseded snapshot in memory.
    return _kept.get_or_compute((ref(snapshot), selection), lambda: _find_passed(snapshot, selection))


def _find_passed(snapshot: Snapshot, selection: Selection) -> _PassedSelection:
    mask = release_version_mask(snapshot, selection) & snapshot.results["passed"].to_numpy()
    has_passed = np.zeros(len(snapshot.tests), bool)
    has_passed[snapshot.results["test_index"].to_numpy()[mask]] = True
    series = snapshot.series.filter(has_passed[snapshot.series["test_index"].to_numpy()])
    if series_conditions := conditions(snapshot, selection, SERIES_KEYS):
        series = series.filter(series_conditions)
    return _PassedSelection(mask, series)
