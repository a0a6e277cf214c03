import pytest

from benchlake.models.alerts.names import NamedTest, name_tests, suite_in_name, suite_labels

MOIST = "thermo_benchmarks_moist.TimeSuite"
DRY = "thermo_benchmarks_dry.TimeSuite"
LONG = "acquire_a_token_from_the_cache_of_{}_with_ten_tokens_each"


@pytest.mark.parametrize(
    ("name", "suite"),
    [
        ("tests/test_db.py::test_get[a/b]", "tests/test_db.py"),
        ("org.example.Codec.pack[level=1.5]/thrpt", "org.example.Codec"),
        ("fib/10", "fib"),
        ("python3 sort.py", None),
        ("scale_1.5", None),
    ],
)
def test_the_suite_that_a_name_begins_with(name, suite):
    assert suite_in_name(name) == suite


def test_long_suites_lose_what_they_share_but_not_their_extension():
    paths = ["benchmarking/end_to_end/bench_db.py", "benchmarking/end_to_end/bench_io.py"]
    assert list(suite_labels(paths).values()) == ["bench_db.py", "bench_io.py"]


@pytest.mark.parametrize(
    ("names", "title"),
    [
        (["parse", "load"], "load and parse"),
        ([LONG.format("one_tenant"), LONG.format("many")], LONG.format("{many,one_tenant}")),
        ([f"{DRY}.time_a", f"{DRY}.time_b"], "time_a and time_b in thermo_benchmarks_dry"),
        ([f"{DRY}.time_{case}" for case in "zyxw"], "time_z, time_y and 2 more in thermo_benchmarks_dry"),
        (
            [*(f"{MOIST}.time_{case}" for case in "zyx"), "other"],
            "time_z, time_y and 2 more, most in thermo_benchmarks_moist",
        ),
        ([f"{DRY}.time_a", f"{MOIST}.time_a"], "thermo_benchmarks_{dry,moist}.TimeSuite.time_a"),
    ],
)
def test_tests_without_a_scope_are_named(names, title):
    tests = [NamedTest(name, name, suite_in_name(name), {}) for name in names]
    assert name_tests(tests, suite_labels([MOIST, DRY])) == title


def test_cases_of_one_function_are_named_by_their_parameters():
    tests = [NamedTest(f"pack/zstd/{size}", "pack", None, {"size": size, "codec": "zstd"}) for size in "1248"]
    assert name_tests(tests, {}) == "pack with codec=zstd (4 tests)"
