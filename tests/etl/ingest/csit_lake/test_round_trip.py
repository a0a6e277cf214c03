"""CSIT's Parquet lake, in and out. The flat files are made here from the same JSON that ingest reads."""

import gzip
import json
from datetime import datetime, timedelta

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hdrh.histogram import HdrHistogram

from benchlake.etl.formats import csit_model
from benchlake.etl.ingest.csit_lake.documents import NO_NUMBERS
from benchlake.etl.ingest.csit_lake.exporting import export_csit
from benchlake.etl.ingest.csit_lake.importing import CsitImport
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.lake.layout import RunId
from benchlake.etl.storage import open_storage
from benchlake.etl.workers.executors import Executor
from benchlake.models.errors import UsageError
from benchlake.models.settings import Settings
from tests.etl.formats import documents
from tests.raw_files import DAILY, DAY_ZERO, RawFiles, compressed, id_of, ingest, mrr, sample

ITERATIVE = "csit-vpp-perf-report-iterative-2606-3n-icx"
COVERAGE = "csit-vpp-perf-report-coverage-2606-3n-icx"
DEVICE = "csit-vpp-device-report-coverage-2410-1n-spr"
START = DAY_ZERO + timedelta(microseconds=123456)
LINES = [sample(31.4, hostname="sut1", hook="DUT1", rate="mrr", node_name="ip4-lookup", state="any wait", extra="x")]
HISTOGRAM = HdrHistogram(1, 10**6, 2)
HISTOGRAM.record_value(59)
RESULTS = {
    "mrr": csit_model.mrr([5e6, 5.5e6], 672),
    "ndrpdr": documents.ndrpdr(hdrh=HISTOGRAM.encode().decode()),
    "soak": csit_model.soak(4e6, 4.1e6, 672),
    "reconf": csit_model.reconf(3e6, 1200, 672),
    "hoststack": {
        "type": "hoststack",
        "bandwidth": {"value": 8e9, "unit": "bps"},
        "latency": {"value": 1.5, "unit": "ms"},
    },
}


def document(kind="mrr", name="ip4base", start=START, **fields):
    own = {"test_id": id_of(name, kind), "test_type": kind, "start_time": start.isoformat()}
    own |= {"result": RESULTS.get(kind, {"type": "unknown"}), "telemetry": [compressed(LINES)] * (kind != "hoststack")}
    return documents.document(**own | fields)


def write_raw(folder, found, job=DAILY, build=1):
    raw = RawFiles(folder)
    suite = csit_model.suite_document("tests", "", START, START + timedelta(hours=2), "None")
    for name, each in [("tests/suite", suite), *((each["test_id"].replace(".", "/"), each) for each in found)]:
        raw.put(f"{job}/{build}/{name}.info.json.gz", gzip.compress(json.dumps(each).encode()))


def flat(found, job=DAILY, build="1", without=()):
    frame = pd.json_normalize(found, sep="_").drop(columns=["test_type", "end_time", *without], errors="ignore")
    times = [datetime.fromisoformat(each["start_time"]).replace(tzinfo=None) for each in found]
    return pa.Table.from_pandas(frame.assign(job=job, build=build, start_time=times))


def write_csit(folder, table, partition="trending/test_type=mrr", day=2, **options):
    path = folder / partition / f"year=2026/month=1/day={day}/part-0.snappy.parquet"
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(table, path, **options)
    return path


def write_stats(folder, start=START, duration=7200.0, day=2):
    table = flat([{"start_time": start.isoformat(), "duration": duration}])
    write_csit(folder, table, "stats/stats_type=sra", day)


def imported(lake, source):
    return CsitImport(LakeStore(str(lake)), open_storage(str(source)), Settings()).run(Executor())


def exported(lake, target):
    return export_csit(LakeStore(str(lake)), open_storage(str(target)), Executor())


def content(url):
    lake = LakeStore(str(url))
    own = pl.exclude("result_id", "source", "source_key")
    tables = ("results", "measurements", "histograms", "telemetry")
    return {
        (name, run): lake.read_rows(name, run).select(own).rows() for name in tables for run in lake.revisions(name)
    }


def results(url, job=DAILY, build="1"):
    return LakeStore(str(url)).read_run(RunId(job, build)).results


def test_import_gives_what_ingest_gives_though_a_run_spans_days_and_types(tmp_path):
    found = [document(kind) for kind in RESULTS]
    failed = document(name="failed", passed=False, message="No traffic forwarded", result=mrr(0.0))
    write_raw(tmp_path / "raw", [*found, failed])
    for each in found:
        write_csit(tmp_path / "csit", flat([each]), f"trending/test_type={each['test_type']}")
    write_csit(tmp_path / "csit", flat([failed, found[0]]), day=3)
    write_stats(tmp_path / "csit")

    report = imported(tmp_path / "a", tmp_path / "csit")
    ingest(tmp_path / "b", tmp_path / "raw")

    assert (report.status, report.runs, report.results) == ("ok", 1, 6)
    assert content(tmp_path / "a") == content(tmp_path / "b")


