"""The results, series and points of a selection."""

from collections.abc import Iterator

import numpy as np
import polars as pl
from numpy.typing import NDArray

from benchlake.etl.snapshot.caching import per_snapshot
from benchlake.etl.snapshot.matching import conditions, result_mask
from benchlake.etl.snapshot.points import offsets_of
from benchlake.etl.snapshot.schemas import HAS_PARAMETERS
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.models.arrays import Mask
from benchlake.models.dimensions import SUITE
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
        mask = mask & _mask_at(tests, len(snapshot.tests))[snapshot.results["test_index"].to_numpy()]
    return snapshot.results.filter(mask)


def select_series(snapshot: Snapshot, selection: Selection) -> pl.DataFrame:
    """Rows of `snapshot.series`: the selected metrics of the tests that have a selected result."""
    return _series_of(snapshot, selection, result_mask(snapshot, selection))


def select_points(snapshot: Snapshot, selection: Selection, series: pl.DataFrame | None = None) -> pl.DataFrame:
    """The selected points, in the order of `series` (by default, all the selected ones) and then of time.

    The columns are series_index, point_index, result_index, value, and those of `with_trend`.
    """
    mask = result_mask(snapshot, selection)
    if series is None:
        series = _series_of(snapshot, selection, mask)
    return with_trend(snapshot, snapshot.points.of_results(mask, series["series_index"].to_numpy()))


def with_trend(snapshot: Snapshot, points: pl.DataFrame) -> pl.DataFrame:
    """The points with `trend` and `stdev`: those of the level that each lies in, or null without a trend."""
    if snapshot.levels.is_empty():
        return points.with_columns(trend=pl.lit(None, pl.Float64), stdev=pl.lit(None, pl.Float64))
    # A point lies in the last level that starts at or before it, unless that level belongs to another series.
    group = np.searchsorted(snapshot.levels["start"].to_numpy(), points["point_index"].to_numpy(), side="right") - 1
    groups = snapshot.levels[np.maximum(group, 0)]
    is_own = pl.when(groups["series_index"] == pl.col("series_index"))
    return points.with_columns(trend=is_own.then(groups["level"]), stdev=is_own.then(groups["stdev"]))


def export(snapshot: Snapshot, selection: Selection) -> pl.DataFrame:
    """One row a measurement, oldest first. A result that has none, such as a failed one, is one row without a value."""
    return describe_rows(snapshot, _export_rows(snapshot, selection, result_mask(snapshot, selection)))


def export_batches(snapshot: Snapshot, selection: Selection, size: int = 100_000) -> Iterator[pl.DataFrame]:
    """`export` in at least one part, for when the whole would be large."""
    rows = _export_rows(snapshot, selection, result_mask(snapshot, selection))
    for start in range(0, max(1, len(rows)), size):
        yield describe_rows(snapshot, rows.slice(start, size))


def export_slice(snapshot: Snapshot, selection: Selection, start: int, size: int) -> tuple[pl.DataFrame, int]:
    """A slice of `export`, and the length of the whole. Only the slice's results are sorted and described."""
    mask = result_mask(snapshot, selection)
    counts: NDArray[np.integer]
    if any(map(selection.values, SERIES_KEYS)):
        counts = np.bincount(_unsorted_rows(snapshot, selection, mask)["result_index"].to_numpy(), minlength=len(mask))
    else:
        counts = _row_counts(snapshot) * mask
    starts = offsets_of(counts)
    # The results that hold the slice's first and last rows. Their other rows are cut off below.
    first, last = (np.searchsorted(starts, [start, start + size], side="right") - 1).tolist()
    is_in_slice = np.zeros_like(mask)
    is_in_slice[first : last + 1] = mask[first : last + 1]
    rows = _export_rows(snapshot, selection, is_in_slice)
    return describe_rows(snapshot, rows.slice(start - int(starts[first]), size)), int(starts[-1])


@per_snapshot
def _row_counts(snapshot: Snapshot) -> NDArray[np.uint32]:
    """For each result, its number of rows in an export of all metrics."""
    counts = snapshot.points.count_by_result(len(snapshot.results))
    return np.maximum(counts, 1).astype(np.uint32)


def _export_rows(snapshot: Snapshot, selection: Selection, mask: Mask) -> pl.DataFrame:
    return _unsorted_rows(snapshot, selection, mask).sort("result_index", maintain_order=True)


def _unsorted_rows(snapshot: Snapshot, selection: Selection, mask: Mask) -> pl.DataFrame:
    """The export's series_index, result_index and value. Results without a value count unless metrics are filtered."""
    series = _series_of(snapshot, selection, mask)["series_index"].to_numpy()
    rows = snapshot.points.of_results(mask, series).drop("point_index")
    if not any(map(selection.values, SERIES_KEYS)):
        is_measured = _mask_at(rows["result_index"].to_numpy(), len(snapshot.results))
        unmeasured = snapshot.results.select("result_index").filter(mask & ~is_measured)
        rows = pl.concat([rows, unmeasured], how="diagonal")
    return rows


def describe_rows(snapshot: Snapshot, rows: pl.DataFrame) -> pl.DataFrame:
    """The columns of an export, for rows with result_index, series_index and value. The last two may be null."""
    columns = _export_columns(snapshot)
    results = snapshot.results.select(name for name in columns if name in snapshot.results.columns)
    measures = snapshot.series.select(pl.col("metric", "unit", "better").gather(rows["series_index"]))
    return results[rows["result_index"]].with_columns(*measures, rows["value"]).select(columns)


@per_snapshot
def _export_columns(snapshot: Snapshot) -> tuple[str, ...]:
    """EXPORT_COLUMNS, and then `suite` and `parameters` if the lake has any that a CSIT id does not already give."""
    has_any = snapshot.has_parameters or snapshot.tests.select(HAS_PARAMETERS.any()).item()
    return (*EXPORT_COLUMNS, SUITE.key, "parameters") if has_any else EXPORT_COLUMNS


def _series_of(snapshot: Snapshot, selection: Selection, mask: Mask) -> pl.DataFrame:
    """The selected metrics of the tests that have one of the flagged results."""
    has_result = _mask_at(snapshot.results["test_index"].to_numpy()[mask], len(snapshot.tests))
    series = snapshot.series.filter(has_result[snapshot.series["test_index"].to_numpy()])
    return series.filter(found) if (found := conditions(snapshot, selection, SERIES_KEYS)) else series


def _mask_at(positions: NDArray[np.integer], size: int) -> Mask:
    """A mask of this size that is true at these positions."""
    flags = np.zeros(size, bool)
    flags[positions] = True
    return flags
