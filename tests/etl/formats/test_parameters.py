"""What each format's tests have as parameters and as their suite."""

import csv
import io
import json

import pytest

from benchlake.etl.formats import read_records
from benchlake.etl.formats.name_parts import guess_parts, parse_go_name, parse_google_name
from benchlake.models import parameters
from tests.etl.formats.documents import TEST_ID, document
from tests.etl.formats.samples import SAMPLES
from tests.etl.formats.tool_files import ORIGIN, read_all

SHOP = "example.test/shop"
EXPECTED = {
    "pytest": {
        "tests/test_io.py::TestZip::test_pack[8-lz4]": ({"size": "8", "codec": "lz4"}, "tests/test_io.py::TestZip"),
        "tests/test_io.py::test_open": ({}, "tests/test_io.py"),
    },
    "google": {
        "BM_copy/64/align:8/real_time/threads:2": ({"arg1": "64", "align": "8", "threads": "2"}, None),
        "TreeFixture/Insert/512": ({"arg1": "512", "threads": "1"}, "TreeFixture"),
    },
    "jmh": {
        "org.example.Codecs.pack[codec=lz4,size=8]/thrpt/threads:4": (
            {"codec": "lz4", "size": "8", "mode": "thrpt", "threads": "4"},
            "org.example.Codecs",
        ),
        "org.example.Codecs.open/avgt": ({"mode": "avgt", "threads": "1"}, "org.example.Codecs"),
    },
    "hyperfine": {"pack -1[level=1]": ({"level": "1"}, None), "pack -9[level=9]": ({"level": "9"}, None)},
    "iperf3": {
        "iperf3/tcp[length=131072,streams=4]": (
            {"protocol": "tcp", "direction": "forward", "length": "131072", "streams": "4"},
            None,
        )
    },
    "plain": {"pack[order=a,b,size=8,warm=True]": ({"order": "a,b", "size": "8", "warm": "True"}, None)},
    "agent": {"forward[size=64]": ({"size": "64"}, None)},
    "go": {
        f"{SHOP}.BenchmarkPack/lz4/size=8-2": ({"arg1": "lz4", "size": "8", "gomaxprocs": "2"}, SHOP),
        f"{SHOP}.BenchmarkPack/zstd/size=64-2": ({"arg1": "zstd", "size": "64", "gomaxprocs": "2"}, SHOP),
        f"{SHOP}.BenchmarkEmpty-2": ({"gomaxprocs": "2"}, SHOP),
    },
    "csv": {"pack[size=8,suite=io]": ({"size": "8", "suite": "io"}, "io"), "open": ({}, None)},
}


def parts_in(content):
    text = content if isinstance(content, str) else json.dumps(content)
    results = read_records(text.encode(), ORIGIN)
    return {each.test_id: (each.parameters, each.dimensions.suite) for each in results}


@pytest.mark.parametrize("name", SAMPLES)
def test_each_format(name):
    assert parts_in(SAMPLES[name]) == EXPECTED[name]
    assert [each.dimensions.test for each in read_records(SAMPLES[name].encode(), ORIGIN)] == list(EXPECTED[name])


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("BenchmarkA/offset=-8", {"offset": "-8"}),
        ("BenchmarkA/level-1", {"arg1": "level-1"}),
        ("BenchmarkA/level-1-16", {"arg1": "level-1", "gomaxprocs": "16"}),
        ("BenchmarkA/n=1/n=2", {"n": "1", "arg2": "n=2"}),
        ("BenchmarkA/get/https://example.org/a?b=c", {"arg1": "get", "arg2": "https://example.org/a?b=c"}),
    ],
)
def test_go_names(name, expected):
    assert parse_go_name(name, None).parameters == {"gomaxprocs": "1"} | expected


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("BM_parse/json/-1", ({"arg1": "json", "arg2": "-1"}, None)),
        ("BM_a/8/min_time:0.100/iterations:5/repeats:3/process_time/manual_time", ({"arg1": "8"}, None)),
        ("BM_a/8 #2", ({"arg1": "8"}, None)),
        ("io::BM_push<std::vector<int>>/8", ({"arg1": "8"}, "io")),
        ("BM_push<std::list<int>>", ({}, None)),
    ],
)
def test_google_names(name, expected):
    parameters, suite = expected
    assert parse_google_name(name) == ({"threads": "1"} | parameters, suite)


@pytest.mark.parametrize("name", ["parse", "a/8", "parse.json", "Benchmarks of 2026", "a[0]", "sort -k=2"])
def test_an_ordinary_name_has_no_parts(name):
    assert guess_parts(name) == ({}, None)


