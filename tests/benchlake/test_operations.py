import json

import pytest

from benchlake.etl.analysis.loading import load_snapshot
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.lake.layout import RunId, run_key
from tests.raw_files import DAILY, RawFiles, ingest, sample


@pytest.fixture
def raw(tmp_path):
    raw = RawFiles(tmp_path / "raw")
    for build in (17, 25):
        raw.add(build, telemetry=[sample(1)])
    return raw


@pytest.fixture
def lake(raw, tmp_path):
    raw.ingest(tmp_path / "lake")
    return LakeStore(str(tmp_path / "lake"))


def test_a_withdrawn_run_stays_out_until_it_is_restored(benchlake, raw, lake):
    assert benchlake("withdraw", DAILY, 17, "--reason", "loose cable", "--lake", lake.url).returncode == 0
    assert load_snapshot(lake).results["build"].to_list() == ["25"]
    raw.add(17, "late")
    assert raw.ingest(lake.url).results["build"].to_list() == ["25"]
    assert lake.read_rows("measurements", RunId(DAILY, "17")).is_empty()
    assert benchlake("restore", DAILY, 17, "--lake", lake.url).returncode == 0
    assert load_snapshot(lake).results["build"].to_list() == ["17", "17", "25"]
    assert lake.read_rows("measurements", RunId(DAILY, "17"))["test_id"].n_unique() == 2


def test_mistakes_get_one_line(benchlake, lake):
    for arguments, cure in ((("restore", DAILY[:-1], 177), f"nearest is {DAILY}/17"), (("catalog",), "s3://BUCKET")):
        done = benchlake(*arguments, "--lake", lake.url)
        assert (done.returncode, len(done.stderr.splitlines())) == (2, 1)
        assert cure in done.stderr


def test_history_and_rejected_files(benchlake, raw, lake):
    raw.put(f"{DAILY}/17/tests/bad.info.json", b"{")
    ingest(lake.url, raw.url)
    history = json.loads(benchlake("history", "--lake", lake.url, "--format", "json").stdout)
    assert [(row["status"], row["results"]) for row in history] == [("rejected", 0), ("ok", 2)]
    (row,) = json.loads(benchlake("rejected", "--lake", lake.url, "--format", "json").stdout)
    assert (row["build"], row["key"]) == ("17", "tests/bad.info.json")
    assert "not valid JSON" in row["cause"]


def test_verify_fails_only_while_something_is_lost(benchlake, lake):
    for table, expected in (("measurements", (0, "repaired")), ("telemetry", (1, "lost"))):
        lake.storage.delete(run_key(table, RunId(DAILY, "17")))
        done = benchlake("verify", "--json", "--lake", lake.url)
        assert (done.returncode, json.loads(done.stdout)["status"]) == expected
