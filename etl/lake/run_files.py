"""The results file of one run."""

from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from benchlake.etl.lake import parquet
from benchlake.etl.lake.manifest import Manifest
from benchlake.etl.lake.schemas import RESULTS
from benchlake.etl.storage import Stored


class StoredRun(NamedTuple):
    """A run as the lake has it."""

    results: pl.DataFrame
    manifest: Manifest
    revision: str | None
    """The ETag that its results file had when it was written, or None if the lake does not have the run."""


def absent_run(columns: Sequence[str] | None = None) -> StoredRun:
    return StoredRun(pl.DataFrame(schema=RESULTS).select(columns or pl.all()), Manifest(), None)


def decode_run(file: Stored, url: str, columns: Sequence[str] | None = None) -> StoredRun:
    """The run in a results file. Raises DamagedLakeError, which names `url`."""
    manifest = decode_manifest(file.data, url)
    names = list(columns or RESULTS)
    with parquet.decoding(url):
        stored = pl.read_parquet_schema(file.data)
        results = pl.read_parquet(file.data, columns=[name for name in names if name in stored], parallel="none")
    return StoredRun(with_all_columns(results, names), manifest, file.etag)


def decode_manifest(data: bytes, url: str) -> Manifest:
    with parquet.decoding(url):
        return Manifest.from_footer(pl.read_parquet_metadata(data), url)


def with_all_columns(results: pl.DataFrame, columns: Sequence[str]) -> pl.DataFrame:
    """The results with these columns. One that was added to the format after their file was written is null."""
    if results.width == len(columns):
        return results
    stored = set(results.columns)
    nulls = pl.DataFrame(schema={name: RESULTS[name] for name in columns if name not in stored}).clear(len(results))
    return pl.DataFrame([(results if name in stored else nulls)[name] for name in columns])
