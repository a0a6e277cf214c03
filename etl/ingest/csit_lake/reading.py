"""Reading CSIT's Parquet files, whose columns and types differ from one file to the next."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from benchlake.etl.ingest.csit_lake.columns import PATHS
from benchlake.etl.ingest.csit_lake.layout import STATS, CsitFile
from benchlake.etl.lake.layout import RunId
from benchlake.etl.storage import Storage
from benchlake.models.errors import UnreadableFileError
from benchlake.models.telemetry import as_arrow

# A day is one row group, so it is read in pieces of this size.
BUFFER_BYTES = 4 * 2**20
# Rows in a batch: few if they are whole, as telemetry makes them large, and many if only their names are read.
ROWS_WITH_TELEMETRY = 512
ROWS_OF_NAMES = 2**16


def sizes_of_runs(storage: Storage, file: CsitFile) -> dict[RunId, int]:
    """About how many bytes each run's rows take. A job or build that is null is empty."""
    with _opened(storage, file) as parquet:
        rows = Counter(run for batch in _batches(parquet, (), ROWS_OF_NAMES) for run in _runs(batch))
        size = sum(parquet.metadata.row_group(number).total_byte_size for number in range(parquet.num_row_groups))
    return {run: size * count // rows.total() for run, count in rows.items()}


def tests_of_runs(storage: Storage, file: CsitFile) -> Iterator[tuple[RunId, str | None]]:
    """The run and the test of each row. A row of statistics has no test."""
    with _opened(storage, file) as parquet:
        for batch in _batches(parquet, ["test_id"], ROWS_OF_NAMES):
            tests = [None] * len(batch) if file.dataset == STATS else batch["test_id"].to_pylist()
            yield from zip(_runs(batch), tests, strict=True)


def rows_of_runs(storage: Storage, file: CsitFile, runs: Collection[RunId]) -> dict[RunId, list[pa.RecordBatch]]:
    """The file's rows of each of these runs."""
    found: dict[RunId, list[pa.RecordBatch]] = {run: [] for run in runs}
    with _opened(storage, file) as parquet:
        for batch in _batches(parquet, list(PATHS), ROWS_WITH_TELEMETRY):
            owners = _runs(batch)
            rows = _with_plain_times(batch)
            rows.validate(full=True)
            for run in found.keys() & set(owners):
                places = np.flatnonzero([owner == run for owner in owners])
                found[run].append(rows.take(as_arrow(places)))
    return found


@contextmanager
def _opened(storage: Storage, file: CsitFile) -> Iterator[pq.ParquetFile]:
    """Open a file, and raise UnreadableFileError if it is damaged or lacks a column that every row needs."""
    with storage.open(file.entry.key) as stream:
        try:
            parquet = pq.ParquetFile(
                stream, buffer_size=BUFFER_BYTES, pre_buffer=False, coerce_int96_timestamp_unit="us"
            )
            needed = ("job", "build", "start_time", *(() if file.dataset == STATS else ("test_id", "passed")))
            missing = [name for name in needed if name not in parquet.schema_arrow.names]
            if missing and parquet.metadata.num_rows:
                raise UnreadableFileError(f"it has no column {', '.join(missing)}; ingest the day's raw files instead")
            yield parquet
        except (pa.ArrowException, OSError, ValueError) as error:
            # Arrow reports bad bytes as a bare OSError. Any other is the storage's, and the file is tried again.
            if isinstance(error, OSError) and (error.errno or type(error) is not OSError):
                raise
            cause = str(error).partition("\n")[0]
            raise UnreadableFileError(f"not readable as Parquet ({cause}); copy it again") from error


def _batches(parquet: pq.ParquetFile, columns: Sequence[str], rows: int) -> Iterator[pa.RecordBatch]:
    """The rows in batches, with their job and build and those of the columns that the file has."""
    if parquet.metadata.num_rows:
        stored = set(parquet.schema_arrow.names)
        names = [name for name in ("job", "build", *columns) if name in stored]
        yield from parquet.iter_batches(rows, columns=names, use_threads=False)


def _runs(batch: pa.RecordBatch) -> list[RunId]:
    return list(map(RunId, _names(batch["job"]), _names(batch["build"])))


def _names(column: pa.Array) -> list[str]:
    """A column of jobs or builds as text.

    A build may be stored as an integer, as text, or beside a null as a double.
    """
    whole = column.cast(pa.int64()) if pa.types.is_floating(column.type) else column
    return [name or "" for name in whole.cast(pa.string()).to_pylist()]


def _with_plain_times(batch: pa.RecordBatch) -> pa.RecordBatch:
    """The batch with its times as the JSON has them, cut to microseconds and never rounded up past the raw file's."""
    times = batch["start_time"]
    if not pa.types.is_timestamp(times.type):
        return batch
    text = times.cast(pa.timestamp("us"), safe=False).cast(pa.string())
    # Giving Arrow the `Z` as a scalar would import pandas, in every worker.
    spelt = pc.replace_substring_regex(text, " (.*)", r"T\1Z")
    return batch.set_column(batch.schema.get_field_index("start_time"), "start_time", spelt)
