import json
import re
from pathlib import Path

import pytest

from benchlake.etl.formats import read_records
from benchlake.models.errors import UnreadableFileError
from tests.etl.formats.tool_files import ORIGIN, WRITTEN, read_all, values


def plain(*results, **top):
    return {"benchlake": 1, **top, "results": list(results)}


@pytest.mark.parametrize(("language", "tests"), [("json", 3), ("csv", 1)])
def test_the_manuals_examples(language, tests):
    manual = (Path(__file__).parents[3] / "docs/plain.md").read_text()
    results = read_all(re.search(f"```{language}\n(.*?)```", manual, re.DOTALL)[1])
    assert len(results) == tests
    assert next(iter(results.values())).measurements[0][:4] == ("time", pytest.approx(0.0121), "s", "lower")


def test_a_history_has_a_result_for_each_build():
    entries = [
        {"test": "a", "build": 1, "value": 2, "unit": "ms"},
        {"test": "a", "build": 1, "value": 5, "unit": "tx/s"},
        {"test": "a", "build": 2, "value": 2000, "unit": "us", "branch": "fix", "time": 86400},
    ]
    first, second = read_records(json.dumps(plain(*entries, branch="main", job="j")).encode(), ORIGIN)
    assert (first.job, first.build, first.branch, first.start_time) == ("j", "1", "main", WRITTEN)
    assert [each[:4] for each in first.measurements] == [
        ("time", 0.002, "s", "lower"),
        ("throughput", 5, "tx/s", "higher"),
    ]
    assert (second.branch, second.start_time.day, values(second)) == ("fix", 2, {"time": 0.002})


def test_a_repeated_metric_gives_samples():
    result = read_all(plain({"test": "a", "value": 1, "unit": "s"}, {"test": "a", "value": 3000, "unit": "ms"}))["a"]
    assert result.measurements == [("time", 2, "s", "lower", pytest.approx(2**0.5), [1, 3])]


def test_failed_and_missing_values_are_not_zeros():
    failed = {"test": "a", "value": 0, "unit": "s", "passed": False, "message": "boom"}
    results = read_all(plain(failed, {"test": "b", "unit": "s"}))
    assert (results["a"].passed, results["a"].message) == (False, "boom")
    assert results["a"].measurements == results["b"].measurements == []
    assert results["b"].damage


def test_telemetry_is_kept_out_of_the_source():
    (result,) = read_records(json.dumps(plain({"test": "a", "telemetry": ["calls 1"]})).encode(), ORIGIN)
    assert result.telemetry == ["calls 1"]
    assert "calls" not in result.source


@pytest.mark.parametrize(
    ("entries", "cause"),
    [
        ([{"test": "a", "value": 1}], "set `better`"),
        ([{"test": "a", "value": 1, "unit": "s", "better": "up"}], "better is 'up'"),
        ([{"test": "a", "value": "1"}], r"results\[0\].value"),
        ([{"test": " "}], "no name"),
        ([{"test": "a", "time": "noon"}], "'noon' cannot be read"),
        ([{"test": "a", "metric": "m", "value": 1, "unit": unit} for unit in ("s", "B")], "two units"),
    ],
)
def test_refusals(entries, cause):
    with pytest.raises(UnreadableFileError, match=cause):
        read_all(plain(*entries))
