import pytest

from tests.etl.formats.samples import PYTEST
from tests.etl.formats.tool_files import read_all, read_sample


def test_the_sample():
    pack, single_round = read_all(PYTEST).values()
    assert pack.measurements == [("time", 0.002, "s", "lower", 0.001, [0.001, 0.002, 0.003])]
    assert single_round.measurements == [("time", 0.5, "s", "lower", None, None)]
    assert (pack.commit, pack.branch, pack.tags) == ("ab" * 20, "main", ["packing"])
    assert (pack.start_time.hour, pack.commit_time.hour) == (8, 9)
    assert pack.environment == {"cpu": "Simulated", "cores": "4", "kernel": "6.1.0", "python": "3.12.1"}


def test_a_real_file(shared):
    result = read_sample(shared, "pytest-benchmark/action-several-units.json")["bench.py::test_fib_10"]
    assert result.measurements == [
        ("time", pytest.approx(28.8575e-6, rel=1e-5), "s", "lower", pytest.approx(5.2359e-6, rel=1e-4), None)
    ]
    assert (result.commit[:7], result.branch, result.start_time.hour) == ("b8e9e2a", "master", 8)
    assert "i5-5257U" in result.environment["cpu"]


def test_many_rounds_are_thinned_and_placeholders_dropped():
    stats = {"mean": 4999.5, "stddev": 3, "rounds": 10_000, "data": list(range(10_000))}
    code = {"id": "unversioned", "branch": "(unknown)"}
    result = read_all({"machine_info": {}, "commit_info": code, "benchmarks": [{"fullname": "a", "stats": stats}]})["a"]
    assert result.measurements == [("time", 4999.5, "s", "lower", 3, list(range(0, 10_000, 5)))]
    assert result.commit is result.branch is None
