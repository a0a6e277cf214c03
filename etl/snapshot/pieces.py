"""Cutting a snapshot's results and points into pieces that are stored apart, and joining pieces into a snapshot.

A piece holds no row number of another piece or of the runs, so it stays valid while the rest of the lake changes.
It is stored in shards by the names of its tests, so that one test's history is read from one shard of each piece.
"""

import zlib
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from benchlake.etl.snapshot.files import SnapshotFiles
from benchlake.etl.snapshot.points import Points
from benchlake.etl.snapshot.schemas import MEASURE, POINTS, RESULT_ORDER, RESULTS, TEST_KEY, distinct_rows
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.models.arrays import Mask

# With smaller shards, opening the files would be most of the cost of reading a whole piece.
RESULTS_PER_SHARD = 25_000
_RESULT_COLUMNS = [name for name in RESULTS if name not in ("run_index", "test_index")]
_SERIES_COLUMNS = [*MEASURE, "count"]


class HistoryPiece(NamedTuple):
    """Some results, numbered by their own `result_index`, and their points."""

    results: pl.DataFrame
    series: pl.DataFrame
    """The columns of MEASURE, and the `count` of points."""
    points: pl.DataFrame
    """POINTS, series by series."""


def shards_for(results: int) -> int:
    """Into how many shards a piece with so many results is cut."""
    return max(1, round(results / RESULTS_PER_SHARD))


def piece_tables(snapshot: Snapshot, is_wanted: Mask, shards: int) -> dict[str, pl.DataFrame]:
    """The tables that store the flagged results and their points, by name."""
    codes = _name_codes(snapshot.tests["test_id"])
    code_of_series = codes[snapshot.stored_series["test_index"].to_numpy()]
    points = snapshot.points.of_results(is_wanted, np.argsort(code_of_series, kind="stable"))
    own_index = np.cumsum(is_wanted, dtype=np.uint32) - np.uint32(1)
    spans = points["series_index"].rle().struct.unnest()
    results = snapshot.results.filter(is_wanted)
    tables = {
        "results": results.select(*_RESULT_COLUMNS, code=codes[results["test_index"].to_numpy()]).with_columns(
            result_index=own_index[is_wanted]
        ),
        "series": snapshot.stored_series.select(*MEASURE, code=code_of_series)[spans["value"]].with_columns(
            count=spans["len"]
        ),
        "points": points.select(
            "value",
            result_index=own_index[points["result_index"].to_numpy()],
            code=code_of_series[points["series_index"].to_numpy()],
        ),
    }
    stored: dict[str, pl.DataFrame] = {}
    for name, table in tables.items():
        parts = table.with_columns(shard=_shard_of(table["code"].to_numpy(), shards)).partition_by(
            "shard", as_dict=True, include_key=False
        )
        stored |= {f"{name}-{shard}": parts.get((shard,), table.clear()) for shard in range(shards)}
    return stored


def read_piece(files: SnapshotFiles, part: str, shards: int, test_ids: Collection[str] | None = None) -> HistoryPiece:
    """A stored piece. With `test_ids`, in any letter case, it has those tests and seldom another."""
    numbers: Iterable[int] = range(shards)
    where = None
    if test_ids:
        codes = _name_codes(test_ids)
        numbers = sorted(set(_shard_of(codes, shards).tolist()))
        where = pl.col("code").is_in(codes.tolist())

    def read(table: str, columns: Sequence[str]) -> pl.DataFrame:
        return files.read(part, *(f"{table}-{number}" for number in numbers), where=where, columns=columns)

    return HistoryPiece(
        read("results", _RESULT_COLUMNS), read("series", _SERIES_COLUMNS), read("points", POINTS.names())
    )


