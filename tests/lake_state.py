"""What a lake holds, in a form that can be compared."""

import polars as pl

from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.lake.schemas import TABLES
from benchlake.etl.snapshot.files import SnapshotFiles
from benchlake.etl.snapshot.store import read_pointer
from benchlake.etl.snapshot.stored import StoredSnapshot
from tests.etl.formats.documents import ndrpdr
from tests.raw_files import mrr, sample


def tables_of(url):
    """Rows by table and run. Result ids hold their files' times, so only lakes of the same files are equal."""
    lake = LakeStore(str(url))
    found = {(table, run): lake.read_rows(table, run).rows() for table in TABLES for run in lake.revisions(table)}
    return {key: rows for key, rows in found.items() if rows}


def published(url):
    lake = LakeStore(str(url))
    pointer = read_pointer(lake).pointer
    return pointer and StoredSnapshot(pointer, SnapshotFiles(lake)).from_window(0)


def state_of(url):
    snapshot = published(url).stored_tables()
    lasting = pl.exclude("revision", "found")  # These two depend on when the lake was written.
    return tables_of(url), {name: table.select(lasting).rows() for name, table in snapshot.items()}


def values_of(url):
    return sorted(published(url).points.to_table()["value"])


def assert_whole_runs(url, sizes):
    """Each published run has one of these numbers of results, and each committed result has its details."""
    if snapshot := published(url):
        assert set(snapshot.runs["passed"]) <= set(sizes)
    lake = LakeStore(str(url))
    for run in lake.revisions():
        results = lake.read_run(run).results
        for table, column in (("telemetry", "telemetry_samples"), ("histograms", "histograms")):
            owners = lake.read_rows(table, run)["result_id"].to_list()
            assert [owners.count(each) for each in results["result_id"]] == results[column].to_list()


def telemetry(value):
    labels = {"hostname": "a", "hook": "/run/vpp/api.sock", "node_name": "ip4-lookup", "state": "polling"}
    return [
        sample(value, f"vpp.runtime.{name}", **labels, thread_id="1", thread_name="vpp_wk_0")
        for name in ("calls", "vectors", "clocks")
    ]


def add_run(raw, build, value=1, **fields):
    """Two results, which fill all five tables."""
    from hdrh.histogram import HdrHistogram

    histogram = HdrHistogram(1, 10**4, 2)
    histogram.record_value(value)
    raw.add(build, "rate", result=mrr(value), telemetry=telemetry(value), **fields)
    raw.add(build, "latency", result=ndrpdr(hdrh=histogram.encode().decode()), **fields)