def pytest_parameters(case, params):
    benchmark = {"fullname": f"t.py::test[{case}]", "params": params, "stats": {"mean": 1}}
    (result,) = read_all({"machine_info": {}, "benchmarks": [benchmark]}).values()
    return result.parameters


@pytest.mark.parametrize(
    ("case", "params", "expected"),
    [
        ("8-loads", {"n": 8, "f": "UNSERIALIZABLE[<function loads at 0x7f01>]"}, {"n": "8", "f": "loads"}),
        ("a-b-data0", {"codec": "a-b", "data": [1, 2]}, {"codec": "a-b", "data": "data0"}),
        ("big-fast", {"size": 1024, "codec": "lz4"}, {"size": "1024", "codec": "lz4"}),
        ("None-True-0.5", {"a": None, "b": True, "c": 0.5}, {"a": "None", "b": "True", "c": "0.5"}),
        ("novel", {"path": "/var/build-17/novel.txt"}, {"path": "novel"}),
        ("/health", {"route": "/health"}, {"route": "/health"}),
        ("long-text", {"text": "x" * 5000}, {"text": "long-text"}),
        ("8-lz4", None, {"case": "8-lz4"}),
    ],
)
def test_pytest_values_are_the_same_on_every_run(case, params, expected):
    assert pytest_parameters(case, params) == expected


def test_parameters_that_the_name_spells_leave_the_id_alone():
    row = {"test": "pack-lz4", "params": {"size": 8}, "name_params": {"codec": "lz4"}, "value": 1, "unit": "s"}
    assert read_all({"benchlake": 1, "results": [row]})["pack-lz4[size=8]"].parameters == {"codec": "lz4", "size": "8"}
    assert parts_in(document(name_params={"frame": 64}))[TEST_ID][0] == {"frame": "64"}
    assert parts_in(document())[TEST_ID][0] == {}


def test_parameters_are_bounded():
    many = {f"p{number:02}": number for number in range(40)}
    rows = [{"test": "a", "params": many | {"a": "x" * 300 + last}, "value": 1, "unit": "s"} for last in "12"]
    first, second = (each.parameters for each in read_all({"benchlake": 1, "results": rows}).values())
    assert (len(first), len(first["a"])) == (parameters.MAX_PARAMETERS, parameters.MAX_TEXT_LENGTH)
    assert first["a"] != second["a"]


def test_secrets_are_masked(monkeypatch):
    monkeypatch.setenv("API_TOKEN", "Zq81xKw0/Pv47mRt2")
    text = "BenchmarkA/n=1/https://bot:hunter2x@example.org/a 1 2 ns/op\nBenchmarkB/Zq81xKw0/Pv47mRt2 1 2 ns/op\n"
    assert [found for found, _ in parts_in(text).values()] == [
        {"gomaxprocs": "1", "n": "1", "arg2": "https://bot:***@example.org/a"},
        {"arg1": "***", "arg2": "***", "gomaxprocs": "***"},
    ]
    assert pytest_parameters("live", {"key": "Zq81xKw0/Pv47mRt2"}) == {"key": "***"}


def export_rows(expected, *, with_parts):
    """The columns that make a table an export, for tests with these parts."""
    return [
        {"test_id": test_id, "value": 1, "unit": "s", "test": test_id, "test_type": None, "dut": None}
        | {"frame_size": None}
        | ({"suite": suite, "parameters": parameters.encode(own)} if with_parts else {})
        for test_id, (own, suite) in expected.items()
    ]


def as_csv(rows):
    text = io.StringIO()
    writer = csv.DictWriter(text, rows[0])
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


@pytest.mark.parametrize("write", [as_csv, json.dumps])
def test_an_export_with_their_columns_keeps_all_parts(write):
    expected = {test_id: parts for own in EXPECTED.values() for test_id, parts in own.items()}
    assert parts_in(write(export_rows(expected, with_parts=True))) == expected


def test_an_export_without_their_columns_keeps_what_the_ids_spell():
    expected = {test_id: parts for own in EXPECTED.values() for test_id, parts in own.items()}
    expected["tests/test_io.py::TestZip::test_pack[8-lz4]"] = ({"case": "8-lz4"}, "tests/test_io.py::TestZip")
    expected["TreeFixture/Insert/512"] = ({}, None)
    assert parts_in(as_csv(export_rows(expected, with_parts=False))) == expected
