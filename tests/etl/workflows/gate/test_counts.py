"""Allocations and exact counters are judged by default."""

import pytest

from benchlake.etl.workflows.gate.check import CheckRequest
from benchlake.etl.workflows.gate.files import check_files
from benchlake.models.settings import Settings
from tests.etl.workflows.gate.lakes import Project, entry


def worse_metrics(judged):
    return judged.series.filter(verdict="worse")["metric"].to_list()


@pytest.mark.parametrize(
    ("repeats", "before", "after", "status"),
    [
        (1, "2 allocs/op", "13 allocs/op", "regression"),
        (1, "0 allocs/op", "1 allocs/op", "regression"),
        (1, "2 allocs/op", "2 allocs/op", "nothing to judge"),
        (3, "0 allocs/op", "1 allocs/op", "regression"),
        (3, "20 allocs/op", "21 allocs/op", "regression"),
        (3, "0.001 B/op", "0.004 B/op", "pass"),
        (3, "", "64 B/op\t2 allocs/op", "pass"),
    ],
)
def test_two_go_outputs(tmp_path, repeats, before, after, status):
    for name, counts in {"old": before, "new": after}.items():
        lines = [f"BenchmarkScan-4\t1000\t{500 + repeat} ns/op\t{counts}".rstrip() for repeat in range(repeats)]
        (tmp_path / name).write_text("\n".join([*lines, "PASS\n"]))
    judged = check_files(str(tmp_path / "old"), str(tmp_path / "new"), Settings(), CheckRequest())
    assert (judged.status, worse_metrics(judged)) == (status, ["allocs_per_op"] * (status == "regression"))


@pytest.mark.parametrize(("runs", "worse"), [(1, ["allocs_per_op"]), (6, ["allocs_per_op", "counter:queries"])])
def test_against_a_trend_only_exact_counters_count(tmp_path, runs, worse):
    def counts(allocations, queries, pauses):
        values = {"allocs_per_op": allocations, "counter:queries": queries, "counter:pauses": pauses}
        return [entry(metric=metric, value=value, unit="", better="lower") for metric, value in values.items()]

    project = Project(tmp_path)
    for run in range(runs):
        project.add(entry())
        project.results += [project.results[-1] | each for each in counts(0, 4, 30 + run % 3)]
    assert worse_metrics(project.check_files(entry(), *counts(1, 5, 90))) == worse
