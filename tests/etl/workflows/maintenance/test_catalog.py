import boto3
import pytest

from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.lake.layout import RunId, run_key
from benchlake.etl.lake.schemas import TABLES
from benchlake.etl.workflows.maintenance.catalog import register
from benchlake.models.errors import UsageError
from tests.raw_files import DAILY, RawFiles, ingest


@pytest.mark.slow
def test_tables_and_jobs_are_registered_and_new_jobs_follow(bucket, s3_endpoint, tmp_path):
    raw, lake, database = RawFiles(tmp_path), LakeStore(f"s3://{bucket}/lake"), bucket.replace("-", "_")
    glue = boto3.Session().client("glue", endpoint_url=s3_endpoint)
    raw.add()
    raw.ingest(lake.url)
    assert register(lake, database) == 1
    tables = {table["Name"]: table for table in glue.get_tables(DatabaseName=database)["TableList"]}
    assert set(tables) == {*TABLES, "profiles", "commits"}
    assert [name for name, table in tables.items() if not table["PartitionKeys"]] == ["commits"]
    types = {column["Name"]: column["Type"] for column in tables["results"]["StorageDescriptor"]["Columns"]}
    assert [types[name] for name in ("start_time", "repeat", "tags")] == ["timestamp", "int", "array<string>"]
    assert types["measurements"] == (
        "array<struct<metric:string,value:double,unit:string,better:string,stdev:double,trials:array<double>>>"
    )

    ingest(lake.url, raw.url, job="team/a b=1")
    many = [f"job{number}" for number in range(101)]  # more than one batch
    for job in many:
        lake.storage.write(run_key("results", RunId(job, "1")), b"x", None)
    assert register(lake, database) == 103
    pages = glue.get_paginator("get_partitions").paginate(DatabaseName=database, TableName="measurements")
    partitions = pages.build_full_result()["Partitions"]
    assert sorted(each["Values"][0] for each in partitions) == sorted([DAILY, "team/a b=1", *many])
    (location,) = (each["StorageDescriptor"]["Location"] for each in partitions if each["Values"] == ["team/a b=1"])
    prefix = location.removeprefix(f"s3://{bucket}/")
    s3 = boto3.Session().client("s3", endpoint_url=s3_endpoint)
    assert s3.list_objects_v2(Bucket=bucket, Prefix=prefix)["KeyCount"] == 1

    raw.ingest(f"s3://{bucket}/other")
    with pytest.raises(UsageError, match="choose another --database"):
        register(LakeStore(f"s3://{bucket}/other"), database)
