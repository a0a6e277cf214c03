from datetime import UTC, datetime, timedelta
from pathlib import Path

import polars as pl
import pytest
from hdrh.histogram import HdrHistogram

from benchlake.etl.analysis.loading import load_snapshot
from benchlake.etl.formats import csit_results
from benchlake.etl.lake.commit import RunWriter
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.lake.layout import RunId, run_key
from benchlake.etl.lake.schemas import TABLES
from benchlake.etl.workers.executors import Executor
from benchlake.etl.workflows.maintenance import repair
from benchlake.etl.workflows.maintenance.verify import verify
from benchlake.etl.workflows.maintenance.withdrawal import set_withdrawn
from benchlake.models.errors import StorageError, UnreadableFileError
from benchlake.models.settings import Settings
from tests.etl.formats.documents import ndrpdr
from tests.raw_files import DAILY, RawFiles, ingest, mrr, sample

RUN = RunId(DAILY, "1")
LABELS = {"hostname": "a", "hook": "h", "rate": "pdr", "node_name": "dpdk-input", "thread_id": "1", "state": "polling"}
SAMPLES = [sample(value, f"vpp.runtime.{name}", **LABELS) for name, value in (("vectors", 90), ("clocks", 7.5))]


def check(lake, hours_later=0, **options):
    now = datetime.now(UTC) + timedelta(hours=hours_later)
    return verify(lake, Settings(), Executor(), repair.VerifyOptions(now, **options))


def files(lake):
    return {entry.key: (entry.etag, lake.storage.read(entry.key).data) for entry in lake.storage.walk()}


def tables(lake):
    return {table: lake.read_rows(table, RUN).drop("result_id").to_dicts() for table in TABLES}


