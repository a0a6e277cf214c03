"""A run has one limit however its files come, and heavy work is done alone. The limits are scaled down."""

import json
import subprocess
import sys

import pytest

from benchlake.etl.formats import expansion, read_records
from benchlake.etl.ingest.runs import rows
from benchlake.etl.ingest.runs.memory_budget import stored_weight
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.lake.layout import RunId
from benchlake.etl.workers import memory_claims
from benchlake.etl.workflows.gate.check import CheckRequest
from benchlake.etl.workflows.gate.files import check_files
from benchlake.models import telemetry
from benchlake.models.errors import BenchlakeError, UnreadableFileError
from benchlake.models.settings import Settings
from tests.etl.formats.tool_files import ORIGIN
from tests.raw_files import DAILY, RawFiles, compressed, ingest, sample

RUN = RunId("j", "1")


def many_rows(name, value=1):
    return "test,value,unit\n" + "".join(f"{name}{n},{value},s\n" for n in range(70))


def many_samples(name, value=1):
    return json.dumps({"results": [{"command": name, "mean": value, "times": [value] * 3000}]})


def go_repeats(name, value=1):
    return "goos: linux\npkg: a\n" + f"Benchmark{name.upper()}-2\t1\t{value} ns/op\n" * 1700 + "PASS\n"


MAKERS = [many_rows, many_samples, go_repeats]


@pytest.fixture
def small_limit(monkeypatch):
    """Two files of any of MAKERS fit, and three do not."""
    monkeypatch.setattr(expansion, "MAX_BYTES", 2**20)


def written(folder, make, names, value=1):
    folder.mkdir(exist_ok=True)
    for name in names:
        (folder / f"{name}.txt").write_text(make(name, value))
    return [folder / f"{name}.txt" for name in names]


@pytest.mark.usefixtures("small_limit")
@pytest.mark.parametrize("make", MAKERS)
@pytest.mark.parametrize("is_together", [True, False])
def test_files_past_the_limit_of_their_run_are_refused_by_name(tmp_path, make, is_together):
    files = written(tmp_path / "in", make, "abcd")
    batches = [files] if is_together else [[file] for file in files]
    reports = [ingest(tmp_path / "lake", *batch, job="j", build="1") for batch in batches]
    rejected = [each for report in reports for each in report.rejected_files]
    assert [each.url for each in rejected] == [str(file) for file in files[2:]]
    assert all("limit of 1 MiB in memory; give it a build" in each.cause for each in rejected)
    assert set(LakeStore(str(tmp_path / "lake")).read_run(RUN).results["source_key"]) == {"a.txt", "b.txt"}
    assert ingest(tmp_path / "lake", *files[2:], job="j", build="2").status == "ok"


@pytest.mark.usefixtures("small_limit")
@pytest.mark.parametrize("make", MAKERS)
def test_a_full_run_can_be_corrected(tmp_path, make):
    ingest(tmp_path / "lake", *written(tmp_path / "in", make, "ab"), job="j", build="1")
    (before,) = (
        LakeStore(str(tmp_path / "lake")).read_run(RUN).results["measurements"].explode().struct["value"].unique()
    )
    report = ingest(tmp_path / "lake", *written(tmp_path / "in", make, "ab", 2), job="j", build="1", replace=True)
    stored = LakeStore(str(tmp_path / "lake")).read_run(RUN).results
    assert report.status == "ok"
    assert stored["measurements"].explode().struct["value"].unique().to_list() == [
        pytest.approx(2 * before, rel=1e-9, abs=0)
    ]
    assert report.replaced == len(stored)


@pytest.mark.parametrize("make", MAKERS)
def test_results_weigh_about_the_same_once_stored(tmp_path, make):
    ingest(tmp_path / "lake", *written(tmp_path / "in", make, "a"), job="j", build="1")
    before = sum(map(expansion.storing_weight, read_records(make("a").encode(), ORIGIN)))
    assert stored_weight(LakeStore(str(tmp_path / "lake")).read_run(RUN).results) == pytest.approx(before, rel=0.05)