@pytest.mark.parametrize("raw_first", [True, False])
def test_doing_both_keeps_the_raw_detail(tmp_path, raw_first):
    write_raw(tmp_path / "raw", [document()])
    write_csit(tmp_path / "csit", flat([document()], without=["tags", "telemetry", "hosts"]))
    write_stats(tmp_path / "csit")
    steps = [lambda: imported(tmp_path / "a", tmp_path / "csit"), lambda: ingest(tmp_path / "a", tmp_path / "raw")]
    for step in steps[::-1] if raw_first else steps:
        assert step().status == "ok"
    ingest(tmp_path / "b", tmp_path / "raw")
    assert content(tmp_path / "a") == content(tmp_path / "b")


def test_a_second_import_loads_only_what_is_new_and_a_rerun_wins(tmp_path):
    lake, csit, later = tmp_path / "lake", tmp_path / "csit", START + timedelta(days=1)
    write_csit(csit, flat([document(), document(name="other")]))
    write_stats(csit)
    imported(lake, csit)
    before = LakeStore(str(lake)).revisions()
    assert (imported(lake, csit / "trending").files, LakeStore(str(lake)).revisions()) == (0, before)

    write_csit(csit, flat([document(start=later, result=mrr(7.0))]), day=3)
    write_stats(csit, later, 60.0, day=3)
    assert imported(lake, csit).results == 1
    assert [each[0]["value"] for each in results(lake)["measurements"]] == [7.0, 5.25e6]
    assert set(results(lake)["run_duration"]) == {60.0}


@pytest.mark.parametrize(
    ("kind", "options", "build"),
    [
        (pa.timestamp("ms"), {}, "23595703085"),
        (pa.timestamp("ns"), {"use_deprecated_int96_timestamps": True, "store_schema": False}, 23595703085),
        (pa.timestamp("ns", "Asia/Tokyo"), {}, 23595703085.0),
    ],
)
def test_any_type_of_time_and_build_in_an_old_file(tmp_path, kind, options, build):
    start = START.replace(microsecond=123000)
    table = flat([document(start=start)], "renamed", build, ["hosts", "tg_type", "telemetry", "result_type"])
    table = table.set_column(table.schema.get_field_index("start_time"), "start_time", table["start_time"].cast(kind))
    write_csit(tmp_path / "csit", table, "iterative_rls2302/test_type=mrr", **options)
    imported(tmp_path / "lake", tmp_path / "csit")
    stored = results(tmp_path / "lake", "renamed", "23595703085")
    assert stored.select("start_time", "release", pl.col("measurements").list.len()).rows() == [(start, "2302", 2)]


def test_a_file_with_only_the_dashboards_columns_gives_its_numbers(tmp_path):
    units = ["result_ndr_lower_rate_unit", "result_ndr_lower_bandwidth_unit", "result_latency_forward_pdr_50_unit"]
    found = [document("ndrpdr")]
    write_csit(tmp_path / "csit", flat(found, without=["result_type", *units]), "trending/test_type=ndrpdr")
    write_raw(tmp_path / "raw", found)
    imported(tmp_path / "a", tmp_path / "csit")
    ingest(tmp_path / "b", tmp_path / "raw")
    assert results(tmp_path / "a")["measurements"].to_list() == results(tmp_path / "b")["measurements"].to_list()


def test_a_host_stack_result_whose_numbers_csit_dropped_is_kept_with_a_note(tmp_path):
    table = flat([document("hoststack", result={"type": "hoststack"})], COVERAGE)
    table = table.append_column("result_loss_packets_value", pa.nulls(1, pa.int32()))
    write_csit(tmp_path / "csit", table, "coverage_rls2606/test_type=hoststack")
    assert imported(tmp_path / "lake", tmp_path / "csit").status == "ok"
    assert results(tmp_path / "lake", COVERAGE).select("passed", "damage").rows() == [(True, [NO_NUMBERS])]


def test_bad_files_and_rows_are_reported_once_and_cost_nothing_else(tmp_path, benchlake):
    csit, lake = tmp_path / "csit", tmp_path / "lake"
    write_csit(csit, flat([document(), document(name="bad", passed=None)]))
    write_csit(csit, flat([document(), document()], build=["2", None]), day=3)
    write_csit(csit, flat([document()]), day=4).write_bytes(b"PAR1 cut short")

    done = benchlake("import-csit", csit, "--lake", lake, "--json", "--workers", "1")

    report = json.loads(done.stdout)
    assert (done.returncode, report["runs"], report["results"], report["rejected"]) == (3, 2, 2, 3)
    assert "day=4/part-0.snappy.parquet: not readable as Parquet" in done.stderr
    assert imported(lake, csit).status == "ok"


def test_a_wrong_source_leaves_no_lake(tmp_path):
    report = imported(tmp_path / "lake", tmp_path / "nothing")
    assert "has no files of CSIT's lake" in report.errors[0]
    assert not LakeStore(str(tmp_path / "lake")).exists()


