"""What the snapshot leaves in the lake, read on demand: telemetry, node costs, histograms and trials."""

from collections.abc import Iterator, Sequence

import polars as pl

from etl.lake.lake import Lake
from etl.lake.layout import RunId
from etl.lake.result_ids import SLOT, slot
from etl.lake.schemas import TABLES


def read_details(lake: Lake, table: str, results: pl.DataFrame, columns: Sequence[str]) -> Iterator[pl.DataFrame]:
    """For each run of these rows of `snapshot.results`: result_index and the columns of its rows in a table."""

    def read(own: pl.DataFrame) -> pl.DataFrame:
        wanted = own.select("test_id", "testbed", "side", "repeat", "result_index").rows()
        result_of = {slot(test_id, (testbed, side, repeat)): index for test_id, testbed, side, repeat, index in wanted}
        run = RunId(own.item(0, "job"), own.item(0, "build"))
        rows = lake.read_rows(table, run, {row[0] for row in wanted}, [*{*columns, "test_id", "result_id"}])
        # While a writer replaces a result, a table can hold both; the greater id is the one that will stand.
        newest = rows.select("result_id").unique().group_by(SLOT.alias("slot")).max().rows()
        owners = {identifier: result_of[name] for name, identifier in newest if name in result_of}
        result_index = pl.col("result_id").replace_strict(owners, default=None, return_dtype=pl.UInt32)
        return rows.select(result_index.alias("result_index"), *columns).drop_nulls("result_index")

    if results.is_empty():
        yield pl.DataFrame(schema={"result_index": pl.UInt32, **{name: TABLES[table][name] for name in columns}})
        return
    yield from lake.storage.overlap(read, results.partition_by("run_index"), width=8)
