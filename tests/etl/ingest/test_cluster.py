import json
import pickle
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from benchlake.etl.analysis import changes
from benchlake.etl.analysis.loading import load_snapshot
from benchlake.etl.ingest import cluster
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.lake.schemas import TABLES
from benchlake.etl.storage import open_storage
from benchlake.models.detection import judging
from benchlake.models.errors import BenchlakeError, UsageError
from tests.long_histories import DAYS, Step, alert_days, findings_of, ingest, use_short_eras, whole, write_days
from tests.raw_files import RawFiles, sample

BUILDS = 40
LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.fixture
def dask(tmp_path):
    """A scheduler's address, and its two worker processes."""
    contact = tmp_path / "scheduler.json"
    with ExitStack() as stack:

        def start(role, *options):
            log = stack.enter_context((tmp_path / f"{role}.log").open("a"))
            command = [sys.executable, "-m", f"distributed.cli.dask_{role}", *LOOPBACK, "--scheduler-file", contact]
            process = stack.enter_context(subprocess.Popen([*command, *options], stderr=log, cwd=tmp_path))
            stack.callback(process.kill)
            return process

        start("scheduler", "--port", "0")
        workers = [start("worker", "--no-nanny", "--nthreads", "1", "--local-directory", tmp_path) for _ in range(2)]
        wait_until(lambda: (tmp_path / "worker.log").read_text().count("Registered to") == 2)
        yield json.loads(contact.read_text())["address"], workers


@pytest.mark.slow
def test_a_killed_worker_costs_nothing(dask, benchlake, tmp_path):
    (address, workers), raw = dask, RawFiles(tmp_path / "raw")
    for build in range(BUILDS):
        raw.add(build, telemetry=[sample(build)])
    clean, lake = LakeStore(str(tmp_path / "clean")), LakeStore(str(tmp_path / "lake"))
    expected = raw.ingest(clean.url)
    with ThreadPoolExecutor(1) as thread:
        running = thread.submit(benchlake, "ingest", raw.url, "--lake", lake.url, "--scheduler", address, "--json")
        wait_until(lambda: running.done() or len(lake.revisions()) >= 4)
        workers[0].kill()
        assert len(lake.revisions()) < BUILDS
        done = running.result()
    assert done.returncode == 0, done.stderr
    report = json.loads(done.stdout)
    # A run that the dead worker had committed is no news to the one that repeats it.
    assert BUILDS - 4 <= report["results"] == report["runs"] <= BUILDS
    for run in clean.revisions():
        for table in TABLES:
            assert lake.read_rows(table, run).equals(clean.read_rows(table, run))
    assert load_snapshot(lake).points.to_table().equals(expected.points.to_table())
    checked = benchlake("verify", "--lake", lake.url, "--scheduler", address, "--json")
    assert json.loads(checked.stdout)["status"] == "sound"


def test_analysis_on_a_cluster_equals_the_local_one(dask, tmp_path, monkeypatch):
    use_short_eras(monkeypatch)
    monkeypatch.setattr(changes, "POINTS_PER_SLICE", 300)
    history = write_days(tmp_path / "all.json", range(DAYS), [Step("parse", 50, 1.2), Step("store", 190, 0.8)])
    ingest(tmp_path / "local", history)
    with cluster.dask_cluster(dask[0], open_storage(str(tmp_path))) as executor:
        # Workers have their own copy of the detector, so only a search in this process would fail.
        monkeypatch.setattr(judging, "judge", None)
        ingest(tmp_path / "remote", history, executor=executor)
    assert alert_days(whole(tmp_path / "remote")) == [(50, "regression", 3), (190, "progression", 3)]
    assert findings_of(whole(tmp_path / "remote")) == findings_of(whole(tmp_path / "local"))


def test_a_scheduler_that_does_not_answer_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.3)
    with socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{refusing.getsockname()[1]}"
        with pytest.raises(BenchlakeError, match=f"no Dask scheduler answers at {address}"):
            cluster.dask_cluster(address, open_storage(str(tmp_path))).__enter__()


def test_without_dask_the_extra_is_named(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(UsageError, match=r"benchlake\[dask\]"):
        cluster.dask_cluster("unused", open_storage(str(tmp_path))).__enter__()


def test_a_lake_travels_without_credentials(bucket, monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "testing")
    lake = LakeStore(f"s3://{bucket}/lake")
    lake.create()
    assert b"testing" not in pickle.dumps(lake)
    assert pickle.loads(pickle.dumps(lake)).exists()