@pytest.fixture(scope="module")
def whole_lake(tmp_path_factory):
    folder = tmp_path_factory.mktemp("whole")
    for job in (DAILY, ITERATIVE, COVERAGE):
        write_raw(folder / "raw", [document(kind) for kind in RESULTS], job)
    write_raw(folder / "raw", [document("device")], DEVICE)
    write_raw(folder / "raw", [document(passed=False, result={"type": "unknown"})], ITERATIVE, 2)
    ingest(folder / "lake", folder / "raw")
    return folder / "lake"


@pytest.mark.slow
def test_an_export_to_s3_imports_as_the_same_lake(whole_lake, bucket, tmp_path):
    assert exported(whole_lake, f"s3://{bucket}/csit").results == 17
    assert imported(tmp_path / "lake", f"s3://{bucket}/csit").status == "ok"
    assert content(tmp_path / "lake") == content(whole_lake)
    assert all(content(whole_lake)[table, RunId(DAILY, "1")] for table in ("histograms", "telemetry"))


@pytest.mark.parametrize("on_s3", [True, False])
def test_an_export_has_the_columns_and_types_that_csits_dashboard_asks_for(whole_lake, request, tmp_path, on_s3):
    """A few of each kind. The next test has them all, where CSIT's own schemas are at hand."""
    common = {"build": pa.string(), "start_time": pa.timestamp("us"), "passed": pa.bool_()}
    latency = "result_latency_forward_pdr_50_avg"
    expected = {
        "trending/test_type=mrr": common | {"result_receive_rate_rate_values": pa.list_(pa.float64())},
        # No result has a histogram for the reverse direction, or a rate for the host stack.
        "trending/test_type=ndrpdr": common | {latency: pa.float64(), "result_latency_reverse_pdr_0_hdrh": pa.string()},
        "trending/test_type=hoststack": common | {"result_rate_value": pa.float64(), "telemetry": pa.list_(pa.null())},
        "trending/test_type=soak": common | {"result_critical_rate_lower_rate_value": pa.float64()},
        "iterative_rls2606/test_type=ndrpdr": common | {latency: pa.int64()},
        "coverage_rls2410/test_type=device": common | {"test_id": pa.string()},
        "stats/stats_type=sra": {"job": pa.string(), "start_time": pa.timestamp("us"), "duration": pa.float64()},
    }
    target = open_storage(f"s3://{request.getfixturevalue('bucket')}/csit" if on_s3 else str(tmp_path))
    exported(whole_lake, target.url)
    for folder, types in expected.items():
        (entry,) = target.walk(folder)
        table = pq.read_table(pa.py_buffer(target.read(entry.key).data))
        assert {name: table.schema.field(name).type for name in types} == types, folder
        assert table.num_rows > 0


@pytest.mark.parametrize("on_s3", [True, False])
@pytest.mark.slow
def test_an_export_reads_with_each_of_csits_schemas(whole_lake, shared, request, tmp_path, on_s3):
    target = open_storage(f"s3://{request.getfixturevalue('bucket')}/csit" if on_s3 else str(tmp_path))
    exported(whole_lake, target.url)
    paths = list((shared / "data/csit-parquet-schemas").iterdir())
    assert paths
    for path in paths:
        dataset, _, kind = path.name.rpartition("_")
        (entry,) = target.walk(f"{dataset}/test_type={kind}" if dataset else "stats")
        schema = pa.schema(field for field in pq.read_schema(path) if not pa.types.is_dictionary(field.type))
        data = pa.py_buffer(target.read(entry.key).data)
        assert set(schema.names) <= set(pq.read_schema(data).names), path.name
        assert len(pq.read_table(data, schema=schema).to_pandas()) > 0


def test_an_export_adds_only_what_csit_lacks_and_follows_its_etl(tmp_path):
    lake, csit = tmp_path / "lake", tmp_path / "csit"
    found = [document(name=name) for name in ("a", "b")]
    write_raw(tmp_path / "raw", found)
    write_raw(tmp_path / "raw", found, job="nightly")
    ingest(lake, tmp_path / "raw")
    theirs = write_csit(csit, flat(found[:1]))
    original = theirs.read_bytes()

    def tests():
        files = (csit / "trending").rglob("*.parquet")
        return sorted(name for path in files for name in pq.ParquetFile(path).read()["test_id"].to_pylist())

    first, second = exported(lake, csit), exported(lake, csit)
    assert (first.results, first.left_out, second.files, second.unchanged) == (1, 2, 0, 2)
    assert (tests(), theirs.read_bytes()) == ([id_of("a"), id_of("b")], original)

    write_csit(csit, flat(found[1:]), day=3)
    assert exported(lake, csit).removed == 1
    assert tests() == [id_of("a"), id_of("b")]
    for wrong in (csit / "trending", lake / "out"):
        with pytest.raises(UsageError):
            exported(lake, wrong)
