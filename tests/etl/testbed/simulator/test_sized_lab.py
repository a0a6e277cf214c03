"""A sized lab has the size that was asked for, files of CSIT's weight, and the changes that it declares."""

import base64
import gzip
import json
import pickle
import zlib
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from statistics import mean

import pytest
from hdrh.histogram import HdrHistogram

from benchlake import Lake
from benchlake.etl.testbed.simulator import LabSize, lab, write_sized_lab
from benchlake.etl.testbed.simulator.sized_lab import schedule_runs
from benchlake.etl.workers.executors import Executor
from benchlake.models.errors import UsageError
from tests.raw_files import ingest

LAST_DAY = date(2026, 12, 31)


def documents(folder, pattern="*"):
    paths = (path for path in folder.rglob(f"{pattern}.info.json.gz") if not path.name.startswith("suite."))
    return [json.loads(gzip.decompress(path.read_bytes())) for path in paths]


def results_by_job(size):
    """Counted from the schedule, as writing a large lab takes minutes."""
    counts = Counter()
    for run in schedule_runs(size, seed=0):
        counts[run.job] += len(lab.cases(run.testbed, run.suites))
    return counts


def test_the_default_sizes_are_csits():
    assert 3000 < results_by_job(LabSize()).total() < 3500
    jobs = results_by_job(LabSize(days=130, releases=True))
    assert 390_000 < jobs.total() < 420_000
    assert 45_000 < sum(count for job, count in jobs.items() if "-report-" in job) < 55_000


@pytest.mark.parametrize(("testbeds", "tests"), [(1, 1), (30, 100)])
def test_any_number_of_testbeds_has_exactly_that_many_distinct_tests(testbeds, tests):
    runs = list(schedule_runs(LabSize(testbeds=testbeds, tests=tests, releases=True), seed=0))
    ids = {run.job: [case.test_id for case in lab.cases(run.testbed, run.suites)] for run in runs}
    assert [len(own) for job, own in ids.items() if "mrr-daily" in job] == [tests] * testbeds
    assert [job for job, own in ids.items() if len(set(own)) < len(own)] == []
    assert len({(run.job, run.build) for run in runs}) == len(runs)


def test_a_lab_of_no_days_is_refused():
    with pytest.raises(UsageError, match="cannot have 0 days"):
        LabSize(days=0)


def test_the_bytes_depend_on_the_seed_and_not_on_the_executor(tmp_path):
    class Pickling(ThreadPoolExecutor):
        """Copies each task, as a pool of processes does."""

        def submit(self, *task):
            return super().submit(*pickle.loads(pickle.dumps(task)))

    def written(name, **options):
        folder = tmp_path / name
        write_sized_lab(folder, LabSize(days=6, testbeds=3, tests=2), last_day=LAST_DAY, **options)
        return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*.gz")}

    first = written("first")
    with Pickling(2) as pool:
        assert written("again", executor=Executor(pool, 4)) == first
    assert written("other", seed=1) != first


def test_telemetry_and_histograms_are_as_heavy_as_csits(tmp_path):
    truth = write_sized_lab(tmp_path, LabSize(days=6, testbeds=2, tests=6), last_day=LAST_DAY)
    assert len(documents(tmp_path)) == truth.results
    captures = [each["telemetry"][0] for each in documents(tmp_path, "*scale*-mrr") if each["passed"]]
    assert 700 < mean(zlib.decompress(base64.b64decode(text)).count(b"\n") for text in captures) < 1000
    assert 5000 < mean(map(len, captures)) < 12_000
    searches = [each["result"] for each in documents(tmp_path, "*-ndrpdr") if each["passed"]]
    latencies = [load for result in searches for load in result["latency_forward"].values()]
    assert 100 < mean(len(load["hdrh"]) for load in latencies) < 1000
    for load in latencies[:4]:
        histogram = HdrHistogram.decode(load["hdrh"])
        assert histogram.get_total_count() == pytest.approx(45_000, rel=0.05)
        assert histogram.get_mean_value() == pytest.approx(load["avg"], abs=0.5)


@pytest.mark.slow
def test_the_alerts_are_the_planted_changes(tmp_path):
    size = LabSize(days=36, testbeds=1, tests=18, quick_compression=True)
    truth = write_sized_lab(tmp_path / "raw", size, last_day=LAST_DAY)
    ingest(tmp_path / "lake", tmp_path / "raw")
    alerts = Lake(tmp_path / "lake").alerts().sort_values("start_time")
    found = [(row.start_time.date(), row.suspect, row.direction == "progression") for row in alerts.itertuples()]
    assert len(truth.changes) == 2
    assert found == [(change.day, change.node, change.factor > 1) for change in truth.changes]