@pytest.mark.usefixtures("small_limit")
@pytest.mark.parametrize("make", MAKERS)
def test_each_side_of_a_check_may_be_as_large_as_a_run(tmp_path, make):
    written(tmp_path / "ref", make, "ab")
    written(tmp_path / "cmp", make, "ab", 2)
    arguments = (str(tmp_path / "ref"), str(tmp_path / "cmp"), Settings(), CheckRequest())
    assert set(check_files(*arguments).series["change_percent"].round()) == {100}
    written(tmp_path / "cmp", make, "c", 2)
    with pytest.raises(BenchlakeError, match=r"c\.txt: with it, the run's results expand past the limit"):
        check_files(*arguments)


@pytest.mark.usefixtures("small_limit")
@pytest.mark.parametrize(("lines", "units"), [(900, 20), (1, 5000)])
def test_go_figures_are_counted_before_they_are_made(lines, units):
    line = "BenchmarkA-2 1 " + " ".join(f"1 u{n}" for n in range(units)) + "\n"
    with pytest.raises(UnreadableFileError, match="its results expand past the limit"):
        read_records(f"goos: linux\npkg: a\n{line * lines}PASS\n".encode(), ORIGIN)


def test_telemetry_of_ever_new_labels_ends_with_a_note(tmp_path, monkeypatch):
    monkeypatch.setattr(telemetry, "_BATCH_LINES", 50)
    monkeypatch.setattr(rows, "USUAL_LABEL_SETS", 50)
    monkeypatch.setattr(rows, "MAX_TELEMETRY_ROWS_HELD", 150)
    raw = RawFiles(tmp_path / "raw")
    for name in "abc":
        raw.add(name=name, telemetry=[compressed(sample(1, node_name=f"n{n}") for n in range(100))])
    assert ingest(tmp_path / "lake", raw.url).results == 3
    stored = LakeStore(str(tmp_path / "lake")).read_run(RunId(DAILY, "1")).results
    assert stored["telemetry_samples"].to_list() == [100, 100, 0]
    assert "limit of 150 label sets" in stored["damage"][2][0]


def test_a_run_that_is_too_heavy_for_a_thread_is_stored_all_the_same(tmp_path, monkeypatch):
    monkeypatch.setattr(memory_claims, "TASK_ALLOWANCE_BYTES", 2**18)
    report = ingest(tmp_path / "lake", *written(tmp_path / "in", many_rows, "ab"), job="j", build="1")
    assert (report.status, report.files, report.results) == ("ok", 2, 140)


# In a process of its own, as workers must be forked before polars has started threads.
WEIGHING = """
import json, os, time
from benchlake.etl.workers.executors import process_pool
from benchlake.etl.workers.memory_claims import TASK_ALLOWANCE_BYTES, claim_memory

def work(size):
    claim_memory(size)
    started = time.monotonic()
    time.sleep(0.05)
    return size, os.getpid(), started, time.monotonic()

with process_pool(2) as executor:
    sizes = [1, *range(TASK_ALLOWANCE_BYTES + 1, TASK_ALLOWANCE_BYTES + 4), 2]
    print(json.dumps(list(executor.map_by_weight(work, sizes))))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="the task is passed on by forking")
def test_heavy_tasks_run_one_at_a_time_each_in_a_new_process():
    done = subprocess.run([sys.executable, "-c", WEIGHING], capture_output=True, check=True)
    sizes, processes, starts, ends = zip(*json.loads(done.stdout), strict=True)
    assert sizes == (1, *range(memory_claims.TASK_ALLOWANCE_BYTES + 1, memory_claims.TASK_ALLOWANCE_BYTES + 4), 2)
    assert all(processes.count(each) == 1 for each in processes[1:4])
    assert ends[1] <= starts[2]
    assert ends[2] <= starts[3]
