import math

import pytest

from benchlake.models.errors import UnreadableFileError
from tests.archive_files import START, asv_document, milliseconds
from tests.etl.formats.tool_files import failures, read_all, values

PARAMS = [["1", "2"], ["'lz4'", "<Codec at 0x7f01>"]]
DESCRIPTIONS = {"io.Pack.time_pack": {"param_names": ["size", "codec"]}, "io.track_rate": {"unit": "MB/s"}}


def read(results, **fields):
    return read_all(asv_document(1, results, benchmarks=DESCRIPTIONS, **fields))


def test_each_combination_is_measured_failed_or_skipped():
    samples = [[0.5, 1.5], None, None, None]
    found = read({"io.Pack.time_pack": [[1.0, None, math.nan, 4.0], PARAMS, "v1", milliseconds(9), 3.0, None, samples]})
    first = found["io.Pack.time_pack[codec=lz4,size=1]"]
    assert (first.parameters, first.dimensions.suite) == ({"size": "1", "codec": "lz4"}, "io.Pack")
    assert (first.start_time, first.commit_time) == (START.replace(day=10), START.replace(day=2))
    assert first.measurements[0].trials == [0.5, 1.5]
    assert first.environment == {"cpu": "Model A", "cores": "4", "python": "3.12", "benchmark_version": "v1"}
    assert list(failures(found)) == ["io.Pack.time_pack[codec=<Codec>,size=1]"]
    assert values(found["io.Pack.time_pack[codec=<Codec>,size=2]"]) == {"time": 4}
    assert len(found) == 3


def test_a_failed_build_fails_every_combination():
    assert len(failures(read({"io.Pack.time_pack": [None, PARAMS], "io.time_open": [None, []]}))) == 5


def test_each_kind_has_its_unit_and_direction():
    names = ["io.timeraw_import", "io.mem_list", "io.peakmem_load", "io.PeakMemLoad", "io.track_rate", "io.track_n"]
    found = read({name: [[2.0], []] for name in names})
    assert [found[name].measurements[0][:4] for name in names] == [
        ("time", 2, "s", "lower"),
        ("mem", 2, "B", "lower"),
        ("peakmem", 2, "B", "lower"),
        ("peakmem", 2, "B", "lower"),
        ("throughput", 2e6, "B/s", "higher"),
        ("value", 2, "", "lower"),
    ]


def test_version_1_reads_as_version_2_does():
    new = {"a.time_a": [[1.0], [], "7", milliseconds(3)], "a.time_b": [None], "a.time_c": [[1.0, 2.0], [["1", "2"]]]}
    old = {"a.time_a": 1.0, "a.time_b": None, "a.time_c": {"result": [1.0, 2.0], "params": [["1", "2"]]}}
    apart = {"started_at": {"a.time_a": milliseconds(3)}, "benchmark_version": {"a.time_a": 7}}
    assert read(old, version=1, result_columns=None, **apart) == read(new)
    assert "a.time_c[param1=2]" in read(new)


def test_values_that_differ_only_in_their_address_stay_apart():
    found = read({"a.time_a": [[1.0, 2.0], [["<f at 0x1>", "<f at 0x2>"]]]})
    assert list(found) == ["a.time_a[param1=<f> (0)]", "a.time_a[param1=<f> (1)]"]


@pytest.mark.parametrize(
    ("name", "requirements", "testbed"),
    [
        ("conda-py3.12-numpy2.1-pip+six", {"numpy": "2.1", "pip+six": ""}, "lab/conda-py3.12-numpy2.1"),
        ("conda-py3.12-numpy-THREADS4", {"numpy": None}, "lab/conda-py3.12-THREADS4"),
        ("existing-py_opt_python_3.12.4_bin_python", {}, "lab/existing-py3.12"),
        (None, {"numpy": "1.6"}, "lab/py3.12-numpy1.6"),
    ],
)
def test_the_testbed_is_the_machine_and_what_its_environment_pins(name, requirements, testbed):
    document = asv_document(1, {"time_a": [[1.0]]}) | {"env_name": name, "requirements": requirements}
    assert read_all(document)["time_a"].testbed == testbed


@pytest.mark.parametrize(
    ("row", "version", "cause"),
    [
        ([[1.0], PARAMS], 2, "1 values for 4 sets"),
        ([None, [["1", "2"]] * 40], 2, "past the limit"),
        ([["fast"]], 2, "result"),
        ([[1.0]], 3, "upgrade benchlake"),
    ],
)
def test_a_file_that_cannot_be_right_is_refused(row, version, cause):
    with pytest.raises(UnreadableFileError, match=cause):
        read({"a.time_a": row}, version=version)