def joined(runs: pl.DataFrame, pieces: list[HistoryPiece]) -> Snapshot:
    """A snapshot without analysis. `runs` has RUNS, at least those of the pieces, which come oldest first.

    `pieces` is emptied, so that what has been put in order is not held twice.
    """
    runs = runs.with_columns(run_index=pl.int_range(pl.len(), dtype=pl.UInt32))
    own_indexes = [piece.results["result_index"].to_numpy() for piece in pieces]
    own_points = [piece.points for piece in pieces]
    spans = pl.concat(piece.series for piece in pieces)
    columns = pl.concat(piece.results for piece in pieces).to_dict()
    pieces.clear()
    results, new_index = _ordered_results(runs, columns)

    first = 0
    for number, own in enumerate(own_indexes):
        renumbered = np.empty(int(own.max(initial=0)) + 1, np.uint32)
        renumbered[own] = new_index[first : first + len(own)]
        owners = pl.Series(renumbered).gather(own_points[number]["result_index"])
        own_points[number] = own_points[number].with_columns(result_index=owners)
        first += len(own)
    points = pl.concat(own_points, rechunk=True)
    own_points.clear()
    measures, measure_of_span = distinct_rows(spans.select(MEASURE))
    series, ordered = series_and_points(
        measures, measure_of_span.to_numpy(), results["test_index"].to_numpy(), points, spans["count"].to_numpy()
    )
    return Snapshot(runs, results, series, ordered)


def _ordered_results(runs: pl.DataFrame, columns: dict[str, pl.Series]) -> tuple[pl.DataFrame, np.ndarray]:
    """RESULTS from the pieces' columns, which are used up; and the `result_index` that each of their rows has now."""

    def table(names: Sequence[str]) -> pl.DataFrame:
        return pl.DataFrame({name: columns[name] for name in names})

    run_key = ["job", "build"]
    owners = table(run_key).join(runs.select(*run_key, "run_index"), run_key, "left", maintain_order="left")
    columns |= {"run_index": owners["run_index"], "test_index": distinct_rows(table(TEST_KEY))[1]}
    order = table(RESULT_ORDER).select(pl.arg_sort_by(RESULT_ORDER)).to_series()
    nulls: dict[pl.DataType, pl.Series] = {}

    def in_order(column: pl.Series) -> pl.Series:
        if column.count():
            return column.rechunk().gather(order)
        # Every lake has a dozen columns that it never fills, and they can share their memory.
        return nulls.setdefault(column.dtype, column.clear(len(order)))

    results = pl.DataFrame({name: in_order(columns.pop(name)) for name in RESULTS})
    new_index = np.empty(len(order), np.uint32)
    new_index[order.to_numpy()] = np.arange(len(order))
    return results.with_columns(result_index=pl.int_range(pl.len(), dtype=pl.UInt32)), new_index


def series_and_points(
    measures: pl.DataFrame,
    measure_of_span: np.ndarray,
    test_of_result: np.ndarray,
    points: pl.DataFrame,
    counts: np.ndarray | None = None,
) -> tuple[pl.DataFrame, Points]:
    """The series, by test and then by metric, and their points.

    `points` has POINTS in spans of these lengths, each of one series. Without `counts`, each point is a span.
    """
    owners = points["result_index"].to_numpy()
    firsts = owners if counts is None else owners[np.cumsum(counts, dtype=np.int64) - counts]
    # A series' key is test * len(measures) + measure. It is built in place, as it may be as large as the points.
    keys = test_of_result[firsts].astype(np.int64)
    keys *= len(measures)
    keys += measure_of_span
    if counts is None:
        ordered, keys = Points.sort(keys, owners, points["value"])
    else:
        ordered, keys = Points.sort_spans(keys, counts, owners, points["value"])
    test_index, measure_index = np.divmod(keys, max(1, len(measures)))
    starts, ends = ordered.bounds()
    series = measures[measure_index].with_columns(
        test_index=test_index.astype(np.uint32), count=(ends - starts).astype(np.uint32)
    )
    return series, ordered


def _name_codes(test_ids: Iterable[str]) -> np.ndarray:
    """A checksum of each name that does not depend on its letter case, as filters do not."""
    return np.array([zlib.crc32(name.casefold().encode(errors="replace")) for name in test_ids], np.uint32)


def _shard_of(codes: np.ndarray, shards: int) -> np.ndarray:
    return (codes.astype(np.int64) * shards) >> 32
