"""Late, repeated, expired and bad files."""

import gzip
import json
import os
import shutil
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from benchlake.etl.ingest import tally
from benchlake.etl.ingest.context.options import Window
from benchlake.etl.ingest.runs import memory_budget
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.lake.layout import RunId, run_key
from benchlake.models.errors import UsageError
from tests.etl.formats.documents import document, encode, ndrpdr
from tests.lake_state import add_run, published, state_of, values_of
from tests.raw_files import DAILY, DAY_ZERO, compressed, id_of, ingest, mrr, sample


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_late_files_join_reruns_replace_and_expired_files_stay(raw, lake, monkeypatch):
    expiring = raw.add(1, "a", result=mrr(1))
    raw.add(1, "b", result=mrr(2))
    raw.add(2, result=mrr(3))
    raw.ingest(lake)
    Path(expiring).unlink()
    raw.add(1, "b", result=mrr(20), day=1.5)
    raw.add(1, "c", result=mrr(30))
    read, read_run = set(), LakeStore.read_run
    monkeypatch.setattr(
        LakeStore, "read_run", lambda self, run, *rest: read.add(run.build) or read_run(self, run, *rest)
    )
    report = ingest(lake, raw.url)
    assert (report.runs, report.results, report.files, read) == (1, 2, 2, {"1"})
    shutil.rmtree(Path(raw.url, DAILY))
    assert ingest(lake, raw.url).status == "ok"
    assert values_of(lake) == [1, 3, 20, 30]


def test_a_window_and_then_the_rest(raw, lake):
    for build in (1, 2, 3):
        raw.add(build, result=mrr(build))
    second, third = DAY_ZERO + timedelta(days=2), DAY_ZERO + timedelta(days=3)
    for window, values in [(Window(second, third), [2]), (Window(second), [2, 3]), (Window(), [1, 2, 3])]:
        ingest(lake, raw.url, window=window)
        assert values_of(lake) == values


@pytest.mark.parametrize(
    "options", [{"window": Window(DAY_ZERO + timedelta(1), DAY_ZERO)}, {"job": ""}, {"build": "\n"}]
)
def test_options_that_cannot_work_are_wrong_usage(raw, lake, options):
    with pytest.raises(UsageError):
        ingest(lake, raw.url, **options)


def test_a_dry_run_foretells_and_writes_nothing(raw, lake):
    for build in (1, 2):
        raw.add(build)
        raw.put(f"{DAILY}/{build}/tests/bad.info.json", b"{")
        before = files_in(lake)
        dry = ingest(lake, raw.url, dry_run=True)
        assert files_in(lake) == before
        real = ingest(lake, raw.url)
        assert (dry.runs, dry.results, dry.rejected) == (real.runs, real.results, real.rejected) == (1, 1, 1)


@pytest.mark.parametrize(
    "bad", [gzip.compress(encode())[:-20], b"<html>", encode(passed="yes"), encode(version="2.0.0")], ids=range(4)
)
def test_a_bad_file_is_reported_once_and_leaves_the_stored_result(raw, lake, bad):
    url = raw.add(result=mrr(1))
    raw.ingest(lake)
    Path(url).write_bytes(bad)
    raw.add(1, "other", result=mrr(2))
    (problem,) = ingest(lake, raw.url).rejected_files
    assert published(lake).runs["rejected"].to_list() == [[{"key": url.partition("/1/")[2], "cause": problem.cause}]]
    assert values_of(lake) == [1, 2]
    assert ingest(lake, raw.url).status == ingest(lake, url).status == "ok"
    raw.add(result=mrr(3))
    assert raw.ingest(lake).runs["rejected"].to_list() == [[]]
    assert values_of(lake) == [2, 3]


def test_a_mistyped_source_costs_only_itself_and_hides_no_rejection(raw, lake, tmp_path):
    raw.add()
    raw.put(f"{DAILY}/1/tests/bad.info.json", b"{")
    report = ingest(lake, tmp_path / "typo", raw.url)
    assert (report.status, report.results, len(report.errors)) == ("failed", 1, 1)
    assert [ingest(lake, raw.url).status for _ in range(2)] == ["rejected", "ok"]


def test_damage_does_not_cost_the_measurement(raw, lake):
    raw.add(1, "cut", result=mrr(7), telemetry=[compressed([sample(1)])[:-8]])
    raw.add(1, "histogram", result=ndrpdr(hdrh="HISTFAAAAA"))
    raw.add(1, "infinite", result=mrr(float("inf")))
    raw.add(1, "nan", result=mrr(float("nan")))
    report = ingest(lake, raw.url)
    assert (report.status, report.damaged) == ("ok", 4)
    assert {7, 1, 2} <= set(values_of(lake))
    assert published(lake).points.to_table()["value"].is_finite().all()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be"])
def test_ordinary_spellings(raw, lake, encoding):
    for name, pack, start in [
        ("a.info.json", gzip.compress, "t14:00:00+02:00"),
        ("b.info.json.gz", bytes, " 12:00:00.000000000z"),
    ]:
        text = json.dumps(document(test_id=name, start_time=f"2026-01-01{start}", telemetry=[]), indent=1)
        raw.put(f"{DAILY}/1/tests/{name}", pack(text.replace("\n", "\r\n").encode(encoding)))
    assert raw.ingest(lake).results["start_time"].to_list() == [DAY_ZERO] * 2


