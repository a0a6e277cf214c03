from datetime import UTC, datetime

import pytest

from tests.etl.formats.tool_files import failures, read_all, values
from tests.etl.formats.tool_samples import FIXTURES, K6_READABLE


def test_the_data_of_handle_summary():
    results = read_all(FIXTURES["k6-handle-summary.json"])
    assert results["http_req_duration"].measurements[0][:4] == ("time", pytest.approx(0.0035583693), "s", "lower")
    assert values(results["http_req_duration"])["counter:p95"] == pytest.approx(0.01329476975)
    assert results["http_reqs"].measurements[0][:4] == ("throughput", pytest.approx(430.03627), "rps", "higher")
    assert results["http_req_failed"].measurements[0][:4] == ("error_rate", 50, "%", "lower")
    assert results["checks"].measurements[0][:4] == ("pass_rate", 100, "%", "higher")
    assert results["http_req_duration[name=home]"].parameters == {"name": "home"}
    assert values(results["login_time"])["time"] == pytest.approx(0.0028853555)
    assert all(metric.startswith("counter:") for metric in values(results["http_req_blocked"]))


def test_a_crossed_threshold_fails_apart_from_the_values():
    results = read_all(FIXTURES["k6-export.json"])
    assert failures(results) == {"http_req_duration: p(95)<0.001": "The threshold was crossed"}
    assert results["http_req_failed: rate<0.9"].passed


def test_the_export_of_the_same_run_differs_only_where_it_lacks_a_unit():
    export = read_all(FIXTURES["k6-export.json"])
    handled = read_all(FIXTURES["k6-handle-summary.json"])
    assert export.keys() == handled.keys()
    assert [name for name in export if export[name].measurements != handled[name].measurements] == ["login_time"]
    assert export["login_time"].measurements[0][:4] == ("value", 2.8853555, "", "lower")


def test_the_machine_readable_summary():
    results = read_all(K6_READABLE)
    assert {name: values(result) for name, result in results.items()} == {
        "checks": {"pass_rate": 75},
        "http_req_duration": {"time": 0.03, "counter:p95": 0.075},
        "http_reqs": {"throughput": 25},
    }
    assert results["checks"].start_time == datetime(2026, 1, 2, 2, 0, 0, 123456, tzinfo=UTC)


def test_without_the_mean_the_lowest_percentile_is_the_main_metric():
    results = read_all({"root_group": {}, "metrics": {"http_req_duration": {"p(99)": 9, "p(100)": 12, "p(95)": 5}}})
    assert values(results["http_req_duration"]) == {"time": 0.005, "counter:p99": 0.009, "counter:p100": 0.012}


@pytest.mark.parametrize("tags", ["url:https://bob:hunter2@example.com/", "https://bob:hunter2@example.com/"])
def test_a_password_in_a_tag_is_masked(tags):
    document = {"root_group": {}, "metrics": {f"http_req_duration{{{tags}}}": {"avg": 5}}}
    ((name, result),) = read_all(document).items()
    assert "hunter2" not in name + str(result.parameters)
