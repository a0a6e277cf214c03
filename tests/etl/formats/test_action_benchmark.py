import json

import pytest

from benchlake.etl.formats import read_records
from benchlake.models.errors import UnreadableFileError
from tests.archive_files import START, action_entry, bench, commit, data_js
from tests.etl.formats.tool_files import ORIGIN, read_all, values

GO = "100 times\n8 procs"
GOOGLE = "iterations: 9\ncpu: 4 us\nthreads: 1"


def read(tool, *benches):
    return read_all(data_js(Linux=[action_entry(1, *benches, tool=tool)]))


@pytest.mark.parametrize(
    ("tool", "written", "test_id", "measurement"),
    [
        ("cargo", bench("a/8 ", 1500, "ns/iter", range="± 9"), "a/8", ("time", 1.5e-6, "s", "lower", None)),
        ("pytest", bench("t.py::a", 4, "iter/sec", range="stddev: 0.5"), "t.py::a", ("time", 0.25, "s", "lower", 0.5)),
        ("pytest", bench("t.py::a", 4, "sec/iter"), "t.py::a", ("time", 4, "s", "lower", None)),
        (None, bench("t.py::a", 4, "iter/sec"), "t.py::a", ("time", 0.25, "s", "lower", None)),
        ("benchmarkjs", bench("a", 7, "ops/sec", range="±1%"), "a", ("throughput", 7, "ops/s", "higher", None)),
        ("catch2", bench("a", 2, "us", range="+/- 1"), "a", ("time", 2e-6, "s", "lower", 1e-6)),
        ("benchmarkdotnet", bench("N.C.M", 2, "ns", range="± 1"), "N.C.M", ("time", 2e-9, "s", "lower", 1e-9)),
        ("benchmarkluau", bench("a", 9.5, "9ms"), "a", ("time", 0.0095, "s", "lower", None)),
        (
            "jmh",
            bench("C.m", 2, "ops/ms", extra="threads: 1"),
            "C.m/thrpt",
            ("throughput", 2e3, "ops/s", "higher", None),
        ),
        (
            "jmh",
            bench('C.m ( {"n":"8"} )', 2, "ms/op", extra="forks: 1\nthreads: 4"),
            "C.m[n=8]/avgt/threads:4",
            ("time", 0.002, "s", "lower", None),
        ),
        ("customBiggerIsBetter", bench("free", "3", "MB"), "free", ("value", 3e6, "B", "higher", None)),
        ("customSmallerIsBetter", bench("a", 3, "req/s"), "a", ("throughput", 3, "rps", "lower", None)),
        ("customSmallerIsBetter", bench("", 3, "s", range=[2, 4]), "unnamed", ("time", 3, "s", "lower", None)),
        ("of a fork", bench("a", 3, "req/s"), "a", ("throughput", 3, "rps", "higher", None)),
    ],
)
def test_each_tool_has_its_unit_and_direction(tool, written, test_id, measurement):
    assert [each[:5] for each in read(tool, written)[test_id].measurements] == [measurement]


@pytest.mark.parametrize(
    "benches",
    [
        [bench("BenchmarkA", 5, "ns/op\t  16 B/op", extra=GO)],
        [bench("BenchmarkA", 5, "ns/op", extra=GO), bench("BenchmarkA - B/op", 16, "B/op", extra=GO)],
        [
            bench("BenchmarkA", 5, "ns/op\t  16 B/op", extra=GO),
            bench("BenchmarkA - ns/op", 5, "ns/op", extra=GO),
            bench("BenchmarkA - B/op", 16, "B/op", extra=GO),
        ],
    ],
)
def test_every_spelling_of_gos_figures_is_the_series_of_gos_own_output(benches):
    (own,) = read_all("goarch: amd64\nBenchmarkA-8\t100\t5 ns/op\t16 B/op\nPASS\n").values()
    assert read("go", *benches)[own.test_id].measurements == own.measurements


