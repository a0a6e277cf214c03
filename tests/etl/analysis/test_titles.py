"""Other tools' parameters and suites describe an alert as CSIT's dimensions do."""

from itertools import product

import pytest

from benchlake.etl.analysis.alerts import watchlist
from benchlake.models import dimensions
from benchlake.models.dimension import Dimension
from tests.etl.analysis.histories import ingest_history


def matrix(names, sizes):
    combinations = product(names, ("lz4", "zstd", "gzip"), sizes)
    return [{"test": name, "params": {"codec": codec, "size": size}} for name, codec, size in combinations]


@pytest.mark.parametrize(
    ("names", "slower", "title"),
    [
        (["pack", "unpack"], {"codec": ["zstd"]}, "all with codec=zstd"),
        (["pack", "unpack"], {"size": [64, 512]}, "all with size=64,512"),
        (["pack"], {"codec": ["zstd"]}, "all with codec=zstd"),
        (["pack", "unpack", "scan"], {"codec": ["zstd"], "size": [8]}, "all with codec=zstd and size=8"),
        (["pack"], {"codec": ["zstd"], "size": [8]}, "pack[codec=zstd,size=8]"),
    ],
)
def test_a_title_names_the_parameters_that_the_tests_share(tmp_path, names, slower, title):
    def slowdown(test):
        return 1.2 if all(test["params"][name] in values for name, values in slower.items()) else 1

    _, snapshot = ingest_history(tmp_path, matrix(names, (8, 64, 512)), slowdown)
    assert snapshot.alerts["title"].to_list() == [title]


def test_a_few_tests_are_named_if_a_steady_one_has_their_parameter_too(tmp_path):
    def slowdown(test):
        return 1.2 if test["params"]["codec"] == "zstd" and test["params"]["size"] < 512 else 1

    _, snapshot = ingest_history(tmp_path, matrix(["decompress_a_block"], (8, 64, 512)), slowdown)
    assert snapshot.alerts["title"].to_list() == ["decompress_a_block[codec=zstd,size={64,8}]"]


def test_a_title_names_the_suite(tmp_path):
    tests = [{"test": f"tests/test_{module}.py::test_{case}"} for module in ("io", "db") for case in "abcdef"]
    _, snapshot = ingest_history(tmp_path, tests, lambda test: 1.2 if "_db" in test["test"] else 1)
    assert snapshot.alerts["title"].to_list() == ["all of tests/test_db.py"]


def test_a_title_names_an_added_dimension_with_its_key(tmp_path, monkeypatch):
    system = Dimension("os", "OS", "systems", source="tags", read=lambda tags: tags.removeprefix("os:"))
    monkeypatch.setattr(watchlist, "DIMENSIONS", (*dimensions.DIMENSIONS, system))
    monkeypatch.setitem(dimensions.BY_KEY, "os", system)
    tests = [{"test": f"t{number}", "tags": ["os:bsd" if number % 2 else "os:linux"]} for number in range(12)]
    _, snapshot = ingest_history(tmp_path, tests, lambda test: 1.2 if "os:bsd" in test["tags"] else 1)
    assert snapshot.alerts["title"].to_list() == ["all with os=bsd"]


def test_a_title_names_its_job_where_another_job_has_like_tests(tmp_path):
    tests = [test | {"job": job} for job in ("nightly", "weekly") for test in matrix(["pack", "unpack"], (8, 64, 512))]
    _, snapshot = ingest_history(
        tmp_path, tests, lambda test: 1.2 if test["job"] == "nightly" and test["params"]["size"] == 8 else 1
    )
    assert snapshot.alerts["title"].to_list() == ["all with size=8, in nightly"]
