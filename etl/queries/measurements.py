"""The results, series and points of a selection."""

from collections.abc import Iterator

import numpy as np
import polars as pl
from numpy.typing import NDArray

from benchlake.etl.snapshot.caching import per_snapshot
from benchlake.etl.snapshot.matching import conditions, result_mask
from benchlake.etl.snapshot.points import offsets_of
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.models.selection import SERIES_KEYS, Selection

EXPORT_COLUMNS = (
    *("job", "build", "testbed", "test_id", "start_time", "passed", "metric", "value", "unit", "better", "dut_version"),
    *("commit", "branch", "hosts", "kind", "release", "side", "repeat", "test_type", "dut", "area", "nic", "driver"),
    *("frame_size", "cores", "test", "scale", "message", "commit_time", "pull_request"),
)


def select_results(snapshot: Snapshot, selection: Selection) -> pl.DataFrame:
    """Rows of `snapshot.results`, failed ones included. A metric selects the results of the tests that have it."""
    mask = result_mask(snapshot, selection)
    if found := conditions(snapshot, selection, SERIES_KEYS):
        tests = snapshot.series.filter(found)["test_index"].to_numpy()
        mask = mask & _flags(tests, len(snapshot.tests))[snapshot.results["test_index"].to_numpy()]
    return snapshot.results.filter(mask)


def select_series(snapshot: Snapshot, selection: Selection) -> pl.DataFrame:
    """Rows of `snapshot.series`: the selected metrics of the tests that have a selected result."""
    return _series_of(snapshot, selection, result_mask(snapshot, selection))


def select_points(snapshot: Snapshot, selection: Selection, series: pl.DataFrame | None = None) -> pl.DataFrame:
    """series_index, point_index, result_index, value, and the trend and its stdev (null outside trending streams).

    Rows are in the order of `series` (by default, all the selected ones), then of time.
    """
    mask = result_mask(snapshot, selection)
    if series is None:
        series = _series_of(snapshot, selection, mask)
    return with_trend(snapshot, snapshot.points.of_results(mask, series["series_index"].to_numpy()))


def with_trend(snapshot: Snapshot, points: pl.DataFrame) -> pl.DataFrame:
    if snapshot.levels.is_empty():
        return points.with_columns(trend=pl.lit(None, pl.Float64), stdev=pl.lit(None, pl.Float64))
    group = np.searchsorted(snapshot.levels["start"].to_numpy(), points["point_index"].to_numpy(), side="right") - 1
    groups = snapshot.levels[np.maximum(group, 0)]
    is_own = pl.when(groups["series_index"] == pl.col("series_index"))
    return points.with_columns(trend=is_own.then(groups["level"]), stdev=is_own.then(groups["stdev"]))


def export(snapshot: Snapshot, selection: Selection) -> pl.DataFrame:
    """One row a measurement, oldest first. A result that has none, such as a failed one, is one row without a value."""
    return _describe(snapshot, _export_rows(snapshot, selection, result_mask(snapshot, selection)))


def export_batches(snapshot: Snapshot, selection: Selection, size: int = 100_000) -> Iterator[pl.DataFrame]:
    """`export` in at least one part, for when the whole would be large."""
    rows = _export_rows(snapshot, selection, result_mask(snapshot, selection))
    for start in range(0, max(1, len(rows)), size):
        yield _describe(snapshot, rows.slice(start, size))


def export_slice(snapshot: Snapshot, selection: Selection, start: int, size: int) -> tuple[pl.DataFrame, int]:
    """A slice of `export`, and the length of the whole. Only the slice's results are sorted and described."""
    mask = result_mask(snapshot, selection)
    counts: NDArray[np.integer]
    if any(map(selection.values, SERIES_KEYS)):
        counts = np.bincount(_unsorted_rows(snapshot, selection, mask)["result_index"].to_numpy(), minlength=len(mask))
    else:
        counts = _rows_of_results(snapshot) * mask
    starts = offsets_of(counts)
    first, last = (np.searchsorted(starts, [start, start + size], side="right") - 1).tolist()
    is_near = np.zeros_like(mask)
    is_near[first : last + 1] = mask[first : last + 1]
    near = _export_rows(snapshot, selection, is_near)
    return _describe(snapshot, near.slice(start - int(starts[first]), size)), int(starts[-1])


@per_snapshot
def _rows_of_results(snapshot: Snapshot) -> NDArray[np.uint32]:
    counts = snapshot.points.count_by_result(len(snapshot.results))
    return np.maximum(counts, 1).astype(np.uint32)


def _export_rows(snapshot: Snapshot, selection: Selection, mask: NDArray[np.bool_]) -> pl.DataFrame:
    return _unsorted_rows(snapshot, selection, mask).sort("result_index", maintain_order=True)


def _unsorted_rows(snapshot: Snapshot, selection: Selection, mask: NDArray[np.bool_]) -> pl.DataFrame:
    series = _series_of(snapshot, selection, mask)["series_index"].to_numpy()
    rows = snapshot.points.of_results(mask, series).drop("point_index")
    if not any(map(selection.values, SERIES_KEYS)):
        is_measured = _flags(rows["result_index"].to_numpy(), len(snapshot.results))
        unmeasured = snapshot.results.select("result_index").filter(mask & ~is_measured)
        rows = pl.concat([rows, unmeasured], how="diagonal")
    return rows


def _describe(snapshot: Snapshot, rows: pl.DataFrame) -> pl.DataFrame:
    results = snapshot.results.select(name for name in EXPORT_COLUMNS if name in snapshot.results.columns)
    measures = snapshot.series.select(pl.col("metric", "unit", "better").gather(rows["series_index"]))
    return results[rows["result_index"]].with_columns(*measures, rows["value"]).select(EXPORT_COLUMNS)


def _series_of(snapshot: Snapshot, selection: Selection, mask: NDArray[np.bool_]) -> pl.DataFrame:
    has_result = _flags(snapshot.results["test_index"].to_numpy()[mask], len(snapshot.tests))
    series = snapshot.series.filter(has_result[snapshot.series["test_index"].to_numpy()])
    return series.filter(found) if (found := conditions(snapshot, selection, SERIES_KEYS)) else series


def _flags(positions: NDArray[np.integer], size: int) -> NDArray[np.bool_]:
    flags = np.zeros(size, bool)
    flags[positions] = True
    return flags
