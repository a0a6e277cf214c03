"""Parquet files as the lake writes them."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import chain
from typing import BinaryIO

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from models.errors import DamagedLakeError

_NOT_REPEATED = {"source", "source_key", "hdrh"}


def encode(groups: Iterable[pa.Table], schema: pl.Schema, footer: Mapping[str, str] | None = None) -> bytes:
    """A file with one row group for each table. They must all have the same Arrow types."""
    tables = iter(groups)
    first = next(tables, None) or pl.DataFrame(schema=schema).to_arrow()
    sink = pa.BufferOutputStream()
    with pq.ParquetWriter(
        sink,
        first.schema,
        compression="zstd",
        use_dictionary=_dictionary_columns(schema),
        write_batch_size=2**16,
        write_page_checksum=True,
        write_statistics=["test_id"],
        store_schema=False,  # so that readers see plain strings, however they were held here
    ) as writer:
        for table in chain([first], tables):
            writer.write_table(table)
        if footer:
            writer.add_key_value_metadata(footer)
    return bytes(sink.getvalue())


def _dictionary_columns(schema: pl.Schema) -> list[str]:
    return [name for name, kind in schema.items() if kind in (pl.String, pl.Datetime) and name not in _NOT_REPEATED]


def read_groups(
    file: BinaryIO | pa.NativeFile, test_ids: Collection[str] | None = None, columns: Sequence[str] | None = None
) -> Iterator[pl.DataFrame]:
    """The row groups of a file, less those that cannot hold any of these tests."""
    parquet = pq.ParquetFile(file, pre_buffer=True, page_checksum_verification=True)
    position = parquet.schema.names.index("test_id")
    for number in range(parquet.num_row_groups):
        bounds = parquet.metadata.row_group(number).column(position).statistics
        if test_ids is not None and bounds is not None and bounds.has_min_max:
            lowest, highest = bounds.min_raw.decode(), bounds.max_raw.decode()
            if not any(lowest <= test_id <= highest for test_id in test_ids):
                continue
        yield pl.DataFrame(parquet.read_row_group(number, columns, use_threads=False))


@contextmanager
def decoding(url: str) -> Iterator[None]:
    """Name the file when its bytes are not what the lake wrote."""
    try:
        yield
    except (pa.ArrowException, pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError, ValueError) as error:
        cause = str(error).partition("\n")[0]
        raise DamagedLakeError(f"{url} is damaged ({cause}); run `benchlake verify`") from error
