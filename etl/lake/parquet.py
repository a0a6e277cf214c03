"""Parquet files as the lake writes them.

pyarrow is imported where it is used, since a command that only reads the snapshot does without it.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from io import BytesIO
from itertools import chain, islice
from typing import TYPE_CHECKING, BinaryIO

import numpy as np
import polars as pl

from benchlake.models.errors import DamagedLakeError

if TYPE_CHECKING:
    import pyarrow as pa
    import pyarrow.parquet as pq

# Their values seldom repeat, so a dictionary would save nothing.
_UNIQUE_TEXT_COLUMNS = {"source", "source_key", "hdrh"}
# In a file with no more rows, dictionaries save nothing that compression does not, and take a quarter of the time.
_MOST_ROWS_WITHOUT_DICTIONARIES = 1000
# With no more rows, compression too saves nothing but in long texts.
_FEW_ROWS = 16
_LONG_TEXT_COMPRESSION = dict.fromkeys(("source", "message", "hdrh"), "zstd")


def encode(groups: Iterable[pa.Table], schema: pl.Schema, footer: Mapping[str, str] | None = None) -> bytes:
    """A file with one row group for each table. They must all have the same Arrow types."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    tables = iter(groups)
    first = next(tables, None) or pl.DataFrame(schema=schema).to_arrow()
    following = list(islice(tables, 1)) if first.num_rows <= _MOST_ROWS_WITHOUT_DICTIONARIES else []
    is_small = first.num_rows <= _MOST_ROWS_WITHOUT_DICTIONARIES and not following
    sink = pa.BufferOutputStream()
    with pq.ParquetWriter(
        sink,
        first.schema,
        compression=_LONG_TEXT_COMPRESSION if is_small and first.num_rows <= _FEW_ROWS else "zstd",
        use_dictionary=not is_small and _dictionary_columns(schema),
        write_batch_size=2**16,
        write_page_checksum=True,
        write_statistics=["test_id"],
        store_schema=False,  # so that readers see plain strings, however they were held here
    ) as writer:
        for table in chain([first], following, tables):
            writer.write_table(table)
        if footer:
            writer.add_key_value_metadata(footer)
    return bytes(sink.getvalue())


def _dictionary_columns(schema: pl.Schema) -> list[str]:
    return [
        name for name, kind in schema.items() if kind in (pl.String, pl.Datetime) and name not in _UNIQUE_TEXT_COLUMNS
    ]


def read_groups(file: BinaryIO | pa.NativeFile, columns: Sequence[str] | None = None) -> Iterator[pl.DataFrame]:
    """A file's rows, one row group at a time. Each page's checksum is verified."""
    import pyarrow.parquet as pq

    parquet = pq.ParquetFile(file, pre_buffer=True, page_checksum_verification=True)
    for number in range(parquet.num_row_groups):
        yield pl.DataFrame(parquet.read_row_group(number, columns, use_threads=False))


def read_tests(
    file: BinaryIO,
    test_ids: Collection[str],
    schema: pl.Schema,
    columns: Sequence[str] | None = None,
    *,
    is_remote: bool,
) -> Iterator[pl.DataFrame]:
    """Of each row group that has some of these tests, the rows from the first of them to the last.

    Text stays in its dictionaries until the other rows are cut off: spelling it out is most of a read's cost.
    """
    import pyarrow as pa
    import pyarrow.parquet as pq

    names = list(columns or schema)
    wanted = set(test_ids)
    needed = [*dict.fromkeys([*names, "test_id"])]
    # Only those, as an older file may lack the others.
    coded = [name for name in _dictionary_columns(schema) if schema[name] == pl.String and name in needed]
    source = pa.BufferReader(file.getvalue()) if isinstance(file, BytesIO) else file
    # Fetching ahead saves requests, but on a disk or in memory its threads cost more than the reads.
    fetches = is_remote and source is file
    parquet = pq.ParquetFile(source, read_dictionary=coded, pre_buffer=fetches, page_checksum_verification=True)
    for number in _groups_with(parquet, wanted):
        group = parquet.read_row_group(number, needed, use_threads=False)
        if not len(group):
            continue
        tests = group["test_id"].combine_chunks()
        is_wanted = np.array([test_id in wanted for test_id in tests.dictionary.to_pylist()], bool)
        test_of_row = np.from_dlpack(tests.indices).astype(np.intp)
        rows = np.flatnonzero(is_wanted.take(test_of_row))
        if len(rows):
            span = [group[name].combine_chunks()[rows[0] : rows[-1] + 1] for name in names]
            plain = [
                part.cast(pa.large_string()) if name in coded else part for name, part in zip(names, span, strict=True)
            ]
            yield pl.DataFrame(pa.record_batch(plain, names))


def _groups_with(parquet: pq.ParquetFile, test_ids: Collection[str]) -> Iterator[int]:
    """The numbers of the row groups that may have one of these tests, by their least and greatest test id."""
    position = parquet.schema.names.index("test_id")
    for number in range(parquet.num_row_groups):
        bounds = parquet.metadata.row_group(number).column(position).statistics
        if bounds is not None and bounds.has_min_max:
            lowest = bounds.min_raw.decode()
            highest = bounds.max_raw.decode()
            if not any(lowest <= test_id <= highest for test_id in test_ids):
                continue
        yield number


@contextmanager
def decoding(url: str) -> Iterator[None]:
    """Turn the errors of decoding a file into a DamagedLakeError that names it."""
    try:
        yield
    except _decoding_errors() as error:
        cause = str(error).partition("\n")[0]
        raise DamagedLakeError(f"{url} is damaged ({cause}); run `benchlake verify`") from error


def _decoding_errors() -> tuple[type[BaseException], ...]:
    import pyarrow as pa

    return (pa.ArrowException, pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError, ValueError)
