"""The formats that have little more than a name and a value."""

import pytest

from benchlake.etl.formats.tools.samples import MAX_SAMPLES
from benchlake.models.errors import UnknownFormatError, UnreadableFileError
from tests.etl.formats.tool_files import failures, read_all, values
from tests.etl.formats.tool_samples import BENCHER, BENCHMARK_JS, CUSTOM, JULIA, LUAU


def test_benchers_measures():
    result = read_all(BENCHER)["zip/lz4"]
    assert [each[:4] for each in result.measurements] == [
        ("time", 88e-9, "s", "lower"),
        ("throughput", 5, "ops/s", "higher"),
        ("file_size", 1024, "B", "lower"),
        ("peak_memory", 3, "", "lower"),
        ("counter:l1_hits", 7, "", "lower"),
    ]


def test_two_measures_of_one_name_are_both_kept():
    assert values(read_all({"a": {"latency": {"value": 1}, "time": {"value": 2}}})["a"]) == {
        "time": 1e-9,
        "counter:time": 2,
    }


@pytest.mark.parametrize("document", [{"model": {"loss": {"value": 1, "step": 2}}}, {"a": {}}, {"a": {"value": 1}}, {}])
def test_other_nested_json_is_not_benchers(document):
    with pytest.raises(UnknownFormatError):
        read_all(document)


def test_julias_trials_and_estimates():
    results = read_all(JULIA)
    assert values(results["sort/10"]) == {"time": 200e-9, "bytes_per_op": 112, "allocs_per_op": 4}
    assert results["sort/10"].measurements[0].trials == [100e-9, 300e-9]
    assert values(results["mul"])["time"] == 50e-9


def test_julias_mean_is_that_of_all_samples():
    (result,) = read_all([JULIA[0], [["Trial", {"times": [0, 2e9] * MAX_SAMPLES}]]]).values()
    assert (result.measurements[0].value, len(result.measurements[0].trials)) == (1, MAX_SAMPLES)


def test_julias_saved_parameters_are_refused():
    with pytest.raises(UnreadableFileError, match="holds a 'Parameters', not results"):
        read_all([JULIA[0], [["Parameters", {}]]])


def test_benchmark_js():
    results = read_all(BENCHMARK_JS)
    assert results["4 x 4 matrix"].measurements[0][:4] == ("throughput", 1_431_759, "ops/s", "higher")
    assert values(results["slow"]) == {"throughput": 0.46}
    with pytest.raises(UnreadableFileError, match="truncated: it ends within the result on line 3"):
        read_all(BENCHMARK_JS.partition("46 ops")[0])


def test_luau():
    results = read_all(LUAU)
    assert values(results["base64"]) == pytest.approx({"time": 0.015041})
    assert list(failures(results)) == ["tests/life.lua"]


def test_luaus_virtual_machines_are_a_parameter():
    results = read_all(
        "SUCCESS: a : 2.0ms +/- 1.0% on old\nSUCCESS: a : 1.0ms +/- 1.0% on new (50.000%, likely better)\n"
    )
    assert {name: each.parameters for name, each in results.items()} == {
        "a[vm=old]": {"vm": "old"},
        "a[vm=new]": {"vm": "new"},
    }


def test_a_custom_entrys_name_can_give_its_direction():
    load, start = read_all(CUSTOM).values()
    assert load.measurements[0][:4] == ("value", 50, "Percent", "lower")
    assert values(start) == {"time": 0.02}
    stated = read_all([*CUSTOM, {"name": "Free memory", "unit": "MB", "value": "1.5", "better": "higher"}])
    assert stated["Free memory"].measurements[0][:4] == ("value", 1.5e6, "B", "higher")
    with pytest.raises(UnreadableFileError, match="set `better`"):
        read_all([{"name": "Coverage", "unit": "%", "value": 80}])
