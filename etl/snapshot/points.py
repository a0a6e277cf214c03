"""The measured values of all series. Only this module knows how they are held.

Every point has a `point_index`. Those of one series are consecutive, oldest first, so `point_index - 1` is the run
before, as long as it is not below the series' start. Failed results have no points.
"""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from benchlake.etl.snapshot.schemas import POINTS
from benchlake.models.arrays import Floats, Integers, Mask, Positions

Indexes = NDArray[np.integer]

_SPANS_TOGETHER = 2048


class Points:
    """All points are in memory, in two plain arrays, so a series is a slice of each."""

    def __init__(self, table: pl.DataFrame, counts: Indexes) -> None:
        """`table` has the columns of POINTS, series by series; `counts` says how many rows each series has."""
        self._table = table
        self._results: NDArray[np.uint32] = table["result_index"].to_numpy()
        self._values: Floats = table["value"].to_numpy()
        self._offsets = offsets_of(counts)

    @staticmethod
    def sort(series_keys: Integers, results: Indexes, values: pl.Series) -> tuple["Points", Integers]:
        """Arrange points that come in any order. Also returns the distinct keys, in the order of their series.

        `series_keys` is overwritten, since a copy would take as much memory as the values do.
        """
        # One number for series and time. A stable sort merges sorted stretches, and an earlier snapshot is one.
        result_count = int(results.max(initial=0)) + 1
        series_keys *= result_count
        series_keys += results
        order = np.argsort(series_keys, kind="stable")
        table = pl.DataFrame({"result_index": results[order], "value": values.to_numpy()[order]}, POINTS)
        series_keys //= result_count
        lengths = pl.Series(series_keys[order]).rle().struct.unnest()
        return Points(table, lengths["len"].to_numpy()), lengths["value"].to_numpy()

    @staticmethod
    def sort_spans(
        series_keys: Integers, counts: Indexes, results: Indexes, values: pl.Series
    ) -> tuple["Points", Integers]:
        """Like `sort`, for points in spans that each have one key. It is quick if a series' spans come in order."""
        order = np.argsort(series_keys, kind="stable")
        sources = offsets_of(counts)[order]
        lengths = counts[order]
        targets = offsets_of(lengths)
        unordered = values.to_numpy()
        owners = np.empty_like(results)
        ordered = np.empty_like(unordered)
        # A few spans at a time, as the row numbers of all would take more memory than the points do.
        for first in range(0, len(order), _SPANS_TOGETHER):
            own = slice(first, first + _SPANS_TOGETHER)
            rows = rows_of(sources[own], lengths[own])
            place = slice(targets[first], targets[first] + len(rows))
            results.take(rows, out=owners[place], mode="clip")
            unordered.take(rows, out=ordered[place], mode="clip")
        keys = series_keys[order]
        firsts = np.flatnonzero(np.diff(keys, prepend=-1))
        offsets = targets[np.append(firsts, len(keys))]
        goes_back = owners[1:] < owners[:-1]
        goes_back[offsets[1:-1] - 1] = False
        if goes_back.any():  # runs that overlap in time can lie in different spans
            return Points.sort(np.repeat(series_keys, counts), results, values)
        return Points(pl.DataFrame({"result_index": owners, "value": ordered}, POINTS), np.diff(offsets)), keys[firsts]

    def __len__(self) -> int:
        return len(self._table)

    def to_table(self) -> pl.DataFrame:
        """Every point, with the columns of POINTS. This is for storing and rebuilding; queries ask for less."""
        return self._table

    def bounds(self, series: Indexes | None = None) -> tuple[Positions, Positions]:
        """For these series, or for all: the index of the first point, and the one after the last."""
        starts = self._offsets[:-1]
        ends = self._offsets[1:]
        return (starts, ends) if series is None else (starts[series], ends[series])

    def results_at(self, indexes: Indexes) -> NDArray[np.uint32]:
        """The `result_index` of each of these points."""
        return self._results[indexes]

    def values_at(self, indexes: Indexes) -> Floats:
        return self._values[indexes]

    def at(self, indexes: Indexes) -> pl.DataFrame:
        """The `result_index` and `value` of each of these points."""
        return pl.DataFrame({"result_index": self._results[indexes], "value": self._values[indexes]})

    def of_spans(self, spans: pl.DataFrame) -> pl.DataFrame:
        """The `result_index` and `value` of all points of some rows of `series` or `levels`, end to end."""
        return self.at(rows_of(spans["start"].to_numpy(), spans["count"].to_numpy()))

    def of_results(self, results: Mask, series: Indexes) -> pl.DataFrame:
        """series_index, point_index, result_index and value, for the flagged results, in the order of `series`.

        The cost follows the span of time that those results cover, and not the whole history.
        """
        first = int(results.argmax()) if results.any() else 0
        beyond = len(results) - int(results[::-1].argmax()) if results.any() else 0
        starts, ends = self.bounds(series)
        starts = self.first_from(starts, ends, first)
        counts = self.first_from(starts, ends, beyond) - starts
        indexes = rows_of(starts, counts)
        owners = np.repeat(series.astype(np.uint32), counts)
        if not results[first:beyond].all():
            is_wanted = results[self._results[indexes]]
            indexes = indexes[is_wanted]
            owners = owners[is_wanted]
        return pl.DataFrame({"series_index": owners, "point_index": indexes}).hstack(self.at(indexes))

    def count_by_result(self, result_count: int) -> Integers:
        """How many points each result has."""
        return np.bincount(self._results, minlength=result_count)

    def first_from(self, starts: Positions, ends: Positions, result: int | Indexes) -> Positions:
        """In each span, the first point of this result or a later one, or else its end. All are bisected at once.

        `result` is one for all spans, or one for each.
        """
        wanted = np.broadcast_to(result, len(starts))
        low = starts.copy()
        high = ends.copy()
        while len(wide := np.flatnonzero(low < high)):
            middle = (low[wide] + high[wide]) // 2
            is_earlier = self._results[middle] < wanted[wide]
            low[wide] = np.where(is_earlier, middle + 1, low[wide])
            high[wide] = np.where(is_earlier, high[wide], middle)
        return low


def offsets_of(counts: Indexes) -> Positions:
    """Where each span starts if spans of these lengths lie end to end, and where the last one ends."""
    return np.concatenate(([0], np.cumsum(counts, dtype=np.int64)))


def rows_of(starts: Indexes, counts: Indexes) -> Positions:
    """The row numbers of several spans, end to end."""
    offsets = offsets_of(counts)
    rows: Positions = np.repeat(starts - offsets[:-1], counts)
    rows += np.arange(offsets[-1])
    return rows