def test_gos_repeats_are_samples_and_its_namesakes_are_numbered():
    names = ["BenchmarkA", "BenchmarkA", "BenchmarkB (example.org/m)", "BenchmarkA"]
    found = read("go", *(bench(name, number, "ns/op", extra=GO) for number, name in enumerate(names, 1)))
    assert list(found) == ["BenchmarkA-8", "example.org/m.BenchmarkB-8", "BenchmarkA-8 #2"]
    assert found["BenchmarkA-8"].measurements[0].trials == [1e-9, 2e-9]


def test_google_benchmarks_aggregates_and_fits_are_no_tests():
    rows = [("a", 1), ("a", 3), ("a_mean", 2), ("a_stddev", 1), ("b_mean", 5), ("b_stddev", 1), ("c_mean", 7)]
    benches = [bench(name, value, "us/iter", extra=GOOGLE) for name, value in rows]
    found = read("googlecpp", *benches, {"name": "a_BigO", "unit": "ns/iter"})
    assert {name: values(each)["time"] for name, each in found.items()} == {"a": 2e-6, "b": 5e-6, "c_mean": 7e-6}
    assert values(found["b"])["cpu_time"] == 4e-6


def test_figures_beside_the_value():
    julia = read("julia", bench("fib/10", 3, "ns", extra="gctime=0\nmemory=64\nallocs=2\nparams={}"))["fib/10"]
    assert values(julia) == {"time": 3e-9, "bytes_per_op": 64, "allocs_per_op": 2}
    custom = read("customSmallerIsBetter", bench("a", 1, "s"), bench("a", 2, "B"), bench("b", None))
    assert values(custom["a"]) == {"time": 1, "value": 2}
    assert custom["b"].damage == ["time has no finite value"]
    (dotnet,) = read("benchmarkdotnet", bench('App.Sorts.Quick(N: 100, Kind: "a, b")', 1, "ns")).values()
    assert (dotnet.dimensions.suite, dotnet.parameters) == ("App.Sorts", {"N": "100", "Kind": "a, b"})


def test_an_entry_names_its_run_and_its_commit():
    result = read("cargo", bench())["pack"]
    assert (result.job, result.build, result.testbed) == ("codec", commit(1)[:10], "Linux")
    assert (result.commit, result.commit_subject, result.commit_time) == (commit(1), "Change 1", START.replace(day=2))


def test_a_pull_request_stays_out_of_the_trunk_and_has_no_commit_time():
    entry = action_entry(1, url=f"https://example.org/team/codec/pull/7/commits/{commit(1)}", tree_id=None)
    result = read_all(data_js(Linux=[entry]))["pack"]
    assert (result.branch, result.pull_request, result.commit_time) == ("pull/7", "7", None)


def test_the_script_and_the_json_read_alike_however_they_were_saved():
    script = data_js(Linux=[action_entry(1)])
    expected = read_all(script)
    assert read_all(script.partition("=")[2]) == expected
    assert read_all("\ufeff" + script.replace("\n", "\r\n") + ";\r\n") == expected
    assert read_records(script.encode("utf-16"), ORIGIN) == list(expected.values())  # as PowerShell redirects it
    assert read_all(data_js(Linux=[action_entry(1), action_entry(1)])) == expected


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("window.BENCHMARK_DATA = load()", "not a JSON object"),
        (data_js(Linux=[action_entry(1)]) + "; alert(1)", "not valid JSON"),
        (data_js(Linux=[action_entry(1)])[:-40], "not valid JSON"),
        (json.dumps({"repoUrl": "", "entries": {"a": [{"date": 1}]}}), "commit"),
    ],
    ids=["code", "code after it", "truncated", "no commit"],
)
def test_anything_but_data_is_refused(script, cause):
    with pytest.raises(UnreadableFileError, match=cause):
        read_records(script.encode(), ORIGIN)
