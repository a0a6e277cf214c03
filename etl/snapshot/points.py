"""Finding the points of some results, at a cost that follows their span of time and not the whole history."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from benchlake.etl.snapshot.tables import Snapshot, rows_of
from benchlake.models.arrays import Positions


def masked_points(snapshot: Snapshot, mask: NDArray[np.bool_], series: NDArray[np.integer]) -> pl.DataFrame:
    """series_index, point_index, result_index and value, for the results in `mask`, in the order of `series`."""
    owners = snapshot.points["result_index"].to_numpy()
    starts = snapshot.offsets[:-1][series]
    ends = snapshot.offsets[1:][series]
    first, beyond = (int(mask.argmax()), len(mask) - int(mask[::-1].argmax())) if mask.any() else (0, 0)
    starts = _first_from(owners, starts, ends, first)
    counts = _first_from(owners, starts, ends, beyond) - starts
    rows = rows_of(starts, counts)
    own = np.repeat(series.astype(np.uint32), counts)
    if not mask[first:beyond].all():
        is_kept = mask[owners[rows]]
        rows = rows[is_kept]
        own = own[is_kept]
    values = snapshot.points["value"].to_numpy()[rows]
    return pl.DataFrame({"series_index": own, "point_index": rows, "result_index": owners[rows], "value": values})


def _first_from(owners: NDArray[np.uint32], starts: Positions, ends: Positions, result: int) -> Positions:
    """In each stretch of points, the first of this result or a later one, or else the end. All are bisected at once."""
    low = starts.copy()
    high = ends.copy()
    while len(wide := np.flatnonzero(low < high)):
        middle = (low[wide] + high[wide]) // 2
        is_earlier = owners[middle] < result
        low[wide] = np.where(is_earlier, middle + 1, low[wide])
        high[wide] = np.where(is_earlier, high[wide], middle)
    return low
