import pytest

from benchlake.models.errors import UnknownFormatError
from tests.etl.formats.tool_files import failures, read_all, values
from tests.etl.formats.tool_samples import FIXTURES


def test_libtest_with_two_binaries_that_fail():
    results = read_all(FIXTURES["libtest.txt"])
    assert values(results["codec::pack_one"]) == pytest.approx({"time": 90.13e-9, "bytes_per_second": 45511e6})
    assert results["codec::pack_one"].dimensions.suite == "codec"
    assert values(results["one::same"]) == pytest.approx({"time": 3.54e-9})
    assert values(results["two::same"]) == pytest.approx({"time": 2.08e-9})
    assert failures(results) == {"zdies_one": "no disk", "two": "Its process died"}
    assert "codec::later" not in results


def test_without_stderr_namesakes_are_numbered_and_a_death_is_still_seen():
    stdout = [line for line in FIXTURES["libtest.txt"].splitlines() if not line.startswith(("     Running", "error"))]
    results = read_all("\n".join(stdout))
    assert {"same", "same #2"} <= results.keys()
    assert failures(results) == {"zdies_one": "no disk", "cargo bench": "The output breaks off"}


def test_libtests_json():
    results = read_all(FIXTURES["libtest.jsonl"])
    assert values(results["codec::pack_one"]) == pytest.approx({"time": 114.726309e-9, "bytes_per_second": 35929e6})
    assert failures(results) == {"zdies_one": "no disk"}


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("test a ... bench:      18,149 ns/iter (+/- 755)", ("time", 18149e-9, "s", "lower")),
        ("test a    ... bench: 2,150,112,915.10 ns/iter (+/- 17,654.01)", ("time", 2.1501129151, "s", "lower")),
        ("iitest a ... bench: 5 ns/iter (+/- 0)", ("time", 5e-9, "s", "lower")),
        ("test a ... it talks\nand talks\nbench: 5 ns/iter (+/- 0)", ("time", 5e-9, "s", "lower")),
        ("test a ... bench: 2835 cycles/iter (+/- 14)", ("value", 2835, "cycles/iter", "lower")),
        ("test a ... bench: 19 MS/s (+/- 4)", ("throughput", 19e6, "samples/s", "higher")),
        ("a    time:   [320.62 ps 323.90 ps 1.0275 ns]", ("time", 323.9e-12, "s", "lower")),
        ("a    time:   [1.5 us 2.5 us 3.5 us]", ("time", 2.5e-6, "s", "lower")),
        ("a    time:   [1.5 \N{MICRO SIGN}s 2.5 \N{MICRO SIGN}s 3.5 \N{MICRO SIGN}s]", ("time", 2.5e-6, "s", "lower")),
    ],
)
def test_the_forms_of_a_result(line, expected):
    ((name, result),) = read_all(line).items()
    assert (name, result.measurements[0][:4]) == ("a", pytest.approx(expected))


def test_criterion_with_long_names_rates_changes_and_a_panic():
    results = read_all(FIXTURES["criterion.txt"])
    assert {name: values(result) for name, result in results.items()} == {
        "sum": pytest.approx({"time": 519.92e-9}),
        "a name that is longer than its column": pytest.approx({"time": 19.130e-9}),
        "copy/clone/64": pytest.approx({"time": 53.288e-9, "bytes_per_second": 1.1185 * 2**30}),
        "copy/clone/4096": pytest.approx({"time": 137.97e-9, "bytes_per_second": 27.649 * 2**30}),
        "copy/elements of a long name too": pytest.approx({"time": 13.403e-9, "items_per_second": 746.11e6}),
        "dies": {},
    }
    assert failures(results) == {"dies": "no disk"}
    copy = results["copy/clone/64"]
    assert (copy.dimensions.suite, copy.parameters) == ("copy", {"arg1": "clone", "arg2": "64"})


def test_progress_lines_after_all_the_results_fail_nothing():
    log = "a time:   [1 ns 2 ns 3 ns]\n     Running b.rs (deps/b-0123456789abcdef)\nBenchmarking a: Warming up for 3"
    assert failures(read_all(log)) == {}


@pytest.mark.parametrize(
    "last", ["test b ... bench: 1,2", "b    time:   [1.5 ns 2.", "Benchmarking b: Warming up for 3 s"]
)
def test_a_benchmark_that_is_cut_off_fails(last):
    assert failures(read_all(f"test a ... bench: 5 ns/iter (+/- 0)\n{last}")) == {"b": "The output breaks off"}


@pytest.mark.parametrize(
    "text",
    [
        "running 1 test\ntest a ... FAILED\n\ntest result: FAILED. 0 passed; 1 failed\n",
        '{"log": "test a ... bench: 5 ns/iter (+/- 0)"}',
    ],
)
def test_unit_tests_and_quoted_logs_are_not_benchmarks(text):
    with pytest.raises(UnknownFormatError):
        read_all(text)
