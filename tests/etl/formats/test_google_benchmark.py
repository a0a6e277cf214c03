import pytest

from tests.etl.formats.samples import GOOGLE
from tests.etl.formats.tool_files import read_all, read_sample, values


def row(time, **more):
    return {"name": "a", "run_name": "a", "iterations": 9, "real_time": time, "time_unit": "ms", **more}


def read_rows(*rows):
    return read_all({"context": {}, "benchmarks": rows})


AGGREGATES = [row(time, aggregate_name=name) for name, time in {"mean": 2, "median": 2, "stddev": 1, "cv": 0.5}.items()]


def test_the_sample():
    copy, insert = read_all(GOOGLE).values()
    assert (values(copy), values(insert)) == ({"time": 1.5e-6, "cpu_time": 3e-6}, {"time": 40e-6, "cpu_time": 80e-6})
    assert (copy.start_time.hour, copy.environment) == (8, {"cores": "4", "library_build": "release"})


def test_a_real_file(shared):
    result = read_sample(shared, "google-benchmark/action.json")["fib_20"]
    assert values(result) == pytest.approx({"time": 27456e-9, "cpu_time": 27365e-9}, rel=1e-4)


def test_aggregates_count_only_when_alone():
    assert read_rows(row(1), row(2), row(3), *AGGREGATES)["a"].measurements[0].trials == [0.001, 0.002, 0.003]
    assert read_rows(*AGGREGATES)["a"].measurements == [("time", 0.002, "s", "lower", 0.001, None)]


def test_counters():
    result = read_rows(row(1, items_per_second=5.0, misses=3))["a"]
    assert values(result) == {"time": 0.001, "items_per_second": 5, "counter:misses": 3}


def test_errors_and_skips_are_not_zeros():
    result = read_rows(row(0, error_occurred=True, error_message="boom"))["a"]
    assert (result.passed, result.message, result.measurements) == (False, "boom", [])
    assert read_rows(row(0, skipped=True)) == {}


def test_old_rows_of_one_name_without_aggregates_are_namesakes():
    rows = [{"name": "Copy", "iterations": 10, "real_time": time} for time in (3, 300)]
    results = read_all({"context": {}, "benchmarks": rows})
    assert {name: values(each)["time"] for name, each in results.items()} == {"Copy": 3e-9, "Copy #2": 3e-7}