@pytest.mark.parametrize("name", ["..", "../../out", "/abs", "a\\b", "%2e%2e", "_x", "job=ü *"])
def test_names_stay_inside_the_lake(raw, lake, tmp_path, name):
    raw.add()
    before = files_in(tmp_path)
    assert ingest(lake, raw.url, job=name, build=name).results == 1
    assert all(path.is_relative_to(lake) for path in files_in(tmp_path).keys() - before.keys())
    assert published(lake).runs.select("job", "build").rows() == [(name, name)]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_names_that_are_not_text(raw, lake):
    odd = os.fsdecode(b"caf\xe9")
    raw.put(f"{odd}/1/tests/{odd}.info.json", encode(telemetry=[]))
    raw.put(f"{odd}/1/tests/bad{odd}.info.json", b"{")
    raw.put(f"{odd}/2/log", b"log")
    raw.add(job="new\nline")
    raw.add(job="x" * 250)
    report = ingest(lake, raw.url)
    assert (report.status, report.results, report.rejected) == ("rejected", 1, 3)
    assert ingest(lake, raw.url).status == "ok"


def test_a_damaged_run_costs_only_itself_and_is_loaded_again_once_deleted(raw, lake, monkeypatch):
    monkeypatch.setattr(tally, "FAILURES_IN_A_ROW", 1)
    raw.add(1, result=mrr(1))
    raw.ingest(lake)
    stored = lake / run_key("results", RunId(DAILY, "1"))
    stored.write_bytes(b"PAR1")
    raw.add(1, "late", result=mrr(2))
    raw.add(2, result=mrr(3))
    (error,) = ingest(lake, raw.url).errors
    assert f"{stored} is damaged" in error
    assert (values_of(lake), stored.read_bytes()) == ([3], b"PAR1")
    stored.unlink()
    raw.ingest(lake)
    assert values_of(lake) == [1, 2, 3]


def test_superseded_snapshots_go_after_an_hour_and_a_lost_one_comes_back(raw, lake):
    for build in (1, 2):
        raw.add(build)
        raw.ingest(lake)
    for minutes, left in [(59, 2), (61, 1)]:
        ingest(lake, raw.url, now=datetime.now(UTC) + timedelta(minutes=minutes))
        assert len(list(lake.glob("snapshot/*_points-0.parquet"))) == left
    next(lake.glob("snapshot/*_points-0.parquet")).unlink()
    ingest(lake, raw.url)
    assert len(values_of(lake)) == 2


def test_inputs_that_broke_csit(raw, lake):
    """Plain and compressed telemetry under changing hosts, no `hosts` or `tg_type`, third-party and device jobs."""
    jobs = ["csit-vpp-perf-mrr-daily-master-x-2n-icx-acme", "csit-vpp-device-master-ubuntu2004-1n-skx"]
    raw.add(1, job=jobs[0], telemetry=[sample(1, hostname="a")], without=("hosts", "tg_type"))
    raw.add(23595703085, job=jobs[0], day=2, telemetry=[compressed([sample(2, hostname="b")])])
    raw.add(3, job=jobs[1], result={"type": "unknown"}, telemetry=[sample(3)])
    snapshot = raw.ingest(lake)
    assert snapshot.series.select("testbed", "count").rows() == [("2n-icx-acme", 2)]
    stored = LakeStore(str(lake))
    runs = snapshot.runs.select("job", "build").rows()
    assert [stored.read_rows("telemetry", RunId(*run))["value"].item() for run in runs] == [1, 2, 3]


def test_telemetry_that_waits_on_disk_gives_the_same_lake(raw, lake, tmp_path, monkeypatch):
    add_run(raw, 1)
    raw.add(1, telemetry=[sample(5, node_name="é")])
    raw.ingest(tmp_path / "held")
    monkeypatch.setattr(memory_budget, "TELEMETRY_HELD_BYTES", 0)
    raw.ingest(lake)
    assert state_of(lake) == state_of(tmp_path / "held")


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak of memory as Linux counts it")
@pytest.mark.slow
def test_many_hostile_files_in_one_run_take_little_memory(raw, lake):
    """Together they inflate to 750 MiB."""
    raw.add(1, "zz", result=mrr(7))
    text = "x" * 15 * 2**20
    for name, fields in {"message": {"message": text, "telemetry": []}, "telemetry": {"telemetry": [text]}}.items():
        data = gzip.compress(encode(test_id=id_of(name), **fields), 1)
        for number in range(25):
            raw.put(f"{DAILY}/1/tests/{name}{number}.info.json", data)
    script = (
        "import sys; from tests.raw_files import ingest; report = ingest(*sys.argv[1:]);"
        "print(report.rejected, open('/proc/self/status').read().partition('VmHWM:')[2].split()[0])"
    )
    checkout = Path(__file__).parents[3]
    done = subprocess.run([sys.executable, "-c", script, lake, raw.url], cwd=checkout, capture_output=True, check=True)
    rejected, peak_kib = map(int, done.stdout.split())
    assert rejected == 23
    assert peak_kib < 500 * 2**10
    assert 7 in values_of(lake)
