"""Writing a run: first its detail tables, then the results file that commits them.

Writers take no lease. Each merge drops only rows that a greater result id has beaten, so no writer can undo another's
work, and whoever loses a compare-and-swap starts again from what the winner stored.
"""

import heapq
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from itertools import chain
from typing import TypeVar

import polars as pl
import pyarrow as pa

from benchlake.etl.lake import parquet
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.lake.layout import RunId, run_key
from benchlake.etl.lake.manifest import Manifest
from benchlake.etl.lake.measurements import flat_measurements
from benchlake.etl.lake.packs.committing import is_packed, write_results
from benchlake.etl.lake.redaction import redacted_manifest, redacted_table
from benchlake.etl.lake.result_ids import SLOT, slot_of
from benchlake.etl.lake.schemas import RESULTS, ROW_ORDER, TABLES, TESTS_PER_TELEMETRY_GROUP
from benchlake.etl.lake.withdrawals import recorded_withdrawals
from benchlake.models.errors import MissingObjectError

TableOrFrame = TypeVar("TableOrFrame", pa.Table, pl.DataFrame)

# A row group with more rows is oversized. Only results with many times the usual telemetry reach this.
_MAX_ROWS_PER_GROUP = 100_000
# Merging copies rows several times, so an oversized group is merged in pieces of this size.
_ROWS_PER_PIECE = 25_000


class RunWriter:
    """One attempt to replace a run. Any step may raise ConflictError. No step writes a secret."""

    def __init__(self, lake: LakeStore, run: RunId, standing: Collection[str]) -> None:
        """Prepare to write a run whose results will be those with the ids in `standing`."""
        self._lake = lake
        self._storage = lake.storage
        self._run = run
        self._standing = {slot_of(identifier): identifier for identifier in standing}

    def merge(self, table: str, groups: Iterable[pa.Table], rewritten: Collection[str]) -> None:
        """Add rows, in ROW_ORDER, in place of any that the results with the `rewritten` ids already have."""
        key = run_key(table, self._run)
        stored = self._storage.read_optional(key)
        new = (redacted_table(group) for group in groups if group.num_rows)
        if stored is None:
            if (first := next(new, None)) is not None:
                self._storage.write(key, parquet.encode(chain([first], new), TABLES[table]), None)
            return
        kept = self._kept_rows(key, stored.data, rewritten)
        if table == "telemetry":
            merged = _interleave(_in_pieces(kept), map(_as_frame, _in_pieces(new)))
        else:
            rows = pl.concat([pl.DataFrame(schema=TABLES[table]), *kept, *map(_as_frame, new)], how="diagonal")
            merged = iter([rows.sort(ROW_ORDER, maintain_order=True).to_arrow()])
        if (data := parquet.encode(merged, TABLES[table])) != stored.data:
            self._storage.write(key, data, stored.etag)

    def prune(self, table: str) -> None:
        """Drop a table's rows of results that a greater id has replaced, if there are any."""
        key = run_key(table, self._run)
        identifiers = set[str]()
        with suppress(MissingObjectError), self._storage.open(key) as file, parquet.decoding(self._storage.url_of(key)):
            for group in parquet.read_groups(file, columns=["result_id"]):
                identifiers.update(group["result_id"].unique())
        if any(each < self._standing.get(slot_of(each), "") for each in identifiers):
            self.merge(table, [], ())

    def commit(self, results: pl.DataFrame, manifest: Manifest, revision: str | None) -> None:
        """Write the flat table of measurements, then the results file in place of `revision`."""
        manifest = redacted_manifest(manifest)
        if revision is None and manifest.withdrawn is None:  # the run may be one that has lost its file
            manifest.withdrawn = recorded_withdrawals(self._lake).get(self._run)
        results = results.sort(ROW_ORDER).with_columns(
            run_duration=pl.lit(manifest.span()[1], pl.Float64), withdrawn=pl.lit(manifest.withdrawn is not None)
        )
        # The results file goes last: until it is replaced, readers see the run as it was.
        if not is_packed(self._storage, self._run):  # compaction derives the measurements of a pack
            self.merge("measurements", [flat_measurements(results).to_arrow()], self._standing.values())
        rows = redacted_table(results.select(RESULTS.names()).to_arrow())
        data = parquet.encode([rows], RESULTS, manifest.to_footer())
        write_results(self._storage, self._run, data, revision)

    def _kept_rows(self, key: str, data: bytes, rewritten: Collection[str]) -> Iterator[pl.DataFrame]:
        """A stored file's rows, less those of replaced results and of the `rewritten` ones."""
        standing = SLOT.replace_strict(self._standing, default="", return_dtype=pl.String)
        is_kept = (pl.col("result_id") >= standing) & ~pl.col("result_id").is_in(list(rewritten))
        with parquet.decoding(self._storage.url_of(key)):
            for group in parquet.read_groups(pa.BufferReader(data)):
                yield group.filter(is_kept)


def _as_frame(table: pa.Table) -> pl.DataFrame:
    """The table as a polars frame, with its dictionary columns as plain text."""
    plain = [field.with_type(pa.string()) if pa.types.is_dictionary(field.type) else field for field in table.schema]
    return pl.DataFrame(table.cast(pa.schema(plain)))


def _in_pieces(groups: Iterable[TableOrFrame]) -> Iterator[TableOrFrame]:
    """The groups, with each oversized one cut into pieces."""
    for group in groups:
        step = _ROWS_PER_PIECE if len(group) > _MAX_ROWS_PER_GROUP else _MAX_ROWS_PER_GROUP
        for start in range(0, len(group), step):
            yield group.slice(start, step)


def _interleave(*streams: Iterable[pl.DataFrame]) -> Iterator[pa.Table]:
    """Merge sorted streams of rows into new row groups, holding only a few results at a time."""
    by_result = [(part for frame in each for part in frame.partition_by("result_id")) for each in streams]
    merged = heapq.merge(*by_result, key=lambda part: [part.item(0, name) for name in ROW_ORDER])
    group: list[pl.DataFrame] = []
    for part in merged:
        group.append(part)
        if len(group) == TESTS_PER_TELEMETRY_GROUP or sum(map(len, group)) > _MAX_ROWS_PER_GROUP:
            yield pl.concat(group, rechunk=True).to_arrow()
            group = []
    if group:
        yield pl.concat(group, rechunk=True).to_arrow()
