"""The results, series and points of a selection."""

from collections.abc import Iterator

import numpy as np
import polars as pl
from numpy.typing import NDArray

from etl.queries.matching import conditions, result_conditions
from etl.queries.selection import SERIES_KEYS, Selection
from etl.snapshot.tables import Snapshot, rows_of

EXPORT_COLUMNS = (
    *("job", "build", "testbed", "test_id", "start_time", "passed", "metric", "value", "unit", "better", "dut_version"),
    *("commit", "branch", "hosts", "kind", "release", "side", "repeat", "test_type", "dut", "area", "nic", "driver"),
    *("frame_size", "cores", "test", "scale", "message"),
)


def result_mask(snapshot: Snapshot, selection: Selection) -> NDArray[np.bool_]:
    """For each result, whether the selection has it. `metric` and `unit` are not a result's, and are ignored."""
    if found := result_conditions(snapshot, selection):
        return snapshot.results.select(pl.all_horizontal(found).fill_null(False)).to_series().to_numpy()
    return np.ones(len(snapshot.results), bool)


def select_results(snapshot: Snapshot, selection: Selection) -> pl.DataFrame:
    """Rows of `snapshot.results`, failed ones included. A metric selects the results of the tests that have it."""
    mask = result_mask(snapshot, selection)
    if found := conditions(snapshot, selection, SERIES_KEYS):
        tests = snapshot.extents.filter(found)["test_index"].to_numpy()
        mask = mask & _flags(tests, len(snapshot.tests))[snapshot.results["test_index"].to_numpy()]
    return snapshot.results.filter(mask)


def select_series(snapshot: Snapshot, selection: Selection) -> pl.DataFrame:
    """Rows of `snapshot.series`: the selected metrics of the tests that have a selected result."""
    return _series_of(snapshot, selection, result_mask(snapshot, selection))


def select_points(snapshot: Snapshot, selection: Selection, series: pl.DataFrame | None = None) -> pl.DataFrame:
    """series_index, point_index, result_index, value, and the trend and its stdev (null outside trending streams).

    Rows are in the order of `series` (by default, all the selected ones), then of time.
    """
    points = _points_of(snapshot, selection, series)
    if snapshot.groups.is_empty():
        return points.with_columns(trend=pl.lit(None, pl.Float64), stdev=pl.lit(None, pl.Float64))
    group = np.searchsorted(snapshot.groups["start"].to_numpy(), points["point_index"].to_numpy(), side="right") - 1
    groups = snapshot.groups[np.maximum(group, 0)]
    is_own = pl.when(groups["series_index"] == pl.col("series_index"))
    return points.with_columns(trend=is_own.then(groups["level"]), stdev=is_own.then(groups["stdev"]))


def export(snapshot: Snapshot, selection: Selection) -> pl.DataFrame:
    """One row a measurement, oldest first. A result that has none, such as a failed one, is one row without a value."""
    return _describe(snapshot, _export_rows(snapshot, selection))


def export_batches(snapshot: Snapshot, selection: Selection, size: int = 100_000) -> Iterator[pl.DataFrame]:
    """`export` in at least one part, for when the whole would be large."""
    rows = _export_rows(snapshot, selection)
    for start in range(0, max(1, len(rows)), size):
        yield _describe(snapshot, rows.slice(start, size))


def export_slice(snapshot: Snapshot, selection: Selection, start: int, size: int) -> tuple[pl.DataFrame, int]:
    """A slice of `export`, and the length of the whole. Only the slice's results are sorted and described."""
    rows = _unsorted_rows(snapshot, selection)
    starts = np.append(0, np.bincount(rows["result_index"].to_numpy()).cumsum())
    first, last = (np.searchsorted(starts, [start, start + size], side="right") - 1).tolist()
    near = rows.filter(pl.col("result_index").is_between(first, last)).sort("result_index", maintain_order=True)
    return _describe(snapshot, near.slice(start - int(starts[first]), size)), len(rows)


def _export_rows(snapshot: Snapshot, selection: Selection) -> pl.DataFrame:
    return _unsorted_rows(snapshot, selection).sort("result_index", maintain_order=True)


def _unsorted_rows(snapshot: Snapshot, selection: Selection) -> pl.DataFrame:
    rows = _points_of(snapshot, selection, None).drop("point_index")
    if not any(selection.values(key) for key in SERIES_KEYS):
        is_measured = _flags(rows["result_index"].to_numpy(), len(snapshot.results))
        unmeasured = snapshot.results.select("result_index").filter(result_mask(snapshot, selection) & ~is_measured)
        rows = pl.concat([rows, unmeasured], how="diagonal")
    return rows


def _describe(snapshot: Snapshot, rows: pl.DataFrame) -> pl.DataFrame:
    results = snapshot.results.select(name for name in EXPORT_COLUMNS if name in snapshot.results.columns)
    measures = snapshot.extents.select(pl.col("metric", "unit", "better").gather(rows["series_index"]))
    return results[rows["result_index"]].with_columns(*measures, rows["value"]).select(EXPORT_COLUMNS)


def _series_of(snapshot: Snapshot, selection: Selection, mask: NDArray[np.bool_]) -> pl.DataFrame:
    has_result = _flags(snapshot.results["test_index"].to_numpy()[mask], len(snapshot.tests))
    series = snapshot.series.filter(has_result[snapshot.extents["test_index"].to_numpy()])
    return series.filter(found) if (found := conditions(snapshot, selection, SERIES_KEYS)) else series


def _points_of(snapshot: Snapshot, selection: Selection, series: pl.DataFrame | None) -> pl.DataFrame:
    mask = result_mask(snapshot, selection)
    if series is None:
        series = _series_of(snapshot, selection, mask)
    counts = series["count"].to_numpy()
    rows = rows_of(series["start"].to_numpy(), counts)
    result_index = snapshot.points["result_index"].to_numpy()[rows]
    columns = {
        "series_index": np.repeat(series["series_index"].to_numpy(), counts),
        "point_index": rows,
        "result_index": result_index,
        "value": snapshot.points["value"].to_numpy()[rows],
    }
    return pl.DataFrame(columns).filter(mask[result_index])


def _flags(positions: NDArray[np.integer], size: int) -> NDArray[np.bool_]:
    flags = np.zeros(size, bool)
    flags[positions] = True
    return flags
