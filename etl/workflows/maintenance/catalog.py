"""The lake's tables in the AWS Glue catalog, where Athena finds them."""

import re
from typing import TYPE_CHECKING, Any

import polars as pl

from benchlake.etl.lake import commits
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.lake.layout import run_key
from benchlake.etl.lake.schemas import PROFILES, PROFILES_TABLE, TABLES
from benchlake.etl.storage import Access
from benchlake.models.errors import BenchlakeError, UsageError

if TYPE_CHECKING:
    import boto3

_TABLES_BY_JOB = TABLES | {PROFILES_TABLE: PROFILES}
_ATHENA_TYPES: dict[Any, str] = {
    pl.String: "string",
    pl.Boolean: "boolean",
    pl.Int32: "int",
    pl.Int64: "bigint",
    pl.Float32: "float",
    pl.Float64: "double",
    pl.Datetime: "timestamp",
}


def register(lake: LakeStore, database: str) -> int:
    """Create or update the tables, and add a partition for each job. Returns the number of jobs."""
    if not lake.storage.is_remote:
        raise UsageError(f"Athena reads only S3, and {lake.url} is on disk; pass --lake s3://BUCKET/PREFIX")
    if not re.fullmatch(r"[a-z0-9_]{1,255}", database):
        raise UsageError(f"{database!r} cannot name an Athena database; use lower-case letters, digits and _")
    lake.require()
    # These are slow to import, so they wait until the arguments have passed.
    import awswrangler as wr
    import boto3
    from botocore.exceptions import BotoCoreError, ClientError

    from benchlake.etl.storage.s3_client import region_of

    # Any of a job's runs gives its folder. Every table gets every job, so rows that come later need no new call.
    runs = {run.job: run for run in lake.revisions()}
    try:
        session = boto3.Session(region_name=region_of(Access()))
        wr.catalog.create_database(database, exist_ok=True, boto3_session=session)
        for table in (*_TABLES_BY_JOB, commits.FOLDER):
            _require_own_table(lake, database, table, session)
        _create_table(lake, database, commits.FOLDER, _columns_of(commits.STORED_COMMITS), session)
        for table, schema in _TABLES_BY_JOB.items():
            columns = _columns_of(schema)
            _create_table(lake, database, table, columns, session)
            folders = {_location(lake, run_key(table, run).rpartition("/")[0]): [job] for job, run in runs.items()}
            # It sends 100 at a time, which is Glue's limit, and passes over those that exist.
            wr.catalog.add_parquet_partitions(
                database, table, folders, compression="zstd", columns_types=columns, boto3_session=session
            )
    except (BotoCoreError, ClientError, wr.exceptions.ServiceApiError, wr.exceptions.InvalidArgumentValue) as error:
        raise BenchlakeError(f"cannot register the lake in the Glue database {database}: {error}") from error
    return len(runs)


def athena_type(kind: Any) -> str:
    """Athena's name for a polars type, such as `array<string>`."""
    if isinstance(kind, pl.List):
        return f"array<{athena_type(kind.inner)}>"
    if isinstance(kind, pl.Struct):
        return f"struct<{','.join(f'{field.name}:{athena_type(field.dtype)}' for field in kind.fields)}>"
    return _ATHENA_TYPES[kind.base_type()]


def _columns_of(schema: pl.Schema) -> dict[str, str]:
    return {name: athena_type(kind) for name, kind in schema.items()}


def _create_table(
    lake: LakeStore, database: str, table: str, columns: dict[str, str], session: "boto3.Session"
) -> None:
    """Create a table, or add the columns that it lacks."""
    import awswrangler as wr

    wr.catalog.create_parquet_table(
        database,
        table,
        _location(lake, table),
        columns,
        partitions_types={"job": "string"} if table in _TABLES_BY_JOB else None,
        compression="zstd",
        # "overwrite" would drop the partitions, and queries would miss rows until they are added again.
        mode="append",
        boto3_session=session,
    )


def _require_own_table(lake: LakeStore, database: str, table: str, session: "boto3.Session") -> None:
    """Raise UsageError if Glue has a table of this name for another location: its rows would mix with this lake's."""
    import awswrangler as wr

    if wr.catalog.does_table_exist(database, table, boto3_session=session):
        location = wr.catalog.get_table_location(database, table, boto3_session=session)
        if f"{location.rstrip('/')}/" != _location(lake, table):
            raise UsageError(f"the Glue table {database}.{table} describes {location}; choose another --database")


def _location(lake: LakeStore, folder: str) -> str:
    return f"{lake.storage.url_of(folder)}/"
