"""Writing one of CSIT's files: to S3 through awswrangler, as its ETL does, or to a folder, which that cannot do."""

import pyarrow as pa
import pyarrow.parquet as pq

from benchlake.etl.storage import Access, Storage
from benchlake.etl.storage.s3_settings import region_of
from benchlake.models.errors import StorageError

_ATHENA_TYPES = {
    pa.string(): "string",
    pa.float64(): "double",
    pa.int64(): "bigint",
    pa.bool_(): "boolean",
    pa.list_(pa.string()): "array<string>",
    pa.list_(pa.float64()): "array<double>",
}


def write_table(target: Storage, key: str, table: pa.Table) -> None:
    """Write a table as one of CSIT's files, in place of any at that key."""
    if target.is_remote:
        _upload(target.url_of(key), table)
        return
    sink = pa.BufferOutputStream()
    pq.write_table(table, sink, compression="snappy")
    target.update(key, lambda _: bytes(sink.getvalue()))


def _upload(url: str, table: pa.Table) -> None:
    import awswrangler as wr
    import boto3
    from botocore.exceptions import BotoCoreError, ClientError

    try:
        wr.s3.to_parquet(
            table.to_pandas(),
            url,
            compression="snappy",
            # A column of nulls has no type of its own.
            dtype={field.name: _ATHENA_TYPES[field.type] for field in table.schema if field.type in _ATHENA_TYPES},
            # By default it cuts times to milliseconds, or writes them as INT96.
            pyarrow_additional_kwargs={"coerce_timestamps": "us", "flavor": None, "version": "2.6"},
            use_threads=False,
            boto3_session=boto3.Session(region_name=region_of(Access())),
        )
    except (BotoCoreError, ClientError) as error:
        raise StorageError(f"cannot write {url}: {error}; check the AWS settings, and export again") from error
