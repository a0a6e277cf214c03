"""Accepting a loss, and what outlives one."""

import json
import shutil
from datetime import UTC, datetime

import pytest

from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.lake.layout import RunId, run_key
from benchlake.etl.lake.schemas import TABLES
from benchlake.etl.lake.withdrawals import WITHDRAWALS
from benchlake.etl.workers.executors import Executor
from benchlake.etl.workflows.maintenance.losses import Acceptance
from benchlake.etl.workflows.maintenance.repair import VerifyOptions
from benchlake.etl.workflows.maintenance.verify import verify
from benchlake.etl.workflows.maintenance.withdrawal import set_withdrawn
from benchlake.models.settings import Settings
from tests.lake_state import add_run, telemetry
from tests.raw_files import DAILY, RawFiles

RUN, OTHER = RunId(DAILY, "1"), RunId(DAILY, "2")
EXPIRED = Acceptance("tester", "the raw files have expired")


def status(lake, **options):
    return verify(lake, Settings(), Executor(), VerifyOptions(datetime.now(UTC), **options)).status


@pytest.fixture
def raw(tmp_path):
    raw = RawFiles(tmp_path / "raw")
    for build in (1, 2):
        add_run(raw, build)
    return raw


@pytest.fixture
def lake(raw, tmp_path):
    raw.ingest(tmp_path / "lake")
    return LakeStore(str(tmp_path / "lake"))


def test_the_failure_names_the_command_that_puts_it_on_record(lake, benchlake, tmp_path):
    lake.storage.delete(key := run_key("telemetry", RUN))
    command = ["verify", "--lake", lake.url, "--workers", 1]
    failed = benchlake(*command)
    assert (failed.returncode, "benchlake verify --accept-loss" in failed.stderr) == (1, True)
    assert benchlake(*command, "--accept-loss", " ").returncode == 2
    assert benchlake(*command, "--accept-loss", "disk died", "--author", "tester").returncode == 0
    record = json.loads((tmp_path / "lake/records/losses.jsonl").read_text())
    assert (record["author"], record["reason"], record["file"]) == ("tester", "disk died", key)
    later = benchlake(*command, "--json")
    assert later.returncode == 0
    assert [finding["kind"] for finding in json.loads(later.stdout)["findings"]] == ["accepted"]


@pytest.mark.parametrize("table", ["results", "telemetry", "histograms"])
def test_an_acceptance_covers_one_loss(raw, lake, table):
    lake.storage.delete(run_key(table, RUN))
    assert status(lake, acceptance=EXPIRED, dry_run=True) != "lost"
    assert status(lake) == "lost"
    status(lake, acceptance=EXPIRED)
    assert status(lake) == "sound"
    lake.storage.delete(run_key(table, OTHER))
    assert status(lake) == "lost"
    raw.ingest(lake.url)
    assert len(lake.read_rows(table, RUN)) == len(lake.read_rows(table, OTHER)) > 0
    lake.storage.delete(run_key(table, RUN))
    assert status(lake) == "lost"


def test_a_file_that_was_put_back_can_be_lost_again(lake):
    backup = lake.storage.read(key := run_key("telemetry", RUN)).data
    lake.storage.delete(key)
    status(lake, acceptance=EXPIRED)
    lake.storage.write(key, backup, None)
    assert status(lake) == "sound"
    lake.storage.delete(key)
    assert status(lake) == "lost"


def test_more_of_the_same_file_is_another_loss(raw, lake, tmp_path):
    lake.storage.delete(key := run_key("telemetry", RUN))
    status(lake, acceptance=EXPIRED)
    shutil.rmtree(tmp_path / "raw")
    raw.add(1, "late", telemetry=telemetry(1))
    raw.ingest(lake.url)
    assert status(lake) == "sound"
    lake.storage.delete(key)
    assert status(lake) == "lost"


@pytest.mark.parametrize("is_recorded_by_verify", [False, True])
def test_a_withdrawal_outlives_every_file_of_its_run(raw, lake, is_recorded_by_verify):
    set_withdrawn(lake, Settings(), RUN, "loose cable")
    set_withdrawn(lake, Settings(), OTHER, "a mistake")
    set_withdrawn(lake, Settings(), OTHER, None)
    if is_recorded_by_verify:
        lake.storage.delete(WITHDRAWALS.key)
        assert status(lake) == "sound"
    for table in TABLES:
        for run in (RUN, OTHER):
            lake.storage.delete(run_key(table, run))
    assert set(raw.ingest(lake.url).results["build"]) == {"2"}
    assert lake.read_run(RUN).manifest.withdrawn == "loose cable"
    assert lake.read_rows("measurements", RUN).is_empty()
