import json

import pytest

from tests.etl.formats.samples import GO
from tests.etl.formats.tool_files import read_all, read_sample, values

OUTPUT = """pkg: m
BenchmarkA-2   \t1000\t 10 ns/op\t 2.5 MB/s\t 3 hits/op
BenchmarkA-2   \thello
    1000\t 30 ns/op\t 2.5 MB/s\t 3 hits/op
--- FAIL: BenchmarkSub/bad
    a_test.go:5: boom
--- FAIL: BenchmarkSub
--- SKIP: BenchmarkSkip
BenchmarkLate-2   \t--- FAIL: BenchmarkLate-2
"""


def test_the_sample():
    small, _, empty = read_all(GO).values()
    expected = {"time": 13.11e-9, "bytes_per_second": 610.27e6, "bytes_per_op": 8, "allocs_per_op": 1}
    assert values(small) == pytest.approx(expected, rel=1e-9, abs=0)
    assert values(empty) == pytest.approx({"time": 0.752e-9, "bytes_per_op": 0, "allocs_per_op": 0}, rel=1e-9, abs=0)
    assert small.environment == {"cpu": "AMD EPYC", "os": "linux", "architecture": "amd64"}


def test_one_name_in_two_packages_is_two_tests():
    results = read_all(GO + GO.replace("shop", "cart").replace("13.11", "20"))
    times = [values(results[f"example.test/{name}.BenchmarkPack/lz4/size=8-2"])["time"] for name in ("shop", "cart")]
    assert times == pytest.approx([13.11e-9, 20e-9], rel=1e-9, abs=0)


def test_a_unit_line_gives_the_direction():
    (result,) = read_all("Unit errors better=higher\nBenchmarkA-2\t5\t10 ns/op\t3 errors\n").values()
    assert [(each.metric, each.better) for each in result.measurements] == [
        ("time", "lower"),
        ("counter:errors", "higher"),
    ]


def test_json_events_may_hold_half_a_line():
    start = {"Time": "2026-03-26T08:00:00Z", "Action": "output", "Package": "m"}
    parts = ("pkg: m\n", "BenchmarkA-2 \t", "5\t120 ns/op\n", "PASS\n")
    result = read_all("\n".join(json.dumps(start | {"Output": part}) for part in parts))["m.BenchmarkA-2"]
    assert (values(result), result.start_time.hour) == ({"time": 120e-9}, 8)


def test_a_panic_fails_the_benchmark_that_was_running():
    results = read_all("BenchmarkA-2\t5\t10 ns/op\nBenchmarkB-2\tpanic: boom\n\nexit status 2\nFAIL\tm\t0.1s\n")
    assert [(each.passed, each.message) for each in results.values()] == [(True, ""), (False, "panic: boom")]


def test_packages_tell_equal_names_apart(shared):
    results = read_sample(shared, "go-bench/action-fiber-duplicate-names.txt")
    assert [values(each)["time"] * 1e9 for each in results.values()] == pytest.approx([55.76, 174.0, 0.3733, 4.360])


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_repeats_prints_and_failures(ending):
    results = read_all(OUTPUT.replace("\n", ending))
    assert {name: each.message for name, each in results.items()} == {
        "m.BenchmarkA-2": "",
        "m.BenchmarkSub/bad-2": "a_test.go:5: boom",
        "m.BenchmarkLate-2": "Failed",
    }
    assert values(results["m.BenchmarkA-2"]) == pytest.approx(
        {"time": 2e-8, "bytes_per_second": 2.5e6, "counter:hits/op": 3}
    )