def spoil(lake, table, how):
    key = run_key(table, RUN)
    lake.storage.delete(key) if how == "deleted" else lake.storage.update(key, lambda data: data[: len(data) // 2])


@pytest.fixture
def raw(tmp_path):
    raw, histogram = RawFiles(tmp_path / "raw"), HdrHistogram(1, 10**7, 3)
    histogram.record_value(40)
    raw.add(result=ndrpdr(hdrh=histogram.encode().decode()), telemetry=[*SAMPLES, "not a sample"])
    raw.add(name="damaged", result=ndrpdr(hdrh="HISTF"))
    raw.add(build=2, result=mrr(5e6))
    return raw


@pytest.fixture
def lake(raw, tmp_path):
    raw.ingest(tmp_path / "lake")
    lake = LakeStore(str(tmp_path / "lake"))
    assert all(tables(lake).values())
    return lake


@pytest.mark.parametrize("reparse", [False, True])
def test_a_sound_lake_is_left_alone(raw, lake, reparse):
    raw.add(name="late", telemetry=SAMPLES)
    raw.ingest(lake.url)
    before = files(lake)
    assert check(lake, reparse=reparse).findings == []
    assert files(lake) == before


@pytest.mark.parametrize("how", ["deleted", "truncated"])
@pytest.mark.parametrize("table", ["measurements", "costs"])
def test_derived_tables_are_rebuilt(lake, table, how):
    clean = tables(lake)
    spoil(lake, table, how)
    before = files(lake)
    assert check(lake, dry_run=True).status == "repaired"
    assert files(lake) == before
    assert check(lake).status == "repaired"
    assert tables(lake) == clean
    assert check(lake).status == "sound"


def test_wrong_costs_are_derived_again_and_kept_aside(lake):
    clean, path = tables(lake), Path(lake.storage.url_of(run_key("costs", RUN)))
    lake.read_rows("costs", RUN).with_columns(pl.col("clocks") * 2).write_parquet(path)
    wrong = path.read_bytes()
    assert check(lake).status == "repaired"
    assert tables(lake) == clean
    assert [lake.storage.read(entry.key).data for entry in lake.storage.walk("damaged")] == [wrong]


def test_a_snapshot_with_wrong_values_is_rebuilt(lake):
    points = load_snapshot(lake).points.to_table()
    (path,) = Path(lake.url).glob("snapshot/*points-0.parquet")
    pl.read_parquet(path).with_columns(pl.col("value") * 2).write_parquet(path)
    assert check(lake).status == "repaired"
    assert load_snapshot(lake).points.to_table().equals(points)


@pytest.mark.parametrize("how", ["deleted", "truncated"])
@pytest.mark.parametrize("table", ["results", "telemetry", "histograms"])
def test_a_loss_is_named_until_an_ingest_reloads_it(raw, lake, table, how):
    clean = tables(lake)
    spoil(lake, table, how)
    damaged = lake.storage.read_optional(run_key(table, RUN))
    for _ in range(2):
        lost = [finding.url for finding in check(lake, reparse=True).findings if finding.kind == "lost"]
        assert lost == [lake.storage.url_of(run_key(table, RUN))]
    assert not damaged or damaged.data in [data for key, (_, data) in files(lake).items() if key.startswith("damaged/")]
    raw.ingest(lake.url)
    assert tables(lake) == clean
    assert check(lake).status == "sound"


def test_a_withdrawal_outlives_its_results_file(raw, lake):
    set_withdrawn(lake, Settings(), RUN, "loose cable")
    spoil(lake, "results", "truncated")
    assert check(lake).status == "lost"
    assert raw.ingest(lake.url).results["build"].to_list() == ["2"]


def test_a_settled_build_on_s3_is_reloaded(bucket):
    raw, lake = RawFiles(f"s3://{bucket}/raw"), LakeStore(f"s3://{bucket}/lake")
    raw.add(telemetry=SAMPLES)
    now = datetime.now(UTC)
    for days in (5, 0):
        ingest(lake.url, raw.url, now=now - timedelta(days=days))
    spoil(lake, "telemetry", "truncated")
    assert check(lake).status == "lost"
    ingest(lake.url, raw.url, now=now)
    assert len(lake.read_rows("telemetry", RUN)) == len(SAMPLES)


def stop_before_commit(raw, lake, monkeypatch):
    def refuse(*_):
        raise StorageError("disk full")

    raw.add(name="late", telemetry=SAMPLES)
    with monkeypatch.context() as patch:
        patch.setattr(RunWriter, "commit", refuse)
        assert ingest(lake.url, raw.url).status == "failed"


def test_uncommitted_rows_are_dropped_only_once_they_are_old(raw, lake, monkeypatch):
    clean = tables(lake)
    stop_before_commit(raw, lake, monkeypatch)
    assert [finding.kind for finding in check(lake).findings] == ["skipped"]
    assert tables(lake) != clean
    assert check(lake, hours_later=2).status == "repaired"
    assert tables(lake) == clean


@pytest.mark.parametrize("place", ["disk", "s3"])
def test_a_slow_ingest_whose_rows_were_dropped_writes_them_again(raw, tmp_path, bucket, monkeypatch, place):
    lake = LakeStore(str(tmp_path / "slow") if place == "disk" else f"s3://{bucket}/lake")
    raw.ingest(lake.url)
    raw.add(name="late", telemetry=SAMPLES)
    commit = RunWriter.commit

    def verify_first(*arguments):
        monkeypatch.setattr(RunWriter, "commit", commit)
        assert check(lake, hours_later=2).status == "repaired"
        commit(*arguments)

    monkeypatch.setattr(RunWriter, "commit", verify_first)
    raw.ingest(lake.url)
    assert len(lake.read_rows("telemetry", RUN)) == 2 * len(SAMPLES)
    assert check(lake).status == "sound"


def test_reparse_applies_a_parser_fix(raw, tmp_path, lake, monkeypatch):
    with monkeypatch.context() as patch:
        patch.delitem(csit_results.RESULT_TYPES, "ndrpdr")
        raw.ingest(tmp_path / "old")
    old = LakeStore(str(tmp_path / "old"))
    identifiers = old.read_run(RUN).results["result_id"].to_list()
    assert tables(old) != tables(lake)
    assert check(old, reparse=True).status == "repaired"
    assert tables(old) == tables(lake)
    assert old.read_run(RUN).results["result_id"].to_list() == identifiers
    assert load_snapshot(old).points.to_table().equals(load_snapshot(lake).points.to_table())


def test_a_source_that_no_longer_parses_keeps_its_result(lake, monkeypatch):
    def refuse(*_):
        raise UnreadableFileError("stricter now")

    monkeypatch.setattr(csit_results, "measure", refuse)
    before = files(lake)
    assert [finding.kind for finding in check(lake, reparse=True).findings] == ["skipped"] * 3
    assert files(lake) == before
