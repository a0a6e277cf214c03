"""Other tools' files, in which a fault is easily read as a pass."""

import json

import pytest

from benchlake.etl.workflows.gate.check import CheckRequest
from benchlake.etl.workflows.gate.files import check_files
from benchlake.models.settings import AlertRule, Settings

JITTER = (1, 1.001, 0.999)
WATCH_POINTS = Settings(alerts=(AlertRule({"metric": "counter:points"}, watch=True),))


@pytest.fixture
def compare(tmp_path):
    def run(ref, cmp):
        (tmp_path / "old").write_text(ref)
        (tmp_path / "new").write_text(cmp)
        return check_files(str(tmp_path / "old"), str(tmp_path / "new"), WATCH_POINTS, CheckRequest())

    return run


def go_lines(name, value=500, unit="ns/op"):
    return "".join(f"{name}-4\t1000\t{value * each:.2f} {unit}\n" for each in JITTER)


def test_a_go_benchmark_that_panics_newly_fails(compare):
    panic = "BenchmarkWrite-4\tpanic: no room\n\ngoroutine 7 [running]:\nexit status 2\nFAIL\tstore\t0.2s\n"
    judged = compare(go_lines("BenchmarkRead") + go_lines("BenchmarkWrite"), go_lines("BenchmarkRead") + panic)
    assert (judged.status, judged.tests["outcome"].to_list()) == ("regression", ["newly fails"])


@pytest.mark.parametrize(("better", "verdict"), [("higher", "worse"), ("lower", "better")])
def test_a_go_unit_is_judged_in_the_direction_that_its_file_states(compare, better, verdict):
    def output(score):
        return f"Unit points better={better}\n" + go_lines("BenchmarkPlay", score, "points")

    assert compare(output(80), output(40)).series["verdict"].to_list() == [verdict]


def test_go_runs_without_figures_do_not_pass(compare):
    judged = compare(go_lines("BenchmarkRead"), go_lines("BenchmarkRead") + "BenchmarkRead-4\t1000\n")
    assert judged.status == "nothing to judge"
    assert [gap.partition(": ")[2] for gap in judged.gaps] == ["1 of 4 runs have no figures that can be read."]


def test_google_benchmarks_of_one_name_are_judged_apart(compare):
    def output(*times):
        rows = [
            {"name": "BM_Sort", "run_name": "BM_Sort", "run_type": "iteration", "family_index": family}
            | {"repetition_index": index, "iterations": 10, "time_unit": "ns"}
            | dict.fromkeys(("real_time", "cpu_time"), time * each)
            for family, time in enumerate(times)
            for index, each in enumerate(JITTER)
        ]
        return json.dumps({"context": {"date": "2026-01-01T12:00:00+00:00"}, "benchmarks": rows})

    worse = compare(output(9000, 10), output(9000, 20)).series.filter(verdict="worse")
    assert worse.select("ref_mean", "cmp_mean").rows() == [pytest.approx((10e-9, 20e-9), abs=1e-12)]
