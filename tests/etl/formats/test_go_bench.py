import pytest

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
